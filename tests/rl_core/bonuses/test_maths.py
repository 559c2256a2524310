"""Each bonus against values worked by hand."""

import functools

import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal

from rl_core.bonuses import encoders
from rl_core.bonuses.autoencoder import saturation_loss
from rl_core.bonuses.batches import at_both_ends, embedded, valid_pairs
from rl_core.bonuses.count_table import CountTable, digests
from rl_core.bonuses.counts import Counts
from rl_core.bonuses.coverage import Coverage
from rl_core.bonuses.disagreement import disagreement
from rl_core.bonuses.dynamics import forward_errors
from rl_core.bonuses.e3b import Ellipse
from rl_core.bonuses.episodes import EpisodicMemories, FirstVisits
from rl_core.bonuses.icm import halved_squares, icm_loss
from rl_core.bonuses.networks import action_losses
from rl_core.bonuses.ngu import Neighbours, lifelong_multipliers
from rl_core.bonuses.noveld import NovelD
from rl_core.bonuses.pseudo_counts import PseudoCounts, prediction_gains, pseudo_count_bonus
from rl_core.bonuses.scaling import BonusScaler
from rl_core.bonuses.simhash import SimHash, sign_bits
from rl_core.bonuses.vae import kl_from_standard_normal
from rl_core.environments.action_specs import action_spec
from rl_core.environments.specs import observation_spec
from rl_core.settings.bonus import BonusSettings
from tests.bonuses import side_by_side, walk

close = functools.partial(assert_allclose, rtol=2e-6, atol=1e-6)
STATES, ACTIONS = spaces.Discrete(9), spaces.Discrete(3)


def small(**values):
    return BonusSettings(count_table_size=1000, bonus_sizes=(8,), bonus_features=4, **values)


def test_counts_pay_one_over_the_root_and_outlive_episodes():
    bonus = Counts(STATES, ACTIONS, small())
    close(bonus.rewards(walk([0, 1, 2, 1, 1]))[:, 0], [1, 1, 0.707107, 0.577350])
    assert bonus.metrics() == {"new_key_share": 0.5}
    close(
        bonus.rewards(side_by_side(walk([0, 1, 3]), walk([0, 1, 2], env_id=1))), [[5**-0.5] * 2, [1, 2**-0.5]]
    )


def test_the_gate_pays_only_for_an_episodes_first_visit():
    bonus = Counts(STATES, ACTIONS, small(first_visit_only=True))
    close(bonus.rewards(walk([0, 1, 0, 1]))[:, 0], [1, 0, 0])
    close(bonus.rewards(walk([1, 2, 1, 0, 1], firsts=[3]))[:, 0], [1, 0, 0, 0.5])


def test_a_crowded_table_never_counts_too_few_and_a_roomy_one_is_exact():
    values = np.random.default_rng(0).integers(300, size=(200, 5))
    keys = digests(values.ravel()).reshape(values.shape)
    exact = np.array([[(values[: t + 1] == value).sum() for value in row] for t, row in enumerate(values)])
    crowded, roomy = (
        np.concatenate([table.add(part) for part in np.split(keys, 10)])
        for table in (CountTable(50), CountTable(20_000))
    )
    assert_array_equal(roomy, exact)
    assert (crowded >= exact).all() and (crowded > exact).any()


def test_simhash_counts_the_signs_of_a_projection():
    inputs, projection = np.float32([[2, 1], [4, 1], [1, 2], [-3, 1]]), np.float32([[1, -1], [1, 2]])
    assert_array_equal(sign_bits(projection, inputs), [[1, 1], [1, 1], [0, 1], [0, 0]])
    bonus = SimHash(spaces.Box(-9, 9, (2,)), ACTIONS, small(simhash_bits=2))
    bonus.warm_up(np.float32([[[1, 1], [-1, -1]]]))
    bonus.projection.assign(np.pad(projection, [(0, 0), (0, 1)]))
    close(bonus.rewards(side_by_side(*(walk([x, x]) for x in inputs)))[0], [0.707107, 0.707107, 1, 1])
    close(saturation_loss(tf.constant([0.9, 0.2, 0.6, 0.5])), 1.15)


def test_pseudo_counts_follow_the_prediction_gain():
    gains = prediction_gains(np.array([[3, 1], [2, 2]]), np.array([[0, 0]]))
    close(gains, [0.223144])
    close(pseudo_count_bonus(gains), [0.499376])
    close(pseudo_count_bonus(np.array([1e9, -1.0])), [10, 1e-6])


