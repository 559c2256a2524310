"""Records where an algorithm's code is, so that any launcher can open the runs of a user's algorithm."""

from pathlib import Path

from rl_core.algorithm import Algorithm, Learner
from rl_core.errors import InputError
from rl_core.settings.training import TrainingSettings
from rl_core.storage.record import RunRecord
from rl_core.system.plugins import find_factory, importable_name


def describe_code(
    algorithm: Algorithm, settings: TrainingSettings, learner: Learner, earlier: RunRecord | None
) -> dict[str, str | None]:
    """Returns the learner's class name, and the module:Name of the algorithm, its network and its settings.

    What cannot be imported is None, but settings fall back to their nearest base that can be.
    """
    return {
        "algorithm": algorithm.reference or (earlier and earlier.code.get("algorithm")) or None,
        "learner": type(learner).__name__,
        "make_network": importable_name(algorithm.make_network),
        "settings": next(filter(None, map(importable_name, type(settings).__mro__))),
    }


def algorithm_to_load(folder: Path, record: RunRecord) -> tuple[Algorithm, TrainingSettings]:
    """Returns as much of a run's algorithm as loading its policy needs, and its default settings."""
    references = [record.code.get(name) for name in ("make_network", "settings")]
    make_network, settings = (reference and find_factory(reference, "algorithm") for reference in references)
    if not (make_network and settings):
        raise InputError(
            f"{folder} is a run of {record.algorithm}, whose network cannot be imported. Use its export/, or "
            "in Python its own Library's load."
        )
    return Algorithm(record.algorithm, make_network, lambda *_: Learner()), settings()
