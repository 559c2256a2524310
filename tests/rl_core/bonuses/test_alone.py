"""Each packaged bonus, used without a learner."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces

from rl_core.bonuses.base import Batch
from rl_core.bonuses.batches import Pairs
from rl_core.bonuses.registry import BUILT_IN
from rl_core.settings.bonus import BONUSES, BonusSettings
from rl_core.stack import make_checkpoint
from tests.bonuses import PACKAGED, side_by_side, walk

VECTORS, CHOICES = spaces.Box(-9, 9, (6,)), spaces.Discrete(2)
PICTURE = spaces.Box(0, 255, (40, 38, 3), np.uint8)
SMALL = {"bonus_sizes": (32,), "bonus_features": 16, "dynamics_width": 16, "count_table_size": 1000}


def make(name, observations=VECTORS, actions=CHOICES, seed=1, rate=None):
    keras.utils.set_random_seed(seed)
    values = dict(PACKAGED[name])
    return BUILT_IN[values.pop("bonus")](observations, actions, BonusSettings(**SMALL, **values), rate)


def test_every_name_has_a_class():
    assert ("none", *BUILT_IN) == BONUSES


@pytest.mark.parametrize("name", PACKAGED)
def test_a_state_seen_often_pays_less_than_a_new_one_and_a_checkpoint_keeps_that(name, tmp_path):
    states = np.random.default_rng(0).normal(size=(12, 6)).astype(np.float32)
    bonus, familiar = make(name, rate=0.01), walk(states[np.arange(31) % 3], actions=np.arange(30) % 3 == 0)
    bonus.warm_up(states[:, None])
    for _ in range(60):
        bonus.rewards(familiar)
        bonus.train(familiar)
    make_checkpoint(bonus=bonus).write(str(tmp_path / "saved"))
    twin = make(name, seed=2)
    make_checkpoint(bonus=twin).read(str(tmp_path / "saved")).assert_existing_objects_matched()

    # Each column walks the familiar loop. The first stays in it, and the others end in a new state.
    loop, actions = states[np.arange(15) % 3], np.arange(15) % 3 == 0
    ends = [states[0], *states[3:]]
    batch = side_by_side(*(walk([*loop, end], actions=actions, env_id=i) for i, end in enumerate(ends)))
    if name == "disagreement":  # It pays for leaving a new state, since it never looks at what follows.
        batch = side_by_side(*(walk([end, end], actions=[1], env_id=i) for i, end in enumerate(ends)))
    paid = bonus.rewards(batch)
    assert 2 * paid[-1, 0] < paid[-1, 1:].mean()
    np.testing.assert_allclose(twin.rewards(batch), paid, rtol=1e-5)


@pytest.mark.parametrize("name", ["dynamics", "icm", "disagreement", "ngu", "noveld", "e3b", "coverage"])
def test_the_row_between_episodes_pays_nothing_and_trains_nothing(name):
    bonus, states = make(name), np.random.default_rng(0).normal(size=(14, 6))
    paid = bonus.rewards(walk(states, firsts=[0, 12]))[:, 0]
    assert paid[11] == 0 and paid[:11].any()
    assert bonus.train_on_transitions(walk(states[:2], firsts=[1])) == {}


@pytest.mark.parametrize(("name", "moves"), [("dynamics", False), ("disagreement", False), ("inverse", True)])
def test_only_a_loss_of_their_own_trains_the_features(name, moves):
    bonus, batch = make(name), walk(np.random.default_rng(0).normal(size=(9, 6)))
    before = bonus.features.get_weights()
    bonus.train(batch)
    assert np.array_equal(before[0], bonus.features.get_weights()[0]) != moves
    if name == "inverse":
        bonus._inverse_loss = lambda *_: tf.constant(0.0)
        pairs = (batch.observations[:, 0].astype(np.float32), [0], [1], tf.constant([[1.0, 0]]))
        with tf.GradientTape() as tape:
            loss, _ = bonus._loss(Pairs(*pairs))
        assert tape.gradient(loss, bonus.features.trainable_variables[0]) is None


@pytest.mark.slow
def test_noise_keeps_the_forward_error_high_while_disagreement_fades():
    generator, shares = np.random.default_rng(0), {}
    for name in ("dynamics", "disagreement"):
        bonus, paid = make(name, rate=0.01), []
        for _ in range(150):
            batch = walk(generator.normal(size=(129, 6)))
            paid.append(bonus.rewards(batch).mean())
            bonus.train(batch)
        shares[name] = np.mean(paid[-10:]) / paid[0]
    assert shares["dynamics"] > 0.2 and shares["disagreement"] < 0.02


@pytest.mark.slow
@pytest.mark.parametrize("name", PACKAGED)
@pytest.mark.parametrize(
    ("observations", "actions"),
    [
        (PICTURE, spaces.Box(0, 4, (2,))),
        (
            spaces.Dict(eye=PICTURE, rest=spaces.Tuple([spaces.Discrete(3, start=2), VECTORS])),
            spaces.Dict(a=spaces.MultiDiscrete([2, 3]), b=spaces.Box(-1, 1, (1,))),
        ),
    ],
    ids=["picture", "nest"],
)
def test_pictures_nests_and_all_kinds_of_action_train(name, observations, actions):
    def rows(space):
        space.seed(0)
        drawn = tf.nest.map_structure(lambda *x: np.stack(x)[:, None], *(space.sample() for _ in range(13)))
        return [tf.nest.map_structure(lambda x, part=part: x[part], drawn) for part in np.s_[:-1, 1:]]

    bonus, (before, after), flags = (
        make(name, observations, actions),
        rows(observations),
        np.ones((12, 1), bool),
    )
    batch = Batch(before, rows(actions)[0], after, ~flags, flags, np.array([0]))
    paid = bonus.rewards(batch)
    assert paid.shape == (12, 1) and np.isfinite(paid).all() and paid.min() >= 0 and paid.max() > 0
    losses = [sum(float(x) for n, x in bonus.train(batch).items() if "loss" in n) for _ in range(4)]
    assert losses[-1] < losses[0] or name in ("counts", "simhash", "pseudo_counts", "coverage")


def test_observations_without_an_axis_of_time_are_refused():
    batch = walk(np.zeros((3, 6)))
    with pytest.raises(ValueError, match=r"axes of time and environments, and then \(6,\)"):
        make("counts").rewards(batch._replace(observations=batch.observations[0]))
