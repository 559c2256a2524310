"""Bonuses within whole runs of the three algorithms."""

import contextlib
import io
import re

import numpy as np
import pytest
import tensorflow as tf

import impala_tf
import rl_core
from launchers.algorithms import load_algorithm
from rl_core.errors import InputError, RunError
from rl_core.ops.rewards import learning_transitions
from rl_core.trajectory import BONUS, to_transitions
from tests.bonuses import PACKAGED
from tests.harness import SMALL, make_actor, read_lines, small_network, small_run, task, user_task

CLOCK, ONE = "tests.bonuses:Clock", "tests.bonuses:One"
REPLAY = {"impala": {"replayed_unrolls": 4}, "acer": {"replay_start": 20, "replay_ratio": 1}, "rnd": {}}
TINY = {"warm_up_steps": 5, "bonus_sizes": (8,), "bonus_features": 8, "count_table_size": 100}


def stored(result, name):
    newest = max((result.folder / "checkpoints").glob("update-*"))
    return tf.train.load_variable(str(newest / "variables"), f"learner/{name}/.ATTRIBUTES/VARIABLE_VALUE")


@pytest.mark.parametrize("algorithm", REPLAY)
def test_a_users_bonus_scores_each_step_once_and_in_order_and_is_logged_and_saved(algorithm, tmp_path):
    values = {"env": "CartPole-v1", "bonus": CLOCK, "intrinsic_coefficient": None, **REPLAY[algorithm]}
    if algorithm != "rnd":  # A batch then holds several unrolls of some environments, and none of others.
        values |= {"num_actors": 2, "envs_per_actor": 1, "batch_size": 3}
    output = io.StringIO()
    small_run(tmp_path, algorithm, **values, total_frames=150)
    result = small_run(tmp_path, algorithm, output=output, **values, total_frames=300)

    episodes, last = read_lines(tmp_path / "episodes.jsonl"), read_lines(tmp_path / "metrics.jsonl")[-1]
    assert len(episodes) > 2
    assert [e["bonus"] for e in episodes] == [0.5 * sum(range(e["length"] + 1)) for e in episodes]
    columns = values.get("batch_size", 4)
    assert stored(result, "exploration/bonus/scored") == last["updates"] * columns * 5
    assert (last["bonus_loss"], last["columns"]) == (7, 2 if algorithm == "rnd" else 3)
    assert last["loss"] != 7 and last["episode_bonus"] > 0
    assert f"Bonus: {CLOCK}, with --bonus_scaling=none --intrinsic_coefficient=0.5" in output.getvalue()
    assert ("The replay is restored." in output.getvalue()) == (algorithm != "rnd")


@pytest.mark.parametrize("algorithm", ["impala", "acer"])
def test_replay_returns_each_unroll_with_its_first_score_which_joins_the_clipped_reward(algorithm):
    values = {"env": "CartPole-v1", "bonus": CLOCK, "intrinsic_coefficient": 3, "reward_scale": 0.25}
    settings, network = small_network(algorithm, **values, **REPLAY[algorithm])
    learner, actor = load_algorithm(algorithm).make_learner(network, settings), make_actor(settings, network)
    for _ in range(12):
        _, replay, _ = learner.explore(actor.unroll(5), None, 0.0)
    drawn = replay(30)
    valid = to_transitions(drawn).valid
    assert drawn.episode_length.max() > 5 and not valid.all()
    np.testing.assert_array_equal(drawn.extras[BONUS][1:][valid], 3 * drawn.episode_length[valid])
    rewards = np.asarray(learning_transitions(drawn, settings.rewards).rewards)
    np.testing.assert_allclose(rewards[valid], 0.25 + 3 * drawn.episode_length[valid])


@pytest.mark.slow
@pytest.mark.parametrize(("index", "name"), list(enumerate(PACKAGED)))
def test_each_packaged_bonus_trains_in_a_run(index, name, tmp_path):
    algorithm = list(REPLAY)[index % 3]
    env = [user_task("Nested"), user_task("MaskInDict"), "ALE/Pong-v5", "Pendulum-v1"][index % 4]
    values = {
        "env": env,
        "network": "mlp",
        "transport": "memory",
        **TINY,
        **REPLAY[algorithm],
        **PACKAGED[name],
    }
    if name in ("rnd", "noveld", "learnt_simhash", "ngu"):
        values |= {"sampler": "proportional", "buffer_rollouts": 2}
    small_run(tmp_path, algorithm, **values, total_frames=240 if "Pong" in env else 100)
    lines = read_lines(tmp_path / "metrics.jsonl")
    assert max(line["bonus_max"] for line in lines) > 0
    assert ("drawn_age_max" in lines[-1]) == ("sampler" in values)


