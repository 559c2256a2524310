"""Names the inputs and outputs that an export has for the leaves of a nested observation or action."""

import re
from collections.abc import Iterable, Sequence

from rl_core.environments.action_specs import ActionSpec, parts_of
from rl_core.environments.observation_specs import ObservationSpec


def action_suffixes(spec: ActionSpec) -> list[str]:
    """Returns what each part adds to `action`, `logits` and so on: _KEY, or nothing if it is no nest."""
    return _distinct("".join(f"_{_plain(key)}" for key in part.path) for part in parts_of(spec))


def observation_names(spec: ObservationSpec, action: ActionSpec, is_recurrent: bool) -> list[str]:
    """Returns each leaf's input: its keys joined by _, after `observation` where that is no free name."""
    taken = ["is_first", "reward", "state", *(f"prev_action{suffix}" for suffix in action_suffixes(action))]

    def name(path: Sequence[str | int]) -> str:
        joined = "_".join(map(_plain, path))
        if joined[:1].isalpha() and not (is_recurrent and joined in taken):
            return joined
        return f"observation_{joined}" if path else "observation"

    return _distinct(name(leaf.path) for leaf in spec.all_leaves)


def _plain(key: str | int) -> str:
    return re.sub(r"[^A-Za-z0-9]", "_", str(key))


def _distinct(names: Iterable[str]) -> list[str]:
    distinct: list[str] = []
    for name in names:
        while name.lower() in map(str.lower, distinct):  # A SavedModel's own names have one letter case.
            name += "_"
        distinct.append(name)
    return distinct
