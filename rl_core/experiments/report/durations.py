"""Shows lengths of time in a unit that fits them."""

SECONDS_IN = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400}


def fitting_unit(seconds: float) -> str:
    """Returns the largest unit of which `seconds` make at least two, or else seconds."""
    return next((unit for unit, size in reversed(SECONDS_IN.items()) if seconds >= 2 * size), "seconds")


def format_duration(seconds: float) -> str:
    """Formats a length of time to three digits, such as "18 seconds" or "2.5 hours"."""
    unit = fitting_unit(seconds)
    amount = f"{seconds / SECONDS_IN[unit]:.3g}"
    return f"{amount} {unit.removesuffix('s') if amount == '1' else unit}"
