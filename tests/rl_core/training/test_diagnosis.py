import io

import numpy as np
import pytest
from gymnasium import spaces

from rl_core.system.plugins import named
from tests.harness import small_run
from tests.user_tasks import Signal, variant

ENDLESS = {"step": lambda self, action: (*Signal.step(self, action)[:2], False, False, {})}
HUGE = {"observation_space": spaces.Box(0, 1e5, (4,)), "observe": lambda self: 1e5 * Signal.observe(self)}


@pytest.mark.parametrize(
    ("members", "values", "expected"),
    [
        ({}, {}, None),
        ({"reward": lambda self, action: 0}, {}, "If rewards are just rare, choose a --bonus"),
        ({"reward": lambda self, action: 0}, {"bonus": "counts"}, "or try another --bonus"),
        ({"reward": lambda self, action: 10}, {}, "gave a reward of size 10, which is clipped"),
        ({"observe": lambda self: np.ones(4)}, {}, "observation has not changed"),
        (ENDLESS, {}, "no episode of"),
        (ENDLESS, {"max_episode_frames": 2000}, None),
        (HUGE, {"mlp_activation": "relu"}, "has lost nearly all its entropy by update 1"),
        ({}, {"log_info": "sucess"}, "--log_info lists sucess"),
    ],
)
def test_each_sign_gets_one_warning_and_a_sound_run_gets_none(tmp_path, members, values, expected):
    output = io.StringIO()
    with named(variant(**members), "env") as env:
        small_run(tmp_path, output=output, env=env, total_frames=1200, unroll_length=50, **values)
    warnings = [line for line in output.getvalue().splitlines() if line.startswith("Warning")]
    assert [expected in line for line in warnings] == [True] * bool(expected)
