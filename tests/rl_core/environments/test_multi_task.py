import numpy as np
import pytest

import impala_tf
from launchers.algorithms import DEFAULTS
from rl_core import InputError, evaluate, load_export
from rl_core.environments.atari.scores import fitness, human_normalised_summary, reference_scores
from rl_core.environments.factory import describe_environment, make_environments
from rl_core.environments.multi_task import task_names
from rl_core.evaluation.table import result_lines
from rl_core.settings.training import EnvironmentSettings
from tests.harness import read_lines, small_run, task

FAST, SLOW = task("TimeLimited"), task("Slow")


@pytest.mark.parametrize(
    ("column", "median"), [("impala_multitask", 59.7), ("impala_shallow", 93.2), ("impala_deep", 191.8)]
)
def test_the_published_scores_give_the_papers_medians(column, median):
    scores = {game: getattr(reference_scores()[game], column) for game in task_names("atari57")}
    assert len(scores) == 57 and round(100 * human_normalised_summary(scores)["median"], 1) == median


def test_scores_are_capped_above_and_not_below():
    # Random and human: Pong −20.7 and 14.6, Breakout 1.7 and 30.5, Boxing 0.1 and 12.1.
    means = {
        "ALE/Pong-v5": -20.7 + 0.5 * 35.3,
        "ALE/Breakout-v5": 1.7 + 4 * 28.8,
        "ALE/Boxing-v5": 0.1 - 3 * 12,
    }
    assert human_normalised_summary(means) == pytest.approx({"median": 0.5, "mean": 0.5, "mean_capped": -0.5})
    assert fitness(means) == pytest.approx(-0.5) and fitness({"ALE/Pong-v5": 4, "CartPole-v1": 10}) == 7


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", DEFAULTS)
def test_a_slow_task_gets_the_same_frames_and_its_own_scores(tmp_path, algorithm):
    values = {"env": f"{FAST}, {SLOW}", "num_actors": 2, "envs_per_actor": 3, "total_frames": 600}
    small_run(tmp_path, algorithm, **values)
    small_run(tmp_path, algorithm, **values | {"total_frames": 1200})
    last = read_lines(tmp_path / "metrics.jsonl")[-1]
    frames = [last[f"task_frames/{name}"] for name in (FAST, SLOW)]
    assert sum(frames) == last["frames"] and frames[0] == pytest.approx(frames[1], rel=0.05)
    assert (last[f"return/{FAST}"], last[f"return/{SLOW}"], last["recent_return"]) == (6, 15, 10.5)
    episodes = read_lines(tmp_path / "episodes.jsonl")
    assert {(episode["env"], episode["return"]) for episode in episodes} == {(FAST, 6), (SLOW, 15)}
    result = evaluate(load_export(tmp_path / "export"), episodes=2)
    assert (result["returns"], result["mean_return"]) == ([6, 6, 15, 15], 10.5)
    assert ["mean", "10.50"] in [line.split() for line in result_lines(result)]


def test_an_action_means_the_same_in_every_game_and_skiing_ignores_the_button():
    together = make_environments(EnvironmentSettings(env="skiing,pong"), 3, seed=5)
    skiing = make_environments(EnvironmentSettings(env="skiing"), 2, seed=5)
    pong = make_environments(EnvironmentSettings(env="pong"), 1, seed=7)
    assert together.spec.action.count == 18 and together.task_ids.tolist() == [0, 0, 1]
    # Skiing's own are NOOP, RIGHT, LEFT. Pong's are NOOP, FIRE, RIGHT, LEFT, RIGHTFIRE, LEFTFIRE.
    own = {0: (0, 0), 1: (0, 1), 3: (1, 2), 4: (2, 3), 11: (1, 4), 12: (2, 5)}
    for action in np.random.default_rng(0).choice(list(own), 60):
        expected = [skiing.step(np.full(2, own[action][0])), pong.step(np.full(1, own[action][1]))]
        step = together.step(np.full(3, action))
        np.testing.assert_array_equal(step.observation, np.concatenate([s.observation for s in expected]))


def test_games_are_logged_evaluated_and_filmed_with_human_normalised_scores(tmp_path):
    values = {"network": "mlp", "max_episode_frames": 40, "score_window": 2, "total_frames": 400}
    small_run(tmp_path, env="pong,breakout", **values)
    pong, breakout = 20.7 / 35.3, -1.7 / 28.8  # Nobody scores in 40 frames.
    last = read_lines(tmp_path / "metrics.jsonl")[-1]
    assert last["human_normalised/mean_capped"] == pytest.approx((pong + breakout) / 2)
    policy = impala_tf.load(tmp_path, "best")
    result = evaluate(policy, episodes=2, video=tmp_path / "film.mp4")
    assert result["tasks"]["ALE/Pong-v5"]["human_normalised"] == pytest.approx(pong)
    assert result["human_normalised_median"] == pytest.approx((pong + breakout) / 2)
    assert ["ALE/Pong-v5", "0.00", "0.00", "58.6%", "82.9%"] in [
        line.split() for line in result_lines(result)
    ]
    assert sorted(path.name for path in tmp_path.glob("*.mp4")) == [
        "film-ALE-Breakout-v5.mp4",
        "film-ALE-Pong-v5.mp4",
    ]
    assert evaluate(policy, "boxing", episodes=1, max_episode_frames=40)["protocol"]["full_action_space"]


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("pong,ALE/Pong-v5", "lists ALE/Pong-v5 twice"),
        ("pong,,breakout", "empty name"),
        ("pong,brekout", "Did you mean breakout"),
        ("CartPole-v1,Acrobot-v1", "cannot play both CartPole-v1 and Acrobot-v1: their observation"),
        (f"{task('Continuous')},{task('Tenths')}", "their action spaces"),
    ],
)
def test_a_list_that_one_agent_cannot_play_is_refused(env, message):
    with pytest.raises(InputError, match=message):
        describe_environment(EnvironmentSettings(env=env))
