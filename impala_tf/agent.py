"""IMPALA's `Algorithm` definition, and its `train` and `load` functions."""

from collections.abc import Iterator

from impala_tf.learner import ImpalaLearner, replay_needs
from impala_tf.network import ImpalaNetwork
from impala_tf.settings import ImpalaSettings
from rl_core.algorithm import Algorithm, Passes
from rl_core.api import Library
from rl_core.environments.specs import EnvironmentSpec
from rl_core.training.buffer_memory import describe_buffer


def make_network(spec: EnvironmentSpec, settings: ImpalaSettings) -> ImpalaNetwork:
    return ImpalaNetwork(spec, settings.model, settings.normalisation.popart, settings.family.arms)


def _passes(settings: ImpalaSettings) -> Passes:
    return Passes(training=1 + settings.replay.replayed_unrolls / settings.acting.batch_size)


def _describe(spec: EnvironmentSpec, settings: ImpalaSettings, is_resumed: bool) -> Iterator[str]:
    if settings.normalisation.popart:
        yield "PopArt normalises each task's values, in place of --reward_clipping and --normalise_rewards."
    if settings.workers.a3c:
        yield "A3C: each actor applies the gradient of its own unrolls. Batches only group them for logs."
    yield from describe_buffer(spec, settings, is_resumed)


IMPALA: Algorithm[ImpalaSettings, ImpalaNetwork] = Algorithm(
    name="impala",
    make_network=make_network,
    make_learner=ImpalaLearner,
    passes=_passes,
    replay=replay_needs,
    describe=_describe,
    defaults=ImpalaSettings(),
)

LIBRARY = Library(IMPALA)
train, load = LIBRARY.train, LIBRARY.load
