from rl_core.evaluation.table import result_lines

PLAYED = {"protocol": {"env": "Lake"}, "greedy": False, "seed": 0, "policy": "a", "frames": 1}


def one_task(returns, interval):
    mean = sum(returns) / len(returns)
    return {"returns": returns, "lengths": [7, 8], "mean_return": mean, "confidence_interval": interval}


def text_of(result):
    return [" ".join(line.split()) for line in result_lines(PLAYED | result)]


def test_small_returns_keep_three_significant_digits():
    lake = one_task([0.0, 0.008], [-0.0468, 0.0548])
    assert text_of(lake)[-3:] == [
        "return 0.00400 0.00400 0.00 0.00800",
        "length 7.50 7.50 7.00 8.00",
        "95% confidence interval of the mean return: -0.0468 to 0.0548",
    ]
    several = {"returns": [], "tasks": {"Lake": lake}, "mean_return": 0.004}
    assert text_of(several)[-3:] == ["Lake 0.00400 0.0508", "", "mean 0.00400"]


def test_equal_returns_do_not_pass_for_certainty():
    lake = one_task([0.0, 0.0], [0.0, 0.0])
    assert text_of(lake)[-1].startswith("No 95% confidence interval")
    several = {"returns": [], "tasks": {"Lake": lake}, "mean_return": 0.0}
    assert "not that its mean is certain" in text_of(several)[-3]
