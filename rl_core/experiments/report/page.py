"""Writes sections as one HTML page, with a PNG for each figure and a CSV for each table."""

import base64
import csv
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from matplotlib.figure import Figure

from rl_core.errors import InputError
from rl_core.experiments.report.durations import SECONDS_IN, format_duration
from rl_core.system.files import require_writable, write_atomically

PAGE = "report.html"

_MARK = b'<meta name="generator" content="launchers.report">'
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


class Table(NamedTuple):
    """Holds a table that is written as a CSV file and may be shown on the page."""

    name: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    caption: str = ""
    shown: str = "open"
    """On the page: open, folded, or no."""
    time_column: str | None = None
    """A column whose title ends in its unit. The CSV keeps that unit, and the page picks one for each row."""


@dataclass
class Section:
    """Holds one section of the page: its notes, plots and tables."""

    title: str
    notes: list[str] = field(default_factory=list)
    figures: dict[str, Figure] = field(default_factory=dict)
    tables: list[Table] = field(default_factory=list)


def write_page(sections: Sequence[Section], folder: Path) -> Path:
    """Writes the page and its PNG and CSV files to `folder`, and returns the page's path."""
    pictures = {name: _png(figure) for section in sections for name, figure in section.figures.items()}
    files = {f"{name}.png": picture for name, picture in pictures.items()}
    files |= {f"{table.name}.csv": _csv(table) for section in sections for table in section.tables}
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["cell"] = _cell
    environment.filters["with_fitting_units"] = _with_fitting_units
    template = environment.from_string(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))
    encoded = {name: base64.b64encode(picture).decode() for name, picture in pictures.items()}
    page = template.render(sections=sections, pictures=encoded).encode(errors="replace")

    require_writable(folder, "output_dir")
    is_earlier_report = (folder / PAGE).is_file() and _MARK in (folder / PAGE).read_bytes()
    for name in [] if is_earlier_report else [PAGE, *files]:
        if (folder / name).exists():
            raise InputError(f"The report would replace {folder / name}. Choose another --output_dir.")
    for name, content in {PAGE: page, **files}.items():
        write_atomically(folder / name, content)
    return folder / PAGE


def _png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    return picture.getvalue()


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and not math.isfinite(value))


def _with_fitting_units(table: Table) -> Table:
    if table.time_column is None:
        return table
    place, unit = table.header.index(table.time_column), table.time_column.split()[-1]
    header, *rows = (list(row) for row in [table.header, *table.rows])
    header[place] = table.time_column.removesuffix(unit) + "time"
    for row in rows:
        row[place] = None if _is_missing(row[place]) else format_duration(row[place] * SECONDS_IN[unit])
    return table._replace(header=header, rows=rows)


def _cell(value: Any) -> str:
    if _is_missing(value):
        return "–"
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return str(value)


def _csv(table: Table) -> bytes:
    def safe(value: Any) -> Any:
        """Escapes text that starts like a formula, which a spreadsheet would run."""
        if isinstance(value, str) and (
            value.startswith(_FORMULA_STARTS) or value.lstrip()[:1] in set("=+-@")
        ):
            return f"'{value}"
        return "" if _is_missing(value) else value

    text = io.StringIO()
    csv.writer(text).writerows([safe(value) for value in row] for row in [table.header, *table.rows])
    return text.getvalue().encode(errors="replace")
