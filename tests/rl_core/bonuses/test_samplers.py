"""Each sampler on each back end. A frame here is its own serial number."""

import contextlib

import numpy as np
import pytest
from scipy import stats

from rl_core.bonuses.room_sampler import room_probabilities
from rl_core.bonuses.samplers import laber_probabilities, make_sampler
from rl_core.settings.bonus import SAMPLERS, PredictorSettings
from rl_core.transport.base import Drawn

LENGTH, ENVIRONMENTS, STEPS = 3, 2, 6
DRAWS = 6000


@pytest.fixture
def opened(back_end):
    def open_sampler(name, rollouts, **values):
        settings = PredictorSettings(sampler=name, buffer_rollouts=rollouts, **values)
        return contextlib.closing(make_sampler(settings, STEPS, seed=0, transport=back_end))

    return open_sampler


def add(sampler, errors=(0,) * STEPS):
    frames = sampler.rollouts * STEPS + np.arange(STEPS, dtype=np.int32)
    sampler.add(frames.reshape(LENGTH, ENVIRONMENTS), np.float32(errors).reshape(LENGTH, ENVIRONMENTS))


def measure(sampler, errors):
    """Reports `errors`, by serial number, as if just those frames had been drawn."""
    drawn = sampler.draw(1000)
    chosen = Drawn(*(field[np.isin(drawn.serials, list(errors))] for field in drawn))
    assert set(chosen.serials) == set(errors)
    sampler.measured(chosen, np.float32([errors[serial] for serial in chosen.serials]))


def assert_draws_follow(sampler, weights):
    """Reverb cannot be seeded, so the level is such that chance fails this once in 10^9 runs."""
    drawn = sampler.draw(DRAWS)
    np.testing.assert_array_equal(drawn.items, drawn.serials)
    assert set(drawn.serials) == set(weights) == set(sampler.stored_serials())
    expected = DRAWS * np.array(list(weights.values())) / sum(weights.values())
    assert stats.chisquare([np.sum(drawn.serials == serial) for serial in weights], expected).pvalue > 1e-9


@pytest.mark.parametrize("rollouts", [1, 3])
def test_uniform(opened, rollouts):
    with opened("uniform", rollouts) as sampler:
        for _ in range(5):
            add(sampler, errors=range(STEPS))
        assert_draws_follow(sampler, dict.fromkeys(range(30 - rollouts * STEPS, 30), 1))


