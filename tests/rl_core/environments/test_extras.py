"""An array that is listed in `EXTRAS` reaches the learner with no other change."""

import gymnasium
import numpy as np
import pytest

from rl_core.environments import extras
from rl_core.environments.rooms import NO_ROOM
from rl_core.trajectory import Unroll, join_environments, select_environments
from tests.harness import small_network, transported_unrolls


class Clock(gymnasium.Env):
    """Shows its count of steps, and at odd counts reports that and its negative."""

    observation_space = gymnasium.spaces.Box(0, 100, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return [0], {}

    def step(self, action):
        self.count += 1
        return (
            [self.count],
            0,
            self.count == 3,
            False,
            {"hands": (self.count, -self.count)} if self.count % 2 else {},
        )


for name in ("Clock-v0", "OtherClock-v0"):
    gymnasium.register(name, Clock)


@pytest.fixture(autouse=True)
def hands(monkeypatch):
    monkeypatch.setattr(
        extras, "EXTRAS", [*extras.EXTRAS, extras.Extra("hands", np.float32, (2,), missing=9)]
    )


@pytest.mark.parametrize("env", ["Clock-v0", "Clock-v0,OtherClock-v0"])
def test_an_extra_stays_beside_its_observation_through_the_transport_and_batching(env):
    first, second = transported_unrolls(*small_network(env=env), count=2)
    batch = select_environments(join_environments(first, second), [7, 0, 4])
    counts = batch.steps.observation
    assert counts[..., 0].T.tolist() == [[1, 2, 3, 0, 1, 2], [0, 1, 2, 3, 0, 1], [1, 2, 3, 0, 1, 2]]
    np.testing.assert_array_equal(batch.extras["hands"], np.where(counts % 2, counts * [1, -1], 9))
    assert (batch.extras["room"] == NO_ROOM).all()


def test_a_game_that_lacks_an_extra_has_its_missing_value():
    (unroll,) = transported_unrolls(*small_network(env="pong", envs_per_actor=1, batch_size=1), count=1)
    np.testing.assert_array_equal(unroll.extras["hands"], np.full((6, 1, 2), 9, np.float32), strict=True)


def test_rooms_can_be_passed_and_read_as_in_version_1():
    (unroll,) = transported_unrolls(*small_network(env="Clock-v0"), count=1)
    rooms, fields = np.arange(24).reshape(6, 4), unroll._asdict()
    del fields["extras"]
    for old in (
        Unroll(**fields, room=rooms),
        Unroll(*unroll[:5], rooms, *unroll[6:]),
        unroll._replace(room=rooms),
    ):
        assert select_environments(old, [2]).room[:, 0].tolist() == [2, 6, 10, 14, 18, 22]
