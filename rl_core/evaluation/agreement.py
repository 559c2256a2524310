"""Checks that a converted model gives the outputs of the function that a SavedModel holds."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import tensorflow as tf
from scipy.special import softmax

from rl_core.environments.action_specs import BoxActions, LeafActions, parts_of
from rl_core.environments.multi_task import task_names
from rl_core.environments.random_play import random_play
from rl_core.evaluation.description import Description
from rl_core.evaluation.export import serving_function
from rl_core.evaluation.formats import LARGEST_TOLERANCE, ConversionError
from rl_core.evaluation.names import action_suffixes, observation_names
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.settings.fields import override
from rl_core.settings.training import EnvironmentSettings

Arrays = dict[str, np.ndarray]

_STEPS = 4
_BATCH_SIZES = (1, 16)


def sample_observations(description: Description) -> np.ndarray:
    """Returns a batch of observations for `policy_difference`, from random play in the policy's environment.

    Noise would not do: it drives a trained network far outside its range, and rounding grows with that.
    """
    settings = override(EnvironmentSettings(), **description["protocol"])
    size = len(task_names(settings.env))
    steps = math.ceil(_STEPS * max(_BATCH_SIZES) / size)
    return np.concatenate([row for chunk in random_play(settings, 0, 1, size, steps) for row in chunk])


def policy_difference(
    network: PolicyNetwork, model: Callable[..., Arrays], observations: np.ndarray
) -> float:
    """Runs `model` on the observations, and returns how far its action distribution is from the network's.

    That is the largest difference in a probability, or in a Gaussian's mean or deviation as a share of half
    the action's range. If another output is wrong, it raises a ConversionError.
    """
    actions, largest = network.spec.action, 0.0
    for inputs, expected in _examples(network, observations):
        found = model(**inputs)
        for name, array in expected.items():
            if name not in found or (found[name].shape, found[name].dtype) != (array.shape, array.dtype):
                raise ConversionError(f"its output {name} is missing, or has another shape or type")
        for suffix, part in zip(action_suffixes(actions), parts_of(actions), strict=True):
            if isinstance(part.spec, BoxActions):
                largest = max(largest, _compare_gaussians(part.spec, suffix, expected, found))
            else:
                largest = max(largest, _compare_choices(part.spec, suffix, expected, found))
        for name in [name for name in ("value", "state") if name in expected]:
            scale = max(1, np.abs(expected[name]).max())
            _require_small(name, (found[name] - expected[name]) / scale)
    return largest


def _examples(network: PolicyNetwork, observations: np.ndarray) -> Iterator[tuple[Arrays, Arrays]]:
    """Yields inputs and the right outputs. A recurrent policy is given back its own state and actions."""
    serve, generator = serving_function(network), np.random.default_rng(0)
    seen, is_recurrent = network.spec.observation, bool(network.body.state_size)
    names = observation_names(seen, network.spec.action, is_recurrent)
    for size in _BATCH_SIZES:
        inputs = {
            s.name: np.zeros((size, *s.shape[1:]), s.dtype.as_numpy_dtype) for s in serve.input_signature
        }
        for step in range(_STEPS):
            leaves = seen.unpack(observations[step::_STEPS][:size])
            inputs = inputs | {name: leaf.copy() for name, leaf in zip(names, leaves, strict=True)}
            if is_recurrent:
                inputs["is_first"] = generator.random(size) < (0.25 if step else 1)
                inputs["reward"] = generator.standard_normal(size, np.float32)
            outputs = {name: x.numpy() for name, x in serve(*map(tf.constant, inputs.values())).items()}
            yield inputs, outputs
            if is_recurrent:
                taken = {f"prev_{name}": x for name, x in outputs.items() if name.startswith("action")}
                inputs = inputs | taken | {"state": outputs["state"]}


def _compare_choices(spec: LeafActions, suffix: str, expected: Arrays, found: Arrays) -> float:
    """Checks the outputs for discrete actions, and returns the largest difference in a probability."""

    def probabilities(outputs: Arrays) -> list[np.ndarray]:
        entries = np.split(outputs[f"logits{suffix}"].astype(np.float64), np.cumsum(spec.counts)[:-1], -1)
        return [softmax(logits, -1) for logits in entries]

    right, converted = probabilities(expected), probabilities(found)
    difference = _require_small(f"logits{suffix}", np.hstack(converted) - np.hstack(right))
    # Rounding may break a tie either way, so a greedy action need only be as likely as the best.
    first_actions = spec.to_environment(np.zeros((1, *spec.shape), spec.dtype))
    for name, share_of_best in [(f"greedy_action{suffix}", 0.99), (f"action{suffix}", 0)]:
        indices = (found[name] - first_actions).reshape(len(found[name]), -1).T
        for entry, chosen in zip(right, indices, strict=True):
            taken = (entry * (chosen[:, None] == np.arange(entry.shape[1]))).sum(-1)
            if not (taken > share_of_best * entry.max(-1)).all():
                raise ConversionError(f"its output {name} holds an action that the policy would not take")
    return difference


def _compare_gaussians(spec: BoxActions, suffix: str, expected: Arrays, found: Arrays) -> float:
    """Checks the outputs for continuous actions, and returns the largest difference in a moment."""

    def difference(name: str) -> np.ndarray:
        right, converted = (x[name].astype(np.float64).reshape(-1, spec.size) for x in (expected, found))
        # float32 cannot hold a value to 1e-5 of a range that is far smaller than the value.
        scale = np.maximum(spec.half_range, np.abs(right).max(0))
        return (converted - right) / np.where(scale > 0, scale, 1)

    largest = max(_require_small(name + suffix, difference(name + suffix)) for name in ("mean", "stddev"))
    if not spec.is_integer:  # A mean near a half may round either way.
        _require_small(f"greedy_action{suffix}", difference(f"greedy_action{suffix}"))
    for name in (f"action{suffix}", f"greedy_action{suffix}"):
        flat = found[name].reshape(-1, spec.size)
        if not ((spec.low <= flat) & (flat <= spec.high)).all():
            raise ConversionError(f"its output {name} leaves the action's bounds")
    return largest


def _require_small(name: str, differences: np.ndarray) -> float:
    """Returns the largest of an output's differences, unless it is more than rounding explains."""
    largest = float(np.abs(differences).max())
    if not largest <= LARGEST_TOLERANCE:  # NaN fails too.
        raise ConversionError(f"its output {name} differs from the SavedModel's, by {largest:.1e}")
    return largest
