"""IMPALA's `Algorithm` definition, and its `train` and `load` functions."""

from impala_tf.learner import ImpalaLearner
from impala_tf.network import ImpalaNetwork
from impala_tf.settings import ImpalaSettings
from rl_core.algorithm import Algorithm, Passes, ReplayNeeds
from rl_core.api import Library
from rl_core.environments.specs import EnvironmentSpec


def _make_network(spec: EnvironmentSpec, settings: ImpalaSettings) -> ImpalaNetwork:
    return ImpalaNetwork(spec, settings.model)


def _passes(settings: ImpalaSettings) -> Passes:
    return Passes(training=1 + settings.replay.replayed_unrolls / settings.acting.batch_size)


def _replay(settings: ImpalaSettings) -> ReplayNeeds | None:
    replay = settings.replay
    start_steps = min(replay.replayed_unrolls * settings.acting.unroll_length, replay.replay_steps)
    return ReplayNeeds(replay.replay_steps, start_steps) if replay.replayed_unrolls else None


IMPALA: Algorithm[ImpalaSettings, ImpalaNetwork] = Algorithm(
    name="impala", make_network=_make_network, make_learner=ImpalaLearner, passes=_passes, replay=_replay
)

LIBRARY = Library(IMPALA, ImpalaSettings())
train, load = LIBRARY.train, LIBRARY.load
