"""ACER's `Algorithm` definition, and its `train` and `load` functions."""

from acer_tf.learner import AcerLearner, replay_needs
from acer_tf.networks import AcerNetwork, make_network
from acer_tf.settings import AcerSettings
from rl_core.algorithm import Algorithm, Passes
from rl_core.api import Library
from rl_core.training.buffer_memory import describe_buffer


def _passes(settings: AcerSettings) -> Passes:
    steps = settings.replay.on_policy_update + settings.replay.replay_ratio
    return Passes(training=steps, forward_only=steps if settings.loss.trust_region else 0)


ACER: Algorithm[AcerSettings, AcerNetwork] = Algorithm(
    name="acer",
    make_network=make_network,
    make_learner=AcerLearner,
    passes=_passes,
    replay=replay_needs,
    describe=describe_buffer,
    defaults=AcerSettings(),
)

LIBRARY = Library(ACER)
train, load = LIBRARY.train, LIBRARY.load