def test_pseudo_counts_shrink_pictures_to_8_shades_and_score_a_row_before_adding_it():
    bonus = PseudoCounts(spaces.Box(0, 255, (84, 84), np.uint8), ACTIONS)
    picture = np.zeros((84, 84), np.uint8)
    picture[:2, :8] = [31, 31, 32, 32, 255, 255, 0, 128]
    paid = bonus.rewards(side_by_side(*[walk([picture] * 3)] * 2))
    assert bonus.counts.shape == (42 * 42, 8) and not bonus.needs_warm_up
    assert_array_equal(bonus.counts[:5], 4 * np.eye(8)[[0, 1, 7, 2, 0]])
    gain = 1764 * (np.log1p(1 / 2.125) - np.log1p(1 / 3))
    close(paid, np.full((2, 2), pseudo_count_bonus(gain)))


def test_coverage_pays_each_feature_once_an_episode_by_the_episodes_that_showed_it():
    bonus = Coverage(spaces.Box(0, 255, (42, 42), np.uint8), ACTIONS)
    dark, one, three = (np.uint8(255 * (np.arange(42 * 42) < lit)).reshape(42, 42) for lit in (0, 1, 3))

    def paid(ratio):
        return (1 / (ratio - 1) + 0.01) ** -0.5

    # A feature of no earlier episode goes from ρ = ½ to ¾.
    close(bonus.rewards(walk([dark, one, one, dark]))[:, 0], [paid(1.5), 0, 0])
    # The episode goes on, and shows two more. In the second, each goes from ¾ to ⅚.
    close(
        bonus.rewards(walk([dark, three, dark, three, one], firsts=[2]))[:, 0],
        [paid(1.5**2), 0, paid((10 / 9) ** 3), 0],
    )
    assert bonus.episodes.numpy() == 2
    assert_array_equal(bonus.counts.numpy()[2:4, [0, 7]], [[2, 2], [2, 0]])


def test_the_forward_inverse_and_variational_terms():
    prediction, target = tf.constant([[1.0, 2]]), tf.constant([[0.0, 4]])
    close(forward_errors(prediction, target), [2.5])
    close(0.01 * halved_squares(prediction, target), [0.025])
    inverse = action_losses(action_spec(ACTIONS), tf.constant([[2.0, 0, 0]]), tf.constant([[1.0, 0, 0]]))
    close(inverse, [0.239545])
    close(icm_loss(inverse, halved_squares(prediction, target)), [0.691636])
    close(kl_from_standard_normal(tf.constant([1.0, 0]), tf.constant([1, 0.5])), 0.818147)
    close(disagreement(tf.constant([[[1.0, 0]], [[2, 0]], [[3, 3]]])), [1.333333])


def test_mixed_actions_are_embedded_and_predicted_part_by_part():
    spec = action_spec(spaces.Dict(a=spaces.Discrete(3, start=5), b=spaces.Box(0, 10, (2,))))
    actions = embedded(spec, {"a": np.array([[5]]), "b": np.array([[[10, 2.5]]])})[0]
    close(actions, [[1, 0, 0, 1, -0.5]])
    close(action_losses(spec, tf.constant([[2.0, 0, 0, 0, 0.5]]), actions), [0.239545 + 1])


@pytest.mark.parametrize(("query", "reward", "mean"), [(0, 0.998976, 0.5), (2, 65.7967, 1)])
def test_ngu_pays_by_the_nearest_neighbours(query, reward, mean):
    totals = np.zeros(2)
    memory = Neighbours(totals, 100, k=2)
    assert memory.visit(np.array([[0.0, 0], [1, 0], [3, 0]]))[:2].tolist() == [0, 0]
    totals[:] = 0
    close(memory.visit(np.array([[query, 0.0]])), [reward])
    close(totals[0] / totals[1], mean)
    close(lifelong_multipliers(np.array([5, 0, 99]), 3, 2), [2, 1, 5])


def test_ngu_gives_the_same_in_pieces_and_forgets_beyond_its_capacity():
    states = np.random.default_rng(0).normal(size=(40, 3))
    expected, seen = np.zeros(40), []
    for index in range(3, 40):
        nearest = np.sort(np.square(states[max(0, index - 7) : index] - states[index]).sum(1))[:3]
        seen += list(nearest)
        kernel = 1e-4 / (np.maximum(nearest / np.mean(seen) - 0.008, 0) + 1e-4)
        expected[index] = 1 / (kernel.sum() ** 0.5 + 1e-3)
    memory = Neighbours(np.zeros(2), 7, k=3)
    close(np.concatenate([memory.visit(part) for part in np.split(states, [1, 2, 15, 16])]), expected)


