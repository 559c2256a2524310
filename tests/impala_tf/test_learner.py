import numpy as np
import pytest

from impala_tf.learner import ImpalaLearner
from rl_core.trajectory import LAST, select_environments
from tests.harness import make_actor, small_network, task, transported_unrolls


@pytest.mark.parametrize(
    "values",
    [
        {"env": task("Vector")},
        {"env": task("Vector"), "recurrent": True},
        {"env": task("Continuous"), "recurrent": True, "separate_critic": True},
        *(
            {"env": "breakout", "max_episode_frames": 28, "network": name, "recurrent": True}
            for name in ("shallow", "nature", "deep")
        ),
    ],
    ids=str,
)
def test_importance_weights_are_1_until_the_weights_change(values):
    settings, network = small_network(**values, learning_rate=0.1)
    learner = ImpalaLearner(network, settings)
    unrolls = transported_unrolls(settings, network, count=4)
    assert any((unroll.steps.step_type[1:-1] == LAST).any() for unroll in unrolls)
    for unroll in unrolls:
        policy = network(unroll.steps, unroll.initial_state).policy
        np.testing.assert_allclose(policy[:-1], unroll.behaviour, atol=1e-5)
        metrics = learner.loss(unroll)[1]
        np.testing.assert_allclose(
            [metrics["importance_weight"], metrics["importance_weight_max"]], 1, atol=1e-5
        )

    learner.update(unrolls[0], 0.0)
    assert abs(learner.loss(unrolls[0])[1]["importance_weight_max"] - 1) > 1e-4


def test_the_update_is_traced_once_and_the_rate_still_anneals():
    settings, network = small_network(env=task("Vector"), recurrent=True, learning_rate=0.004)
    learner = ImpalaLearner(network, settings)
    unrolls = transported_unrolls(settings, network, count=3)
    rates = [
        learner.update(unroll, spent)["learning_rate"]
        for unroll, spent in zip(unrolls, [0, 0.25, 1], strict=True)
    ]
    np.testing.assert_allclose(rates, [0.004, 0.003, 0])
    assert learner.compiled_step.experimental_get_tracing_count() == 1


def test_the_entropy_cost_falls_geometrically_over_the_budget():
    values = {"entropy_cost": 0.8, "entropy_decay": 0.25, "value_cost": 0, "loss_reduction": "mean"}
    settings, network = small_network(env=task("Vector"), learning_rate=0, **values)
    learner, unroll = ImpalaLearner(network, settings), make_actor(settings, network).unroll(5)
    for spent, cost in [(0, 0.8), (0.5, 0.4), (1, 0.2)]:
        metrics = learner.update(unroll, spent)
        assert float((metrics["policy_loss"] - metrics["loss"]) / metrics["entropy"]) == pytest.approx(
            cost, rel=1e-4
        )


def test_replayed_unrolls_join_the_batch_but_not_the_statistics():
    values = {
        "env": task("Vector"),
        "recurrent": True,
        "normalise_observations": "running",
        "learning_rate": 0,
    }
    settings, network = small_network(**values, replayed_unrolls=6)
    learner = ImpalaLearner(network, settings)
    fresh, old = transported_unrolls(settings, network, count=2)
    columns = [3, 1, 1, 0, 2, 3]
    # The loss is a sum, so the batch's is that of its unrolls, each on its own.
    parts = [fresh, *(select_environments(old, [column]) for column in columns)]
    expected = sum(float(learner.loss(part)[0]) for part in parts)
    metrics = learner.update(fresh, 0.0, lambda count: select_environments(old, columns[:count]))
    assert float(metrics["loss"]) == pytest.approx(expected, rel=1e-4)
    assert float(network.body.encoder.moments.count) == 4 * 5

    learner.update(fresh, 0.0)  # Replay has nothing to give.
    assert learner.compiled_step.experimental_get_tracing_count() == 1
