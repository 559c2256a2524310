"""Writes a policy as a SavedModel that needs TensorFlow alone."""

import contextlib
import inspect
import keyword
from collections.abc import Iterator, Sequence
from pathlib import Path

import tensorflow as tf

from rl_core.environments.action_specs import LeafActions, parts_of
from rl_core.environments.specs import BoxActions
from rl_core.errors import InputError
from rl_core.evaluation.description import FILE_NAME, Description, write_description
from rl_core.evaluation.names import action_suffixes, observation_names
from rl_core.networks.actions import environment_moments, environment_spec, from_environment, to_environment
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.ops.distributions import Gaussian, distribution_for, join_actions
from rl_core.storage.folder import EXPORT, EXPORT_FILES, set_export_due
from rl_core.system.files import atomic_folder
from rl_core.trajectory import FIRST, MID, Step


def require_replaceable(path: Path, owned: Sequence[str] = EXPORT_FILES) -> None:
    """Refuses a path where a new export would take the place of a link, or of anything but an export."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file, and the export needs a folder of that name. Move the file.")
    for entry in [entry for pattern in ("assets", "variables", *owned) for entry in path.glob(pattern)]:
        if entry.is_symlink() or (entry.is_file() and not (path / FILE_NAME).exists()):
            kind = "is a link" if entry.is_symlink() else "is not of an export of ours"
            raise InputError(f"{entry} {kind}, and the export would replace it. Move it elsewhere.")


def export_run(network: PolicyNetwork, description: Description, run_folder: Path) -> None:
    """Writes the export that ends a run or a population."""
    export_policy(network, description, run_folder / EXPORT)
    set_export_due(run_folder, False)


def export_policy(network: PolicyNetwork, description: Description, path: Path) -> None:
    """Writes the network's policy to `path` as a SavedModel, with its description."""
    with export_folder(path, description) as draft:
        save_model(network, draft)


def save_model(network: PolicyNetwork, folder: Path) -> None:
    """Writes the SavedModel's own files into `folder`."""
    # A bare module, so that nothing of Keras or of this package is needed to load it.
    module = tf.Module()
    module.weights = list(network.variables)
    module.serve = serving_function(network)
    tf.saved_model.save(module, str(folder), signatures={"serving_default": module.serve})


@contextlib.contextmanager
def export_folder(
    path: Path, description: Description, owned: Sequence[str] = EXPORT_FILES
) -> Iterator[Path]:
    """Yields a folder to trace and save a model into, which then replaces any export at `path`.

    Files there that match none of the `owned` patterns stay.
    """
    # A seed left from training would make every process that loads the export draw the same actions.
    tf.random.set_seed(None)
    require_replaceable(path, owned)
    with atomic_folder(path, owned) as draft:
        write_description(draft, description)
        yield draft


def serving_function(network: PolicyNetwork) -> tf.types.experimental.GenericFunction:
    """Builds `serving_default`, with inputs and outputs in the environment's units. See docs/evaluation.md.

    It keeps to the ops that TensorFlow Lite has built in: no float64, and no stateless draws.
    """
    seen, actions, state_size = network.spec.observation, network.spec.action, network.body.state_size
    parts = dict(zip(action_suffixes(actions), (part.spec for part in parts_of(actions)), strict=True))
    names = observation_names(seen, actions, bool(state_size))
    signature = [
        tf.TensorSpec([None, *leaf.served.shape], leaf.dtype, name)
        for name, (_, leaf) in zip(names, seen.all_leaves, strict=True)
    ]
    if state_size:
        signature.append(tf.TensorSpec([None], tf.bool, "is_first"))
        for suffix, action in zip(parts, map(environment_spec, parts.values()), strict=True):
            signature.append(tf.TensorSpec([None, *action.shape], action.dtype, f"prev_action{suffix}"))
        signature += [tf.TensorSpec([None], name="reward"), tf.TensorSpec([None, state_size], name="state")]

    def serve(*tensors: tf.Tensor) -> dict[str, tf.Tensor]:
        leaves, others = list(tensors[: len(names)]), tensors[len(names) :]
        observation = leaves if seen.leaves else leaves[0]
        if state_size:
            is_first, *taken, reward, state = others
            action = join_actions(actions, list(map(from_environment, parts.values(), taken)))
            step = Step(tf.where(is_first, FIRST, MID), observation, action, reward, tf.ones_like(reward))
        else:
            batch_size = tf.shape(leaves[0])[0]
            unread = tf.zeros([batch_size])
            step, state = Step(unread, observation, unread, unread, unread), network.initial_state(batch_size)
        output = network.one_step(step, state)
        response = {"value": output.value} | ({"state": output.state} if state_size else {})
        for (suffix, spec), part in zip(parts.items(), parts_of(actions), strict=True):
            parameters = output.policy[:, part.parameters] if suffix else output.policy
            response |= {name + suffix: tensor for name, tensor in _outputs(spec, parameters).items()}
        return response

    # The parameters' names let a caller of `serve` pass inputs by name.
    serve.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter(name + "_" * keyword.iskeyword(name), inspect.Parameter.POSITIONAL_OR_KEYWORD)
            for name in (spec.name for spec in signature)
        ]
    )
    return tf.function(serve, input_signature=signature, autograph=False)


def _outputs(spec: LeafActions, parameters: tf.Tensor) -> dict[str, tf.Tensor]:
    policy = distribution_for(spec, parameters)
    outputs = {
        "action": to_environment(spec, policy.sample(seed=None)),
        "greedy_action": to_environment(spec, policy.mode()),
    }
    if not isinstance(spec, BoxActions):
        return outputs | {"logits": parameters}
    assert isinstance(policy, Gaussian)
    mean, stddev = environment_moments(spec, policy.mean, policy.stddev)
    return outputs | {"mean": mean, "stddev": stddev}
