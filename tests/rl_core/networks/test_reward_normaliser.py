import numpy as np
import pytest

from rl_core.networks.reward_normaliser import RewardNormaliser
from rl_core.ops.rewards import learning_transitions
from rl_core.trajectory import join_environments
from tests.harness import make_actor, read_lines, small_network, small_run, task


def test_rewards_are_divided_by_the_deviation_of_each_episodes_discounted_sums():
    values = {"discount": 0.8, "reward_clipping": "asymmetric", "reward_scale": 0.5}
    settings, network = small_network(env=task("Counting"), envs_per_actor=2, **values)
    actor, normaliser = make_actor(settings, network), RewardNormaliser(settings.rewards)
    unrolls = [actor.unroll(3) for _ in range(5)]
    for batch in (unrolls[0], join_environments(*unrolls[1:4]), unrolls[4]):
        normaliser.observe(batch)

    sums = []
    for env in range(2):
        total = 0.0
        for reward in np.concatenate([unroll.steps.reward[1:, env] for unroll in unrolls]):
            total = 0.8 * total + 5 * np.tanh(reward / 5) if reward else 0.0  # Only a reset pays nothing.
            sums += [total] * bool(reward)
    expected = 0.5 * 5 * np.tanh(unrolls[0].steps.reward[1:] / 5) / np.std(sums)
    np.testing.assert_allclose(
        learning_transitions(unrolls[0], settings.rewards, normaliser).rewards, expected, 1e-3
    )
    assert normaliser(np.float32([-1e9, 1e9])).numpy().tolist() == [-10, 10]


@pytest.mark.parametrize("algorithm", ["impala", "acer", "rnd"])
def test_learning_does_not_depend_on_the_rewards_unit_even_across_a_resume(tmp_path, algorithm):
    def value_losses(pay):
        values = {"normalise_rewards": True, "reward_clipping": "none", "synchronous": True, "log_seconds": 0}
        values |= {"env": "tests.user_tasks:Configured", "env_kwargs": {"pay": pay}}
        for frames in (40, 80) if algorithm == "impala" else (40,):
            small_run(tmp_path / str(pay), algorithm, total_frames=frames, **values)
        return [line["value_loss"] for line in read_lines(tmp_path / str(pay) / "metrics.jsonl")]

    assert value_losses(1000) == pytest.approx(value_losses(3), rel=1e-3)