def test_noveld_pays_a_rise_in_novelty_once_an_episode():
    bonus = NovelD(STATES, ACTIONS, small())
    bonus.rnd.errors = lambda states: np.square([1, 2, 0.5])[states] / 4
    close(bonus.rewards(walk([0, 1, 2, 1]))[:, 0], [1.5, 0, 0])
    close(bonus.rewards(walk([1, 2, 1], firsts=[1]))[:, 0], [0, 1.75])


def test_e3b_pays_by_the_inverse_covariance():
    features = np.array([[1, 0], [1, 0], [0, 1], [1, 1]])
    close(Ellipse(2).visit(features), [10, 0.909091, 10, 1.385281])
    batch = walk(features)
    paid = EpisodicMemories(lambda: Ellipse(2)).visit(batch, batch.observations, batch.next_observations)
    close(paid[:, 0], [0.909091, 10, 1.385281])


def test_episodic_memory_is_the_same_however_play_is_cut_and_batched():
    plays = np.random.default_rng(0).integers(6, size=(2, 25))
    firsts = [(0, 6, 7 + 6, 24), (0, 5, 12)]
    expected = np.zeros((2, 24))
    for env, (states, starts) in enumerate(zip(plays, firsts, strict=True)):
        for t in range(1, 25):
            expected[env, t - 1] = (
                t not in starts and states[t] not in states[max(s for s in starts if s <= t) : t]
            )

    def unroll(env, index):
        start = 6 * index
        return walk(plays[env, start : start + 7], [first - start for first in firsts[env]], env_id=env)

    memories, found = EpisodicMemories(lambda: FirstVisits(99)), np.zeros((2, 24))
    for columns in [[(0, 0), (0, 1), (1, 0)], [(1, 1)], [(0, 2), (1, 2), (1, 3)], [(0, 3)]]:
        batch = side_by_side(*(unroll(*column) for column in columns))
        paid = memories.visit(batch, *at_both_ends(lambda states: states, batch))
        for (env, index), own in zip(columns, paid.T, strict=True):
            found[env, 6 * index : 6 * index + 6] = own
    assert_array_equal(found, expected)


def test_first_visits_forget_the_oldest_beyond_their_capacity():
    assert FirstVisits(2).visit(np.array([1, 2, 1, 3, 2, 1])).tolist() == [1, 1, 0, 1, 0, 1]


def test_pairs_leave_out_the_row_between_episodes_and_take_same_step_resets(monkeypatch):
    monkeypatch.setattr("rl_core.bonuses.batches.CHUNK_ELEMENTS", 2)
    ours = walk([1, 2, 3, 4], firsts=[0, 2], actions=[7, 8, 9])
    # Many loops have no such row: the final observation is `next`, and the new first one follows at once.
    theirs = ours._replace(
        observations=np.array([[5], [6], [0]]), next_observations=np.array([[6], [7], [8]])
    )
    pairs = valid_pairs(side_by_side(ours, theirs._replace(valid=np.ones((3, 1), bool))))
    found = [(p.states[b], a, p.states[n]) for p in pairs.pieces() for b, n, a in zip(*p[1:], strict=True)]
    assert found == [(1, 7, 2), (3, 9, 4), (5, 7, 6), (6, 8, 7), (0, 9, 8)]


def test_the_three_scalings():
    bonuses, env_ids = np.float32([[1, 4], [2, 0]]), np.array([3, 5])
    assert_array_equal(BonusScaler("none")(bonuses, env_ids), bonuses)
    assert_allclose(BonusScaler("deviation")(bonuses, env_ids), bonuses / np.std([1, 4, 2, 0]), 1e-3)
    scaler = BonusScaler("returns", 0.5)
    assert_allclose(scaler(bonuses, env_ids), bonuses / np.std([1, 2.5, 4, 2]), 1e-3)
    assert_allclose(scaler(np.float32([[6]]), env_ids[1:]), [[6 / np.std([1, 2.5, 4, 2, 7])]], 1e-3)


def test_centring_subtracts_a_mean_that_forgets():
    scaler, env_ids = BonusScaler("none", centres=True), np.array([0, 1])
    close(scaler(np.float32([[1, 3]]), env_ids), [[-1, 1]])
    close(scaler(np.float32([[4, 8]]), env_ids), np.array([[4, 8]]) - (0.9 * 2 + 6) / 1.9)


def test_a_board_shares_one_deviation_and_a_vector_does_not():
    seen = np.float32([[0, 0, 5, 1], [2, 6, 5, 1]])
    for shape, expected in [((4,), [1, 1, 0, 2]), ((2, 2), [1, 3, 0, 2])]:
        encoder = encoders.standardised(observation_spec(spaces.Box(-9, 9, shape)))
        encoder.update_statistics(seen.reshape(2, *shape))
        close(np.ravel(encoder(np.float32([2, 6, 5, 3]).reshape(1, *shape))), expected)
