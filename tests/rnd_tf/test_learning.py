"""Whole runs on tasks whose true values are known. Without a buffer they repeat exactly."""

import numpy as np
import pytest

from rl_core.environments.factory import make_environments
from tests.harness import first_output, read_lines, same_weights, small_run, small_settings, task
from tests.tasks import Target

pytestmark = pytest.mark.slow

QUICK = {
    "envs_per_actor": 16,
    "learning_rate": 0.01,
    "reward_clipping": "none",
    "clip_range": 0.2,
    "epochs": 2,
}


@pytest.mark.parametrize(
    ("name", "is_terminal", "true_value"),
    [
        ("TimeLimited", False, 2 / (1 - 0.8)),
        ("TimeLimited", True, (2 + 3.6 + 4.88) / 3),
        ("Ending", False, 2),
    ],
)
def test_the_extrinsic_value(tmp_path, name, is_terminal, true_value):
    values = {"discount": 0.8, "gae_lambda": 1, "unroll_length": 8, "time_limit_is_terminal": is_terminal}
    result = small_run(
        tmp_path, "rnd", **QUICK, **values, env=task(name), anneal_learning_rate=True, total_frames=8000
    )
    value = first_output(result.network, small_settings(env=task(name))).value
    assert float(value[0]) == pytest.approx(true_value, rel=0.02)


def test_the_intrinsic_value_runs_through_the_ends_of_episodes(tmp_path):
    # Every episode lasts one step. A frozen predictor keeps the error the same on each of the two screens.
    values = {
        "env": task("Blink"),
        "predictor_learning_rate": 0,
        "intrinsic_discount": 0.6,
        "unroll_length": 8,
    }
    result = small_run(tmp_path, "rnd", **QUICK, **values, log_seconds=0, total_frames=8000)
    step = make_environments(small_settings(env=task("Blink")).environment, 1, seed=0).current
    steps = type(step)(*(field[None] for field in step))
    value = result.network.with_values(steps, result.network.initial_state(1))[1].intrinsic
    line = read_lines(tmp_path / "metrics.jsonl")[-1]
    bonuses = line["bonus_max"], 2 * line["bonus"] - line["bonus_max"]
    true_values = [(first + 0.6 * second) / (1 - 0.6**2) for first, second in (bonuses, bonuses[::-1])]
    assert any(float(value[0, 0]) == pytest.approx(true_value, rel=0.05) for true_value in true_values)


def test_the_bonus_leads_down_a_corridor_that_plain_ppo_stays_out_of(tmp_path):
    values = QUICK | {
        "env": task("Corridor"),
        "unroll_length": 20,
        "normalise_advantages": True,
        "learning_rate": 0.003,
    }
    depths = [
        np.mean(
            small_run(
                tmp_path / str(weight), "rnd", **values, intrinsic_coefficient=weight, total_frames=10_000
            ).progress.recent_room_counts
        )
        for weight in (0, 1)
    ]
    assert depths[0] < 6 and depths[1] > 9


def test_the_gru_solves_the_memory_task(tmp_path):
    values = {"env": task("Memory"), "recurrent": True, "unroll_length": 4, "intrinsic_coefficient": 0}
    assert small_run(tmp_path, "rnd", **QUICK, **values, total_frames=8000).progress.recent_return >= 0.95


def test_a_gaussian_policy_finds_the_best_action(tmp_path):
    values = {"env": task("Target"), "normalise_advantages": True, "anneal_learning_rate": True}
    result = small_run(tmp_path, "rnd", **QUICK, **values, total_frames=6000)
    mean = first_output(result.network, small_settings(env=task("Target"))).policy[:, :2].numpy()
    np.testing.assert_allclose(result.network.spec.action.to_environment(mean)[0], Target.BEST, atol=0.1)


def test_a_run_repeats_from_its_seed(tmp_path):
    first, second = (small_run(tmp_path / name, "rnd", env=task("Continuous"), num_actors=2) for name in "ab")
    assert same_weights(first.network.get_weights(), second.network.get_weights())
