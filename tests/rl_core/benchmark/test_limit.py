import pytest

from rl_core.benchmark.limit import PartCosts, mean_costs


def test_the_limit_is_the_cores_frames_over_the_mean_cost_of_a_step():
    costs = mean_costs([PartCosts(0.001, 0.002, 0.003), PartCosts(0.003, 0.002, 0.009)])
    assert costs == pytest.approx((0.002, 0.002, 0.006))
    assert costs.limit(cores=3, frames_per_step=4) == pytest.approx(1200)