def test_a_class_from_python_gets_the_spaces_and_values_that_the_environment_has(tmp_path):
    seen = []

    class Spy(rl_core.Bonus):
        def rewards(self, batch):
            first = tf.nest.map_structure(lambda rows: rows[0, 0], (batch.next_observations, batch.actions))
            seen.append((self.observation_space.contains(first[0]), self.action_space.contains(first[1])))
            return np.zeros(batch.valid.shape)

    with contextlib.redirect_stdout(io.StringIO()):
        values = SMALL | {"total_frames": 40, "normalise_observations": "off"}
        impala_tf.train(user_task("Buttons"), run_dir=tmp_path, bonus=Spy, **values)
    assert seen and np.all(seen)


def test_ppo_without_a_bonus_is_plain():
    settings, network = small_network("rnd", env=task("Vector"), bonus="none")
    assert settings.ppo.intrinsic_coefficient == 0
    assert load_algorithm("rnd").make_learner(network, settings).exploration is None


@pytest.mark.parametrize("values", [{"intrinsic_coefficient": 0.3}, {"sampler": "per"}], ids=str)
def test_a_flag_that_needs_a_bonus_is_warned_of_without_one(values, tmp_path):
    output = io.StringIO()
    small_run(tmp_path, output=output, env=task("Vector"), **values, total_frames=20)
    assert re.search(f"Warning: --{next(iter(values))} .* not used without a bonus", output.getvalue())


@pytest.mark.parametrize(
    ("algorithm", "bonus", "choices"),
    [
        ("rnd", "counts", ("returns", False, 0.1, False)),
        ("rnd", "e3b", ("deviation", True, 0.02, True)),
        ("impala", "counts", ("returns", True, 1, False)),
        ("impala", "noveld", ("none", True, 0.05, True)),
    ],
)
def test_the_defaults_follow_the_bonus_and_the_algorithm(algorithm, bonus, choices):
    settings, network = small_network(
        algorithm, env=task("Vector"), bonus=bonus, intrinsic_coefficient=None, **TINY
    )
    chosen = load_algorithm(algorithm).make_learner(network, settings).exploration
    assert (chosen.scaling, chosen.is_centred, settings.intrinsic_coefficient, chosen.is_episodic) == choices


class Zero(rl_core.Bonus):
    def rewards(self, batch):
        return np.zeros(batch.valid.shape)


@pytest.mark.parametrize(("bonus", "warnings"), [(f"{__name__}:Zero", 1), (ONE, 0)])
def test_a_bonus_that_never_pays_is_warned_of(bonus, warnings, tmp_path):
    output = io.StringIO()
    small_run(tmp_path, output=output, env="CartPole-v1", bonus=bonus, total_frames=1000, unroll_length=100)
    assert output.getvalue().count("the bonus has been 0") == warnings


class NoSpaces(rl_core.Bonus):
    def __init__(self):
        super().__init__()


class Flat(rl_core.Bonus):
    def rewards(self, batch):
        return np.zeros(batch.valid.size)


class Infinite(rl_core.Bonus):
    def rewards(self, batch):
        return np.full(batch.valid.shape, np.inf)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"bonus": "noveld2"}, "Did you mean noveld"),
        ({"bonus": "tests.bonuses:Missing"}, "no such class"),
        ({"bonus": "no_module:Bonus"}, "importing 'no_module' failed"),
        ({"bonus": "rl_core:Bonus"}, "defines rewards"),
        ({"bonus": f"{__name__}:NoSpaces"}, "must take the observation space and the action space"),
        ({"bonus": ONE, "sampler": "per"}, "no sampler serves it"),
    ],
)
def test_a_bonus_that_cannot_work_is_refused_before_anything_is_written(values, message, tmp_path):
    with pytest.raises(InputError, match=message):
        small_run(tmp_path / "run", env=task("Vector"), **values)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("name", "message"), [("Flat", r"shape \(20,\).*\(5, 4\)"), ("Infinite", "not finite")]
)
def test_a_bonus_with_wrong_rewards_is_named(name, message, tmp_path):
    with pytest.raises(RunError, match=f"{name}.*{message}"):
        small_run(tmp_path, env=task("Vector"), bonus=f"{__name__}:{name}")
