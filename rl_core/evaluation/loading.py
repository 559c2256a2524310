"""Loads the policy of a run, a population or an export, without writing to its folder."""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rl_core.algorithm import Algorithm
from rl_core.environments.factory import describe_environment
from rl_core.environments.multi_task import task_names
from rl_core.environments.specs import describe_spaces
from rl_core.errors import InputError
from rl_core.evaluation.description import describe_policy, trained_spaces
from rl_core.evaluation.policy import Policy, load_export
from rl_core.settings.fields import flat_values, override
from rl_core.settings.training import PLAIN, TrainingSettings
from rl_core.storage.checkpoints import Checkpoints
from rl_core.storage.record import require_same_spaces, with_first_release_values
from rl_core.storage.sources import PolicySource

FindAlgorithm = Callable[[str], tuple[Algorithm, TrainingSettings]]
"""Returns the algorithm of a name and its default settings, or raises an InputError."""

_ATTEMPTS = 10


def load_source(
    source: PolicySource,
    find_algorithm: FindAlgorithm,
    checkpoint: str = "newest",
    env: str | None = None,
    network: str | None = None,
    **environment: Any,
) -> Policy:
    """Loads the policy that `find_policy` found.

    Args:
        source: a run or an export.
        find_algorithm: called with the name of a run's algorithm.
        checkpoint: newest, best, or the name of a folder in the run's checkpoints/.
        env: in place of the run's own, to build its network for.
        network: in place of the run's own torso, where that cannot be imported.
        environment: `wrappers` or `env_kwargs`, in place of the run's own.
    """
    if source.record is None:
        if checkpoint != "newest":
            raise InputError(
                "An export holds one policy. Leave out --checkpoint, or pass the run's --run_dir."
            )
        return load_export(source.folder)
    algorithm, defaults = find_algorithm(source.record.algorithm)
    given = {name: value for name, value in [("env", env), ("network", network)] if value}
    # A user's own settings may not be importable, and then their network needs none of them.
    known = flat_values(defaults)
    values = {name: value for name, value in source.record.values.items() if name in known}
    stored = override(defaults, **with_first_release_values(values))
    spaces = trained_spaces(source.folder, source.record)
    if env and not spaces:
        with contextlib.suppress(InputError):  # It may be given because the run's own cannot be made.
            spaces = describe_spaces(describe_environment(stored.environment))
    settings, tasks = override(stored, **given | environment), task_names(stored.environment.env)
    return load_policy(algorithm, settings, source.folder, checkpoint, spaces=spaces, tasks=tasks)


def load_policy(
    algorithm: Algorithm,
    settings: TrainingSettings,
    folder: Path,
    checkpoint: str = "newest",
    warn: Callable[[str], None] = print,
    spaces: Mapping[str, Any] | None = None,
    tasks: Sequence[str] = (),
) -> Policy:
    """Builds the network that `settings` describe, and restores one of the run's checkpoints into it.

    It refuses an environment that has other `spaces`. `tasks` are those that the run was trained on, for a
    network that has a value for each.
    """
    spec = describe_environment(settings.environment)
    require_same_spaces(folder, spaces or {}, describe_spaces(spec), spec.name)
    trained = dataclasses.replace(spec, tasks=tuple(tasks) if len(tasks) > 1 else ()) if tasks else spec
    network = algorithm.make_network(trained, override(settings, **PLAIN))
    checkpoints = Checkpoints(folder, warn, network=network)
    for attempts_left in reversed(range(_ATTEMPTS)):
        candidates = _candidates(checkpoints, checkpoint, settings)
        try:
            path, progress = checkpoints.restore(candidates)
            break
        except InputError:
            # A run that is still training may have replaced them meanwhile.
            if not attempts_left or all(candidate.exists() for candidate in candidates):
                raise
    state_size = network.body.state_size
    description = describe_policy(algorithm.name, settings.environment, spec, state_size, progress.frames)
    return Policy(network, description, path)


def _candidates(checkpoints: Checkpoints, wanted: str, settings: TrainingSettings) -> list[Path]:
    stored = checkpoints.newest_first()
    if wanted == "newest":
        return stored
    if wanted == "best":
        if best := checkpoints.best():
            return best
        until = f"{settings.run.score_window} episodes have ended"
        until = "its first evaluation" if settings.steering.evaluate_every else until
        raise InputError(f"The run has no best checkpoint until {until}. Use --checkpoint=newest.")
    if named := [path for path in stored if path.name == Path(wanted).name]:
        return named
    known = ", ".join(["newest", "best", *(path.name for path in stored)])
    raise InputError(f"--checkpoint={wanted} must be one of: {known}.")
