import dataclasses

import keras
import numpy as np
import pytest
from gymnasium import spaces

from rl_core.bonuses.rnd import RndBonus
from rl_core.errors import RunError
from rl_core.settings.bonus import ADAM, BonusSettings
from tests.harness import same_weights

SPACE = spaces.Box(-9, 9, (6,))


def make_bonus(space=SPACE, **settings):
    keras.utils.set_random_seed(0)
    return RndBonus(
        space,
        BonusSettings(bonus_features=32, **settings),
        dataclasses.replace(ADAM, learning_rate=3e-3, anneal_learning_rate=True),
    )


def rollouts(count, environments=3):
    return np.random.default_rng(0).normal(size=(count, 5, environments, 6))


@pytest.mark.parametrize(
    "space", [SPACE, spaces.Box(0, 255, (36, 36), np.uint8), spaces.Discrete(400, start=5)], ids=str
)
def test_it_falls_on_seen_frames_and_stays_high_on_new_ones_while_the_target_stays(space):
    bonus = make_bonus(space)
    space.seed(0)
    seen, new = frames = np.array([[space.sample() for _ in range(8)] for _ in range(2)])
    bonus.observe(frames)
    target, before = bonus.target.get_weights(), bonus.errors(frames).mean(axis=1)
    for step in range(300):
        bonus.train(seen, budget_spent=step / 300)
    assert bonus.errors(seen).mean() < 0.01 * before[0]
    assert bonus.errors(new).mean() > max(0.05 * before[1], 50 * bonus.errors(seen).mean())
    assert same_weights(target, bonus.target.get_weights())


def test_rewards_are_divided_by_the_deviation_of_sums_along_time():
    bonus, sums, history = make_bonus(intrinsic_discount=0.7), np.zeros(3), []
    for rollout in rollouts(3):
        errors = bonus.errors(rollout)  # With the statistics from before this rollout.
        for row in errors:
            sums = 0.7 * sums + row
            history.append(sums)
        np.testing.assert_allclose(bonus.rewards(rollout), errors / np.std(history), rtol=1e-3)
    assert float(bonus.encoder.moments.count) == pytest.approx(45, abs=1e-3)


def test_reordering_environments_leaves_the_normalisers_unchanged():
    bonus, reordered, order = make_bonus(), make_bonus(), [2, 0, 1]
    for rollout in rollouts(3):
        np.testing.assert_allclose(
            reordered.rewards(rollout[:, order]), bonus.rewards(rollout)[:, order], rtol=1e-5
        )
    np.testing.assert_allclose(
        reordered.sum_moments.variance.numpy(), bonus.sum_moments.variance.numpy(), rtol=1e-6
    )
    np.testing.assert_allclose(reordered.encoder.scale.numpy(), bonus.encoder.scale.numpy(), rtol=1e-6)


def test_the_number_of_environments_may_change():
    bonus = make_bonus()
    bonus.rewards(rollouts(1)[0])
    assert bonus.rewards(rollouts(1, environments=7)[0]).shape == (5, 7)


def test_a_long_batch_goes_through_in_pieces():
    bonus = make_bonus(spaces.Box(-9, 9, (30_000,)), bonus_sizes=(4,))
    frames = np.random.default_rng(0).normal(size=(150, 30_000)).astype(np.float32)
    bonus.observe(frames)
    np.testing.assert_allclose(bonus.encoder.moments.variance.numpy(), frames.var(axis=0), rtol=1e-4)
    np.testing.assert_allclose(bonus.errors(frames), bonus.train(frames), rtol=1e-4)


@pytest.mark.parametrize("count", [1, 7])
def test_shards_leave_the_errors_unchanged(count):
    space = spaces.Box(0, 255, (36, 36), np.uint8)
    frames, results = np.random.default_rng(0).integers(256, size=(count, 36, 36)), []
    for shards in (1, 3):
        keras.utils.set_random_seed(0)
        bonus = RndBonus(space, BonusSettings(bonus_features=8), shards=shards)
        results.append([bonus.train(frames), bonus.errors(frames)])
    np.testing.assert_allclose(*results, rtol=1e-3)


def test_bad_input_is_refused_and_changes_nothing():
    bonus = make_bonus()
    with pytest.raises(ValueError, match=r"of shape \(6,\)"):
        bonus.rewards(np.zeros((4, 6, 3)))
    with pytest.raises(ValueError, match="time and then environments"):
        bonus.rewards(np.zeros((4, 6)))
    with pytest.raises(RunError, match="not finite"):
        bonus.rewards(np.full((2, 2, 6), np.nan))
    assert float(bonus.sum_moments.count) == float(bonus.encoder.moments.count) == 1e-4
