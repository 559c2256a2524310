"""Whole runs, with replay, on tasks whose true values are known.

Reverb's draws cannot be seeded, so the bounds leave room for them.
"""

import numpy as np
import pytest

from acer_tf.learner import AcerLearner
from rl_core import evaluate, load_export
from tests.harness import first_output, make_actor, small_network, small_run, small_settings, task
from tests.tasks import Target

pytestmark = pytest.mark.slow

QUICK = {
    "envs_per_actor": 16,
    "batch_size": 16,
    "replay_ratio": 3,
    "replay_start": 0,
    "replay_steps": 2000,
    "optimizer": "adam",
    "optimizer_epsilon": 1e-8,
    "learning_rate": 0.02,
    "anneal_learning_rate": True,
    "reward_clipping": "none",
}


@pytest.mark.parametrize(
    ("name", "true_value"), [("TimeLimited", 10), ("TimeLimitedContinuous", 10), ("Ending", 2)]
)
def test_time_limits_bootstrap_and_endings_do_not(tmp_path, name, true_value):
    result = small_run(tmp_path, "acer", **QUICK, env=task(name), discount=0.8, total_frames=8000)
    value = first_output(result.network, small_settings(env=task(name))).value
    assert float(value[0]) == pytest.approx(true_value, rel=0.03)


def test_the_lstm_solves_the_memory_task(tmp_path):
    values = QUICK | {"learning_rate": 0.01, "entropy_cost": 0.01}
    result = small_run(tmp_path, "acer", **values, env=task("Memory"), recurrent=True, total_frames=10_000)
    score = evaluate(load_export(result.folder / "export"), episodes=200)["mean_return"]
    assert score > 0.9


def test_the_mean_finds_the_best_action_from_replay_alone(tmp_path):
    values = QUICK | {"on_policy_update": False, "policy_stddev": 0.2, "learning_rate": 0.01}
    result = small_run(tmp_path, "acer", **values, env=task("Target"), total_frames=6000)
    mean, _ = np.split(first_output(result.network, small_settings(env=task("Target"))).policy, 2, -1)
    np.testing.assert_allclose(result.network.spec.action.to_environment(mean)[0], Target.BEST, atol=0.15)


def test_without_dueling_v_still_finds_the_true_value_from_a_wrong_start():
    settings, network = small_network(
        "acer", **QUICK, env=task("TimeLimitedContinuous"), dueling=False, discount=0.8
    )
    network.value_head.bias.assign([4.0])
    learner, actor = AcerLearner(network, settings), make_actor(settings, network)
    for update in range(400):
        learner.update(actor.unroll(5), update / 400)
    assert float(first_output(network, settings).value[0]) == pytest.approx(10, rel=0.03)