@pytest.mark.parametrize("added", [2, 3001])
def test_exponential(opened, added):
    with opened("exponential", 3, age_decay=0.9) as sampler:
        for _ in range(added):
            add(sampler)
        serials = range(max(0, added - 3) * STEPS, added * STEPS)
        steps_since = {serial: added * LENGTH - 1 - serial // ENVIRONMENTS for serial in serials}
        assert_draws_follow(
            sampler,
            {serial: np.exp(-0.9 * age * ENVIRONMENTS / STEPS) for serial, age in steps_since.items()},
        )


def test_proportional(opened):
    with opened("proportional", 2, priority_exponent=0.7, priority_epsilon=0.5) as sampler:
        errors = {serial: serial % 5 for serial in range(18)}
        for start in (0, 6, 12):
            add(sampler, [errors[serial] for serial in range(start, start + 6)])
        measure(sampler, {7: 9, 14: 0})
        errors |= {7: 9, 14: 0}
        assert_draws_follow(sampler, {serial: (errors[serial] + 0.5) ** 0.7 for serial in range(6, 18)})


@pytest.mark.parametrize(("rule", "new_priority"), [("buffer", 5), ("measured", 3)])
def test_per(opened, rule, new_priority):
    with opened("per", 2, priority_exponent=0.8, priority_epsilon=0.25, max_priority=rule) as sampler:
        add(sampler, errors=[9] * 6)
        measure(sampler, {0: 4.75, 1: 0})
        assert_draws_follow(sampler, {serial: p**0.8 for serial, p in enumerate([5, 0.25, 1, 1, 1, 1])})
        sampler.end_iteration()
        add(sampler)
        measure(sampler, {6: 2.75, 7: 0.25})
        assert sampler.end_iteration()["new_priority_ratio"] == pytest.approx(new_priority / 1.75)
        add(sampler)
        priorities = [3, 0.5, 5, 5, 5, 5] + [new_priority] * 6
        assert_draws_follow(sampler, {serial: p**0.8 for serial, p in enumerate(priorities, start=6)})


def test_per_v2_evicts_the_lowest_priorities_and_the_oldest_among_ties(opened):
    with opened("per_v2", 2, priority_exponent=0.5, priority_epsilon=0.25) as sampler:
        add(sampler)
        add(sampler)
        measure(sampler, {0: 3.75, 2: 0, 7: 0.25, 9: 0.5, 11: 0.25})
        assert sampler.end_iteration()["priority_max"] == 4
        add(sampler)
        priorities = {0: 4} | dict.fromkeys([4, 5, 6, 8, 10], 1) | dict.fromkeys(range(12, 18), 4)
        assert_draws_follow(sampler, {serial: p**0.5 for serial, p in priorities.items()})
        assert sampler.ages(sampler.stored_serials()).tolist() == [2] * 3 + [1] * 3 + [0] * 6


@pytest.mark.parametrize("rule", ["buffer", "measured"])
def test_per_v2_evicts_exactly_the_lowest_over_many_rollouts(opened, rule):
    generator, priorities = np.random.default_rng(0), {}
    with opened("per_v2", 3, priority_exponent=0, priority_epsilon=0.5, max_priority=rule) as sampler:
        for rollout in range(40):
            priorities |= dict.fromkeys(range(rollout * STEPS, (rollout + 1) * STEPS), sampler.max_priority)
            add(sampler)
            held = set(sampler.draw(600).serials)
            assert held == set(sampler.stored_serials()) and len(held) == min(len(priorities), 18)
            assert sorted(priorities[serial] for serial in held) == sorted(priorities.values())[-18:]
            errors = {serial: generator.integers(4) for serial in generator.choice(sorted(held), 4)}
            measure(sampler, errors)
            priorities = {serial: priorities[serial] for serial in held} | {
                serial: error + 0.5 for serial, error in errors.items()
            }
            sampler.end_iteration()


def test_laber_draws_by_the_root_of_the_error_and_its_weights_undo_that(opened):
    errors, gradients = np.array([1, 4, 9, 36]), np.array([1, -2, 3, 6])
    probabilities, weights = laber_probabilities(errors)
    np.testing.assert_allclose(
        [probabilities, weights], [np.array([1, 2, 3, 6]) / 12, [3, 1.5, 1, 0.5]], 1e-5
    )
    assert probabilities * weights @ gradients == pytest.approx(2)

    scored = []
    with opened("laber", 2, laber_factor=3) as sampler:
        add(sampler)
        add(sampler)
        drawn, weights = sampler.draw_by_error(
            DRAWS, lambda frames: scored.append(frames) or (1 + frames) ** 2
        )
    assert len(scored[0]) == 3 * DRAWS and len(drawn.items) == DRAWS
    np.testing.assert_allclose(weights, (1 + scored[0]).mean() / (1 + drawn.serials), 1e-5)
    expected = np.bincount(scored[0]) * np.arange(1, 13)
    assert stats.chisquare(np.bincount(drawn.items), DRAWS * expected / expected.sum()).pvalue > 1e-9


def test_room_probabilities_by_hand():
    probabilities = room_probabilities(np.array([1, 1, 1, 2]), np.array([1, 2]), 0.5)
    np.testing.assert_allclose(probabilities, [0.208333] * 3 + [0.375], 1e-5)


@pytest.mark.parametrize(
    ("weighting", "shares"), [("present", {5: 0, 7: 0.5, 9: 0.5}), ("equal", dict.fromkeys([5, 7, 9], 1 / 3))]
)
def test_rooms_are_favoured_among_the_frames_that_are_left_and_after_a_refill(opened, weighting, shares):
    rooms = np.array([3] * 6 + [5, 5, 5, 5, 7, 7] + [7, 7, 7, 7, 7, 9])
    frames, errors = np.arange(18).reshape(3, LENGTH, ENVIRONMENTS), np.zeros((LENGTH, ENVIRONMENTS))
    with (
        opened("rooms", 2, room_weighting=weighting, room_share=0.8) as first,
        opened("rooms", 2, room_weighting=weighting, room_share=0.8) as sampler,
    ):
        for rollout in frames[:2]:
            first.add(rollout, errors, rooms[rollout])
        sampler.refill(first.drain())
        sampler.add(frames[2], errors, rooms[frames[2]])
        sizes = {5: 4, 7: 7, 9: 1}
        weights = {i: 0.2 / 12 + 0.8 * shares[rooms[i]] / sizes[rooms[i]] for i in range(6, 18)}
        assert_draws_follow(sampler, weights)


@pytest.mark.parametrize("name", SAMPLERS)
@pytest.mark.parametrize("frame", [np.zeros((5, 3), np.uint8), np.zeros(3, np.float32), np.int64(0)], ids=str)
def test_frames_come_back_as_they_went_in(opened, name, frame):
    frames = np.random.default_rng(0).uniform(0, 255, (STEPS, *frame.shape)).astype(frame.dtype)
    with opened(name, 2) as sampler:
        sampler.add(frames.reshape(LENGTH, ENVIRONMENTS, *frame.shape), np.ones((LENGTH, ENVIRONMENTS)))
        drawn = sampler.draw(20)
    np.testing.assert_array_equal(drawn.items, frames[drawn.serials], strict=True)
