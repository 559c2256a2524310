"""Loads the policy of a stored run, without writing to its folder."""

from collections.abc import Callable
from pathlib import Path

from rl_core.algorithm import Algorithm
from rl_core.environments.factory import describe_environment
from rl_core.errors import InputError
from rl_core.evaluation.description import describe_policy
from rl_core.evaluation.policy import Policy
from rl_core.run.checkpoints import Checkpoints
from rl_core.run.preparation import PLAIN
from rl_core.settings.fields import override
from rl_core.settings.training import TrainingSettings

_ATTEMPTS = 10


def load_policy(
    algorithm: Algorithm,
    settings: TrainingSettings,
    folder: Path,
    checkpoint: str = "newest",
    warn: Callable[[str], None] = print,
) -> Policy:
    """`checkpoint` is newest, best, or the name of a folder in checkpoints/."""
    spec = describe_environment(settings.environment)
    network = algorithm.make_network(spec, override(settings, **PLAIN))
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
        raise InputError(
            f"The run has no best checkpoint until {settings.run.score_window} episodes have ended. "
            "Use --checkpoint=newest."
        )
    if named := [path for path in stored if path.name == Path(wanted).name]:
        return named
    known = ", ".join(["newest", "best", *(path.name for path in stored)])
    raise InputError(f"--checkpoint={wanted} must be one of: {known}.")
