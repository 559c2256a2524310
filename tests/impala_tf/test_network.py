import numpy as np
import pytest

from tests.harness import small_network, task


def parameter_count(network):
    return sum(np.prod(variable.shape) for variable in network.trainable_variables)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("tiny", 307_011),
        ("pooled", 169_699),
        ("shallow", 681_027),
        ("nature", 1_693_875),
        ("deep", 1_094_115),
    ],
)
def test_parameter_counts_on_atari_with_18_actions(name, count):
    _, network = small_network(env="pong", full_action_space=True, network=name)
    assert parameter_count(network) == count


def test_the_lstm_takes_features_reward_and_action():
    _, network = small_network(
        env="pong", full_action_space=True, network="deep", recurrent=True, core_size=256
    )
    inputs = 256 + 1 + 18
    assert parameter_count(network) == 1_094_115 + 4 * 256 * (inputs + 256 + 1)


def test_parameter_counts_of_the_mlp():
    torso, heads = (4 + 1) * 64 + (64 + 1) * 64, (64 + 1) * (2 + 1)
    assert parameter_count(small_network(env="CartPole-v1", mlp_sizes=(64, 64))[1]) == torso + heads
    _, separate = small_network(env=task("Continuous"), mlp_sizes=(64, 64), separate_critic=True)
    assert parameter_count(separate) == 2 * torso + heads + 2
