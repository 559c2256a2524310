import numpy as np
import pytest

from impala_tf.learner import ImpalaLearner
from rl_core.trajectory import LAST
from tests.harness import small_network, task, unrolls_through_reverb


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
    unrolls = unrolls_through_reverb(settings, network, count=4)
    assert any((unroll.steps.step_type[1:-1] == LAST).any() for unroll in unrolls)
    for unroll in unrolls:
        policy = network(unroll.steps, unroll.initial_state).policy
        np.testing.assert_allclose(policy[:-1], unroll.behaviour, atol=1e-5)
        figures = learner.loss(unroll)[1]
        np.testing.assert_allclose(
            [figures["importance_weight"], figures["importance_weight_max"]], 1, atol=1e-5
        )

    learner.update(unrolls[0], 0.0)
    assert abs(learner.loss(unrolls[0])[1]["importance_weight_max"] - 1) > 1e-4


def test_the_update_is_traced_once_and_the_rate_still_anneals():
    settings, network = small_network(env=task("Vector"), recurrent=True, learning_rate=0.004)
    learner = ImpalaLearner(network, settings)
    unrolls = unrolls_through_reverb(settings, network, count=3)
    rates = [
        learner.update(unroll, spent)["learning_rate"]
        for unroll, spent in zip(unrolls, [0, 0.25, 1], strict=True)
    ]
    np.testing.assert_allclose(rates, [0.004, 0.003, 0])
    assert learner.compiled_step.experimental_get_tracing_count() == 1
