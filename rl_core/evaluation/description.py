"""preprocessing.json, the file in an export that says what its policy expects."""

import contextlib
import dataclasses
import json
from pathlib import Path
from typing import Any

from rl_core.environments.action_specs import parts_of
from rl_core.environments.specs import EnvironmentSpec, describe_spaces
from rl_core.errors import InputError
from rl_core.evaluation.names import action_suffixes, observation_names
from rl_core.settings.fields import options
from rl_core.settings.training import EnvironmentSettings
from rl_core.storage.folder import EXPORT
from rl_core.storage.record import RunRecord

FILE_NAME = "preprocessing.json"
FORMAT_VERSION = 1

Description = dict[str, Any]

_KEYS = ("algorithm", "frames", "protocol", "observation", "action", "state_size")
_OF_GYMNASIUM = ("env_kwargs", "wrappers", "action_masks")
_ATARI_STEPS = [
    "Repeat each action for 4 frames, and sum their rewards.",
    "Take the brighter of the last 2 frames at each pixel, in ALE's grey.",
    "Resize to 84x84 with area interpolation.",
    "Stack the last 4 results on the first axis, newest last, with zeros before a game's start.",
]
_LAST_STEP = "Pass the observation as it is: scaling and normalisation are inside the model."


def describe_policy(
    algorithm: str, settings: EnvironmentSettings, spec: EnvironmentSpec, state_size: int, frames: int
) -> Description:
    """Returns the contents of preprocessing.json for a policy."""
    inputs = observation_names(spec.observation, spec.action, bool(state_size))
    return {
        "format_version": FORMAT_VERSION,
        "algorithm": algorithm,
        "frames": frames,
        "preprocessing": [*(_ATARI_STEPS if spec.observation.is_frame_stack else []), _LAST_STEP],
        "protocol": describe_protocol(settings, spec),
        **describe_spaces(dataclasses.replace(spec, observation=spec.observation.served)),
        "state_size": state_size,
        "observation_inputs": {
            name: list(leaf.path) for name, leaf in zip(inputs, spec.observation.all_leaves, strict=True)
        },
        "action_outputs": {
            f"action{suffix}": {"path": list(part.path), "dtype": part.spec.environment_dtype.name}
            for suffix, part in zip(action_suffixes(spec.action), parts_of(spec.action), strict=True)
        },
    }


def describe_protocol(settings: EnvironmentSettings, spec: EnvironmentSpec) -> dict[str, Any]:
    """Returns the settings that apply to this environment, keyed by flag name."""
    fixed = {setting.name: setting.value for setting in options(settings) if setting.scope.fixed}
    del fixed["halve_frames"]  # A policy does that itself.
    own = {name: fixed.pop(name) for name in _OF_GYMNASIUM}
    used = {name: value for name, value in own.items() if value != getattr(EnvironmentSettings, name)}
    atari = fixed if spec.observation.is_frame_stack else {}
    return atari | {"env": spec.name, "max_episode_frames": spec.time_limit} | used


def trained_spaces(run_folder: Path, record: RunRecord) -> dict[str, Any]:
    """Returns the spaces that a run trained on. Of a run of the first release, only its export tells them."""
    with contextlib.suppress(InputError):
        return record.details.get("spaces") or {
            role: read_description(run_folder / EXPORT)[role] for role in ("observation", "action")
        }
    return {}


def write_description(folder: Path, description: Description) -> None:
    (folder / FILE_NAME).write_text(json.dumps(description, indent=2) + "\n", encoding="utf-8")


def read_description(folder: Path) -> Description:
    path = folder / FILE_NAME
    try:
        description = json.loads(path.read_text(encoding="utf-8-sig"))
        version = int(description["format_version"])
        missing = [key for key in _KEYS if key not in description]
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(
            f"{folder} has no {FILE_NAME}. Pass a folder that training or launchers.export wrote, such as "
            "export/ in a run folder."
        ) from error
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} cannot be read ({error!r}). Export the policy again.") from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. Upgrade."
        )
    if missing:
        raise InputError(f"{path} lacks {', '.join(missing)}. Export the policy again.")
    return description
