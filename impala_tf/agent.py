"""IMPALA, as the run loop takes it: `rl_core.run.training.train(IMPALA, settings)`."""

from impala_tf.learner import ImpalaLearner
from impala_tf.network import ImpalaNetwork
from impala_tf.settings import ImpalaSettings
from rl_core.algorithm import Algorithm, Passes

IMPALA: Algorithm[ImpalaSettings, ImpalaNetwork] = Algorithm(
    name="impala",
    make_network=lambda spec, settings: ImpalaNetwork(spec, settings.model),
    make_learner=ImpalaLearner,
    passes=lambda settings: Passes(training=1),
)
