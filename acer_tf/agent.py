"""ACER's `Algorithm` definition, and its `train` and `load` functions."""

import contextlib
from collections.abc import Iterator

from acer_tf.learner import AcerLearner, replay_needs
from acer_tf.networks import AcerNetwork, make_network
from acer_tf.settings import AcerSettings
from rl_core.algorithm import Algorithm, Passes
from rl_core.api import Library
from rl_core.environments.goals import Goals
from rl_core.environments.specs import EnvironmentSpec
from rl_core.training.buffer_memory import describe_buffer


def _passes(settings: AcerSettings) -> Passes:
    steps = settings.replay.on_policy_update + settings.replay.replay_ratio
    return Passes(training=steps, forward_only=steps if settings.loss.trust_region else 0)


def _describe(spec: EnvironmentSpec, settings: AcerSettings, is_resumed: bool) -> Iterator[str]:
    if (own := settings.goals).hindsight:
        with contextlib.closing(Goals(spec, settings.environment, own.success_ends_episode)) as goals:
            share = f"{own.hindsight_share:.0%} of replay"
            yield f"Hindsight: {own.hindsight_strategy} goals for {share}, and {goals.ending}"
    yield from describe_buffer(spec, settings, is_resumed)


ACER: Algorithm[AcerSettings, AcerNetwork] = Algorithm(
    name="acer",
    make_network=make_network,
    make_learner=AcerLearner,
    passes=_passes,
    replay=replay_needs,
    describe=_describe,
    defaults=AcerSettings(),
)

LIBRARY = Library(ACER)
train, load = LIBRARY.train, LIBRARY.load
