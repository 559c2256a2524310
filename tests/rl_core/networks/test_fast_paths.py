"""Each faster path gives the plain one's numbers."""

import numpy as np
import pytest
import tensorflow as tf

from launchers.algorithms import load_algorithm
from rl_core.training.resolve import resolve
from rl_core.transport.records import RecordFormat
from tests.harness import make_actor, same_weights, small_network, small_settings, task


@pytest.mark.parametrize(
    ("algorithm", "values"),
    [
        ("impala", {"network": "shallow", "recurrent": True, "shards": 2}),
        ("impala", {"network": "nature", "normalise_observations": "running", "separate_critic": True}),
        ("acer", {"network": "nature"}),
    ],
    ids=str,
)
def test_blocks_and_the_skipped_bootstrap_row_give_the_plain_loss_and_gradient(algorithm, values):
    settings, network = small_network(algorithm, env="seaquest", envs_per_actor=2, **values)
    unroll = make_actor(settings, network).unroll(5)
    noise = np.random.default_rng(0).integers(256, size=unroll.steps.observation.shape, dtype=np.uint8)
    unroll = tf.nest.map_structure(
        tf.constant, unroll._replace(steps=unroll.steps._replace(observation=noise))
    )
    network.body.track_observations(unroll.steps)
    learner, results = load_algorithm(algorithm).make_learner(network, settings), []
    assert network.body._takes_blocks and network.body._skips_last_row
    for is_fast in (True, False):
        network.body._takes_blocks = network.body._skips_last_row = is_fast
        with tf.GradientTape() as tape:
            loss, _ = learner.loss(unroll)
        results.append([loss, *tape.gradient(loss, network.trainable_variables)])
    for fast, plain in zip(*results, strict=True):
        assert np.linalg.norm(fast - plain) < 1e-3 * np.linalg.norm(plain)


@pytest.mark.parametrize(
    ("algorithm", "values"),
    [("impala", {"recurrent": True, "replayed_unrolls": 3}), ("acer", {"env": task("Target")})],
    ids=str,
)
def test_tracing_ahead_learns_nothing_and_serves_the_first_update(algorithm, values):
    settings, network = small_network(algorithm, **{"env": "CartPole-v1"} | values)
    learner, before = load_algorithm(algorithm).make_learner(network, settings), network.get_weights()
    length = settings.acting.unroll_length
    learner.trace(RecordFormat(network.spec, network.body.state_size, length).blank())
    assert learner.compiled_step.experimental_get_tracing_count() == 1
    assert same_weights(before, network.get_weights()) and learner.optimizer.steps == 0
    learner.update(make_actor(settings, network).unroll(length), 0.5)
    assert learner.compiled_step.experimental_get_tracing_count() == 1 and learner.optimizer.steps == 1


@pytest.mark.parametrize("algorithm", ["impala", "acer", "rnd"])
def test_defaults_put_64_cores_to_work(algorithm):
    settings = small_settings(
        algorithm, num_actors=None, envs_per_actor=None, batch_size=56, unroll_length=20
    )
    spec = small_network(env="pong")[1].spec
    chosen = resolve(settings, spec, 64, load_algorithm(algorithm).passes(settings).training)
    assert chosen.acting.num_actors >= 7 and chosen.acting.num_actors * chosen.acting.envs_per_actor >= 56
    assert chosen.model.shards * chosen.run.op_threads >= 32
