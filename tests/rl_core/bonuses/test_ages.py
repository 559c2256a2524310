import numpy as np

from rl_core.bonuses.ages import age_metrics


def test_ages_fall_into_bins_that_widen():
    shares = {"0": 0.25, "1": 0, "2": 0, "3": 0.125, "4-5": 0.25, "6-7": 0, "8+": 0.375}
    assert age_metrics("age", np.array([0, 0, 3, 4, 5, 8, 9, 51]), oldest=9) == {
        "age_mean": 10,
        "age_max": 51,
        **{f"age/{label}": share for label, share in shares.items()},
    }
