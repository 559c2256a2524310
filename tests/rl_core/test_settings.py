import pytest

from impala_tf.settings import ImpalaSettings
from launchers.algorithms import DEFAULTS
from rl_core.environments.factory import describe_environment
from rl_core.errors import InputError
from rl_core.settings.fields import options, override
from rl_core.settings.resolve import resolve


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


@pytest.mark.parametrize(
    ("cpus", "values", "layout"),
    [
        (1, {}, (1, 32, 32)),
        (2, {}, (2, 16, 32)),
        (64, {}, (16, 8, 32)),
        (3, {"synchronous": True}, (2, 16, 32)),
        (64, {"synchronous": True}, (4, 8, 32)),
        (2, {"synchronous": True, "num_actors": 2, "envs_per_actor": 4}, (2, 4, 32)),
        (2, {"synchronous": True, "num_actors": 2, "envs_per_actor": 8, "batch_size": 8}, (2, 8, 16)),
    ],
)
def test_actors_follow_the_cpus_and_a_synchronous_batch_fits_them(cpus, values, layout):
    settings = override(ImpalaSettings(), env="CartPole-v1", **values)
    acting = resolve(settings, describe_environment(settings.environment), cpus).acting
    assert (acting.num_actors, acting.envs_per_actor, acting.batch_size) == layout
