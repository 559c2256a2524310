"""ACER's `Algorithm` definition, and its `train` and `load` functions."""

from acer_tf.learner import AcerLearner
from acer_tf.networks import AcerNetwork, make_network
from acer_tf.settings import AcerSettings
from rl_core.algorithm import Algorithm, Passes, ReplayNeeds
from rl_core.api import Library


def _passes(settings: AcerSettings) -> Passes:
    steps = settings.replay.on_policy_update + settings.replay.replay_ratio
    return Passes(training=steps, forward_only=steps if settings.loss.trust_region else 0)


def _replay(settings: AcerSettings) -> ReplayNeeds | None:
    replay = settings.replay
    return ReplayNeeds(replay.replay_steps, replay.replay_start) if replay.replay_ratio else None


ACER: Algorithm[AcerSettings, AcerNetwork] = Algorithm(
    name="acer", make_network=make_network, make_learner=AcerLearner, passes=_passes, replay=_replay
)

LIBRARY = Library(ACER, AcerSettings())
train, load = LIBRARY.train, LIBRARY.load
