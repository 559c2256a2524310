"""Checks what an environment returns, and converts it to arrays. Every entry point does so through here."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rl_core.environments import nests
from rl_core.environments.observation_specs import Leaf, ObservationSpec
from rl_core.errors import InputError, RunError

_OLD_API = (
    "It seems to follow the old Gym's API. `reset(seed=...)` must return (observation, info), and `step` "
    "(observation, reward, terminated, truncated, info). Change it, or wrap it in "
    "shimmy.GymV21CompatibilityV0."
)
# Words of an error that Python or Gymnasium raises, and what they mean here.
_REMEDIES = {
    "expected 5, got 4": _OLD_API,
    "unexpected keyword argument 'seed'": _OLD_API,
    "only works in main thread": (
        "Actors are threads, so give the environments a process of their own with --env_processes=1."
    ),
    "flatten_space": (
        "FlattenObservation cannot take text, such as MiniGrid's mission. Leave the wrapper out: Dict "
        "observations work as they are."
    ),
}


@contextlib.contextmanager
def blaming_environment(name: str) -> Iterator[None]:
    """Turns an error in the block into a RunError that names the environment, and any known remedy."""
    try:
        yield
    except (InputError, RunError):
        raise
    except (Exception, SystemExit) as error:
        innermost = error.__traceback__
        functions = []
        while innermost:
            functions.append(innermost.tb_frame.f_code.co_name)
            innermost = innermost.tb_next
        signs = " ".join([str(error), *functions])
        remedy = "".join({f" {remedy}" for sign, remedy in _REMEDIES.items() if sign in signs})
        raise RunError(
            f"{name} failed with {type(error).__name__}: {error}{remedy and '.'}{remedy}"
        ) from error


def first_row(name: str, result: Any) -> tuple[Any, ...]:
    """Returns the result of `reset` in the form of a result of `step`."""
    if not (isinstance(result, tuple | list) and len(result) == 2 and not np.isscalar(result[1])):
        raise RunError(f"{name} returned no (observation, info) from reset. {_OLD_API}")
    return result[0], 0.0, False, False, result[1]


def as_scalars(name: str, values: Sequence[Any], dtype: type, role: str) -> np.ndarray:
    """Returns one number for each environment."""
    with contextlib.suppress(ValueError):
        return np.array(values, dtype).reshape(len(values))
    # Arrays of one element may be mixed with plain numbers, as after a reset.
    if any(np.size(value) != 1 for value in values):
        raise RunError(f"{name} returned a {role} that is not one number.")
    return np.array([np.ravel(value)[0] for value in values], dtype)


def as_rewards(name: str, values: Sequence[Any]) -> np.ndarray:
    rewards = as_scalars(name, values, np.float64, "reward")
    if not np.abs(rewards).max() <= np.finfo(np.float32).max:
        raise RunError(f"{name} returned a reward that is NaN or infinite.")
    return rewards


def as_observations(name: str, spec: ObservationSpec, observations: Sequence[Any]) -> np.ndarray:
    """Returns a batch of `spec`, given each environment's observation."""
    return spec.pack([as_leaves(name, leaf, observations) for leaf in spec.all_leaves])


def as_leaves(name: str, leaf: Leaf, observations: Sequence[Any]) -> np.ndarray:
    """Returns a batch of one leaf. Any type is taken whose values fit the space's type without loss."""
    path, spec = leaf

    def refusal(fault: str) -> RunError:
        return RunError(f"{name} returned an {nests.name_of('observation', path)} {fault}.")

    try:
        values = [nests.pick(observation, path) for observation in observations] if path else observations
    except (LookupError, TypeError):
        raise RunError(
            f"{name} returned no {nests.name_of('observation', path)}, which its space has."
        ) from None
    for shape in {np.shape(value) for value in values} - {spec.shape}:
        raise refusal(f"of shape {shape}, but its space has {spec.shape}")
    batch = np.array(values, np.float32 if spec.dtype.kind == "f" else None)
    if batch.dtype.kind == "f" and not np.isfinite(batch).all():
        raise refusal("that is NaN or infinite")
    if (allowed := spec.categories) and not allowed.start <= batch.min() <= batch.max() < allowed.stop:
        raise refusal(f"outside {allowed[0]} to {allowed[-1]}")
    if each := spec.each_categories:
        offsets = batch.reshape(len(batch), -1) - [values.start for values in each]
        if offsets.min() < 0 or (offsets >= [len(values) for values in each]).any():
            raise refusal("outside its MultiDiscrete space")
    if batch.dtype == spec.dtype:
        return batch
    if not np.array_equal(converted := batch.astype(spec.dtype), batch):
        raise refusal(
            f"of {batch.dtype} whose values do not fit its space's {spec.dtype}. Declare the space with the "
            "type that it returns"
        )
    return converted
