import numpy as np
import pytest
import tensorflow as tf

from rl_core.ops.distributions import Gaussian, SeedStream
from rl_core.trajectory import MID, Step
from tests import oracles
from tests.harness import make_actor, small_network, task


def test_the_atari_network_has_a_policy_head_and_a_q_head():
    _, network = small_network("acer", env="pong", network="nature", full_action_space=True)
    torso = 1_693_875 - 513 * (18 + 1)
    assert sum(np.prod(weight.shape) for weight in network.trainable_variables) == torso + 2 * 513 * 18


def test_the_value_is_the_policys_mean_of_q():
    settings, network = small_network("acer", env=task("Vector"))
    unroll = make_actor(settings, network).unroll(3)
    output, q_values = network.with_q_values(unroll.steps, unroll.initial_state)
    np.testing.assert_allclose(
        output.value, (oracles.softmax(output.policy) * q_values).numpy().sum(-1), atol=1e-6
    )


def critique_of_one_state(copies, **values):
    """The critic's view of one state, `copies` times over, with actions drawn from the policy."""
    _, network = small_network("acer", env=task("Continuous"), **values)
    network.advantage_head.bias.assign([3.0])
    shape = (2, copies)
    steps = Step(
        np.full(shape, MID),
        np.ones((*shape, 4), np.float32),
        np.zeros((*shape, 2), np.float32),
        *np.ones((2, *shape), np.float32),
    )
    state, seeds = network.initial_state(copies), SeedStream(0)
    policy = Gaussian(network(steps, state).policy[:-1])
    with tf.GradientTape() as tape:
        critique = network.with_critique(steps, state, policy.sample(seeds.next()), seeds)[1]
        total = critique.q_taken + critique.q_drawn
    return policy, critique, tape.gradient(total, [network.mean_head.bias, network.value_head.bias])


@pytest.mark.parametrize("samples", [1, 5])
def test_the_dueling_estimates_mean_under_the_policy_is_v(samples):
    policy, critique, _ = critique_of_one_state(20_000, dueling_samples=samples, policy_stddev=0.5)
    alone = critique_of_one_state(20_000, dueling=False, policy_stddev=0.5)[1].q_taken
    for q in (critique.q_taken, critique.q_drawn):
        assert np.mean(q) == pytest.approx(float(critique.values[0, 0]), abs=4 * np.std(q) / np.sqrt(20_000))
        # n independent draws add 1/n of the advantage's own variance.
        assert np.var(q) == pytest.approx(np.var(alone) * (1 + 1 / samples), rel=0.06)
    np.testing.assert_allclose(np.mean(critique.drawn_actions[0], 0), policy.mean[0, 0], atol=0.02)
    np.testing.assert_allclose(np.std(critique.drawn_actions[0], 0), 0.5, atol=0.02)


@pytest.mark.parametrize("dueling", [True, False])
def test_q_trains_v_only_when_dueling_and_never_trains_the_policy(dueling):
    mean_gradient, value_gradient = critique_of_one_state(4, dueling=dueling)[2]
    assert mean_gradient is None
    assert value_gradient == 8 if dueling else value_gradient is None
