import numpy as np
import pytest
import tensorflow as tf

from rl_core.trajectory import FIRST, LAST, MID, to_transitions
from rl_core.transport.records import RecordFormat
from tests.harness import make_actor, small_network, task, transported_unrolls


def test_a_counting_environment_stays_aligned_through_the_queue(back_end):
    settings, network = small_network(transport=back_end, env=task("Counting"), unroll_length=4)
    unrolls = transported_unrolls(settings, network, count=16)
    for row in (0, -1):
        rows = [(unroll.steps.step_type[row, 0], unroll.steps.discount[row, 0]) for unroll in unrolls]
        assert {(FIRST, 1), (MID, 1), (LAST, 0), (LAST, 1)} == set(rows)

    episode, count, score = 0, 0, np.zeros(4)
    for unroll in unrolls:
        transitions, observations = to_transitions(unroll), unroll.steps.observation
        for t in range(4):
            length = 3 + episode % 3
            assert (observations[t, :, :2] == [episode, count]).all()
            assert (transitions.valid[t] == (count < length)).all()
            if count == length:
                episode, count, score = episode + 1, 0, np.zeros(4)
                assert not transitions.rewards[t].any() and not transitions.ends_episode[t].any()
                continue
            count += 1
            score += transitions.rewards[t]
            np.testing.assert_array_equal(transitions.actions[t], observations[t + 1, :, 2])
            np.testing.assert_array_equal(transitions.rewards[t], 10 * count + transitions.actions[t])
            assert (transitions.discounts[t] == (count < length or episode % 2 == 1)).all()
            assert (transitions.ends_episode[t] == (count == length)).all()
            np.testing.assert_array_equal(unroll.episode_return[t], score)
            assert (unroll.episode_length[t] == count).all()
    assert episode == 13


@pytest.mark.parametrize(
    "values",
    [
        {"env": "breakout", "max_episode_frames": 36, "unroll_length": 7},
        {"env": "breakout", "max_episode_frames": 8, "unroll_length": 2},  # Episodes shorter than a stack.
        {"env": "breakout", "unroll_length": 50, "envs_per_actor": 2},  # Real lives and endings.
        {"env": task("Matrix"), "recurrent": True},
    ],
    ids=str,
)
def test_a_record_unpacks_to_exactly_what_was_packed(values):
    settings, network = small_network(**values, network="mlp")
    actor, length = make_actor(settings, network), settings.acting.unroll_length
    record_format = RecordFormat(network.spec, network.body.state_size, length)
    endings = 0
    for _ in range(12):
        unroll = actor.unroll(length)
        endings += to_transitions(unroll).ends_episode.sum()
        restored = record_format.unpack(record_format.pack(unroll)[::-1].copy())
        for sent, received in zip(tf.nest.flatten(unroll), tf.nest.flatten(restored), strict=True):
            np.testing.assert_array_equal(received, sent, strict=True)
    assert endings
