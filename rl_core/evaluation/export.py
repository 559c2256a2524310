"""Writes a policy as a SavedModel that needs TensorFlow alone."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf

from rl_core.environments.specs import BoxActions
from rl_core.errors import InputError
from rl_core.evaluation.description import FILE_NAME, Description, write_description
from rl_core.networks.actions import environment_moments, environment_spec, from_environment, to_environment
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.ops.distributions import Categorical, distribution_for
from rl_core.storage.folder import EXPORT, EXPORT_FILES, set_export_due
from rl_core.system.files import atomic_folder
from rl_core.trajectory import FIRST, MID, Step


def require_replaceable(path: Path) -> None:
    """Refuses a path where a new export would take the place of a link, or of anything but an export."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file, and the export needs a folder of that name. Move the file.")
    for entry in [
        entry for pattern in ("assets", "variables", *EXPORT_FILES) for entry in path.glob(pattern)
    ]:
        if entry.is_symlink() or (entry.is_file() and not (path / FILE_NAME).exists()):
            kind = "is a link" if entry.is_symlink() else "is not of an export of ours"
            raise InputError(f"{entry} {kind}, and the export would replace it. Move it elsewhere.")


def export_run(network: PolicyNetwork, description: Description, run_folder: Path) -> None:
    """Writes the export that ends a run or a population."""
    export_policy(network, description, run_folder / EXPORT)
    set_export_due(run_folder, False)


def export_policy(network: PolicyNetwork, description: Description, path: Path) -> None:
    """Writes the network's policy to `path` as a SavedModel, with its description."""
    # A bare module, so that nothing of Keras or of this package is needed to load it.
    module = tf.Module()
    module.weights = list(network.variables)
    module.serve = serving_function(network)
    with export_folder(path, description) as draft:
        tf.saved_model.save(module, str(draft), signatures={"serving_default": module.serve})


@contextlib.contextmanager
def export_folder(path: Path, description: Description) -> Iterator[Path]:
    """Yields a folder to trace and save a model into, which then replaces any export at `path`.

    Files there that are not part of an export stay.
    """
    # A seed left from training would make every process that loads the export draw the same actions.
    tf.random.set_seed(None)
    require_replaceable(path)
    with atomic_folder(path, EXPORT_FILES) as draft:
        write_description(draft, description)
        yield draft


def serving_function(network: PolicyNetwork) -> tf.types.experimental.GenericFunction:
    """Builds `serving_default`, with inputs and outputs in the environment's units. See docs/evaluation.md.

    It keeps to the ops that TensorFlow Lite has built in: no float64, and no stateless draws.
    """
    actions, state_size = network.spec.action, network.body.state_size

    def respond(step: Step, state: tf.Tensor) -> dict[str, tf.Tensor]:
        output = network.one_step(step, state)
        policy = distribution_for(actions, output.policy)
        response = {
            "action": to_environment(actions, policy.sample(seed=None)),
            "greedy_action": to_environment(actions, policy.mode()),
            "value": output.value,
        }
        if isinstance(policy, Categorical):
            response["logits"] = policy.logits
        else:
            assert isinstance(actions, BoxActions)
            response["mean"], response["stddev"] = environment_moments(actions, policy.mean, policy.stddev)
        return response | ({"state": output.state} if state_size else {})

    def feed_forward(observation: tf.Tensor) -> dict[str, tf.Tensor]:
        batch_size = tf.shape(observation)[0]
        unread = tf.zeros([batch_size])
        return respond(Step(unread, observation, unread, unread, unread), network.initial_state(batch_size))

    def recurrent(
        observation: tf.Tensor,
        is_first: tf.Tensor,
        prev_action: tf.Tensor,
        reward: tf.Tensor,
        state: tf.Tensor,
    ) -> dict[str, tf.Tensor]:
        action = from_environment(actions, prev_action)
        return respond(
            Step(tf.where(is_first, FIRST, MID), observation, action, reward, tf.ones_like(reward)), state
        )

    signature = [tf.TensorSpec.from_spec(network.step_signature(None).observation, "observation")]
    if state_size:
        action = environment_spec(actions)
        signature += [
            tf.TensorSpec([None], tf.bool, "is_first"),
            tf.TensorSpec([None, *action.shape], action.dtype, "prev_action"),
            tf.TensorSpec([None], tf.float32, "reward"),
            tf.TensorSpec([None, state_size], tf.float32, "state"),
        ]
    return tf.function(recurrent if state_size else feed_forward, input_signature=signature, autograph=False)
