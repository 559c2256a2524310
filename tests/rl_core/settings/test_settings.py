import json
from pathlib import Path

import pytest

from impala_tf.pbt.settings import PbtSettings
from impala_tf.settings import ImpalaSettings
from launchers.algorithms import DEFAULTS
from rl_core.errors import InputError
from rl_core.settings.fields import options, override, scopes
from rl_core.settings.training import TrainingSettings


@pytest.mark.parametrize("algorithm", DEFAULTS)
def test_flat_names_are_unique(algorithm):
    names = [setting.name for setting in options(DEFAULTS[algorithm])]
    assert len(names) == len(set(names))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"discount": 1.5}, "--discount=1.5 must be at most 1"),
        ({"learning_rate": float("nan")}, "finite"),
        ({"batch_size": 2.5}, "whole number"),
        ({"mlp_sizes": (8, 0)}, "at least 1"),
        ({"optimizer": "sgd"}, "rmsprop, adam"),
        ({"network": "shalow"}, "Did you mean shallow"),
        ({"c_bar": 2.0}, "above --rho_bar"),
        ({"discont": 0.5}, "Did you mean discount"),
    ],
)
def test_bad_values_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        override(ImpalaSettings(), **values)


@pytest.mark.parametrize("algorithm", DEFAULTS)
def test_a_shared_flag_has_one_scope_in_every_algorithm(algorithm):
    assert scopes(TrainingSettings()).items() <= scopes(DEFAULTS[algorithm]).items()


@pytest.mark.parametrize(
    ("field", "value", "flags"),
    [
        ("initial", True, "initializer"),
        (
            "follows_machine",
            True,
            "num_actors envs_per_actor shards op_threads workers role cluster device replicas xla "
            "prefetch_batches",
        ),
        (
            "groups_runs",
            False,
            "seed run_dir log_seconds checkpoint_seconds stall_seconds port listen address task",
        ),
        (
            "sent_to_actors",
            False,
            "role address task cluster run_dir stall_seconds device replicas op_threads xla mixed_precision",
        ),
        ("set_by_sweep", True, "run_dir port role address task cluster weights_bandwidth"),
        (
            "adjustable",
            True,
            "total_frames log_seconds checkpoint_seconds stall_seconds op_threads shards device replicas",
        ),
    ],
)
def test_released_flags_keep_their_scope(field, value, flags):
    """Flags added since are left out, so that adding one need not touch this list."""
    released = json.loads(Path("tests/data/format_1/interface.json").read_text())["flags"]
    names = {name for shared in released.values() for name in shared}
    scope_of = scopes(*DEFAULTS.values(), PbtSettings())
    assert {name for name in names & scope_of.keys() if getattr(scope_of[name], field) == value} == {
        *flags.split()
    }
