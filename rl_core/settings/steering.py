"""Settings that steer a run: where it starts from, what watches it, and when it ends."""

from dataclasses import dataclass
from typing import Any, ClassVar

from rl_core.settings.fields import NO_NAMES, Checked, option

# They do not change what is learnt, and only the learner reads them.
_OF_WATCHING: dict[str, Any] = {"groups_runs": False, "sent_to_actors": False, "adjustable": True}


@dataclass(frozen=True, kw_only=True)
class SteeringSettings(Checked):
    """Configures fine-tuning, evaluation during training, early stopping and callbacks."""

    configures_loop: ClassVar[bool] = True

    init_from: str | None = option(
        None,
        "A run or checkpoint whose network and normalisers a new run starts from. Default: none.",
        initial=True,
        sent_to_actors=False,
    )
    evaluate_every: int = option(
        0,
        "Frames between evaluations, which then pick the best checkpoint. 0 is off.",
        at_least=0,
        **_OF_WATCHING,
    )
    evaluation_episodes: int = option(10, "Episodes in each evaluation.", at_least=1, **_OF_WATCHING)
    stop_at_return: float | None = option(
        None,
        "End the run once an evaluation, or without them the recent mean return, reaches this. "
        "Default: never.",
        sent_to_actors=False,
        adjustable=True,
    )
    callbacks: str = option(
        NO_NAMES,
        "Subclasses of rl_core.Callback, as module:Class,module:Class.",
        form="names",
        **_OF_WATCHING,
    )
    save_buffers: bool = option(
        True,
        "Write replay and RND's buffer to the run's folder at a clean stop, for a resume.",
        **_OF_WATCHING,
    )
