"""PPO+RND's `Algorithm` definition, and its `train` and `load` functions."""

from rl_core.algorithm import Algorithm, Passes, SideNetwork
from rl_core.api import Library
from rl_core.environments.specs import EnvironmentSpec
from rl_core.training.buffer_memory import describe_buffer
from rnd_tf.exploration import make_bonus
from rnd_tf.learner import RndLearner
from rnd_tf.network import RndNetwork
from rnd_tf.settings import RndSettings


def make_network(spec: EnvironmentSpec, settings: RndSettings) -> RndNetwork:
    return RndNetwork(spec, settings.model, settings.family.arms)


def _passes(settings: RndSettings) -> Passes:
    return Passes(training=settings.ppo.epochs)


def _side_networks(spec: EnvironmentSpec, settings: RndSettings) -> list[SideNetwork]:
    """Returns the target and predictor networks, with their passes, for the benchmark.

    Both networks see each frame once for its bonus, and again whenever it is drawn.
    """
    if not settings.has_original_rnd:
        return []
    bonus, draws = make_bonus(spec, settings), settings.ppo.epochs * settings.predictor.predictor_share
    return [
        SideNetwork(bonus.target, bonus.encoder.encoded_shape, Passes(training=0, forward_only=1 + draws)),
        SideNetwork(bonus.predictor, bonus.encoder.encoded_shape, Passes(training=draws, forward_only=1)),
    ]


RND: Algorithm[RndSettings, RndNetwork] = Algorithm(
    name="rnd",
    make_network=make_network,
    make_learner=RndLearner,
    passes=_passes,
    side_networks=_side_networks,
    describe=describe_buffer,
    defaults=RndSettings(),
)

LIBRARY = Library(RND)
train, load = LIBRARY.train, LIBRARY.load
