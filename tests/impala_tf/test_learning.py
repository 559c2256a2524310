"""Whole runs on tasks whose true values are known. They are synchronous, so they repeat exactly."""

import numpy as np
import pytest

from rl_core import evaluate, load_export
from tests.harness import first_output, small_run, small_settings, task
from tests.tasks import Target

pytestmark = pytest.mark.slow

QUICK = {
    "synchronous": True,
    "envs_per_actor": 16,
    "batch_size": 16,
    "optimizer": "adam",
    "optimizer_epsilon": 1e-8,
    "learning_rate": 0.02,
    "loss_reduction": "mean",
    "reward_clipping": "none",
}


@pytest.mark.parametrize(
    ("name", "values", "true_value"),
    [
        ("TimeLimited", {}, 2 / (1 - 0.8)),
        ("TimeLimited", {"reward_clipping": "unit", "reward_scale": 0.5}, 0.5 / (1 - 0.8)),
        ("TimeLimited", {"replayed_unrolls": 8, "replay_steps": 2000}, 2 / (1 - 0.8)),
        ("Ending", {}, 2),
    ],
)
def test_time_limits_bootstrap_and_endings_do_not(tmp_path, name, values, true_value):
    result = small_run(tmp_path, **QUICK | values, env=task(name), discount=0.8, total_frames=20_000)
    value = first_output(result.network, small_settings(env=task(name))).value
    assert float(value[0]) == pytest.approx(true_value, rel=0.02)
    assert result.progress.recent_return == (6 if name == "TimeLimited" else 2)


@pytest.mark.parametrize(("recurrent", "low", "high"), [(True, 0.95, 1), (False, 0.35, 0.65)])
def test_only_the_lstm_solves_the_memory_task(tmp_path, recurrent, low, high):
    # Unrolls shorter than an episode, so the state must also survive the trip through Reverb.
    result = small_run(
        tmp_path, **QUICK, env=task("Memory"), recurrent=recurrent, unroll_length=4, total_frames=20_000
    )
    score = evaluate(load_export(result.folder / "export"), episodes=200)["mean_return"]
    assert low <= score <= high


def test_a_gaussian_policy_finds_the_best_action(tmp_path):
    result = small_run(tmp_path, **QUICK, env=task("Target"), entropy_cost=0.0, total_frames=15_000)
    mean, log_stddev = np.split(
        first_output(result.network, small_settings(env=task("Target"))).policy, 2, -1
    )
    np.testing.assert_allclose(result.network.spec.action.to_environment(mean)[0], Target.BEST, atol=0.1)
    assert (log_stddev < -1).all()
