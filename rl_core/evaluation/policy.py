"""A trained policy to act with, whether it comes from a network or from an export."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from rl_core.errors import InputError
from rl_core.evaluation.description import Description, read_description
from rl_core.evaluation.export import serving_function
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.system.files import glob_safe_path, local_path
from rl_core.trajectory import Array


class Policy:
    """Takes observations and gives actions in the environment's own units.

        policy.reset()                           # before each episode
        action = policy.act(observation, reward)

    Attributes:
        description: what an export's preprocessing.json holds.
        source: the checkpoint or the export that it was loaded from.
        network: the Keras model, which a policy from an export lacks.
    """

    def __init__(self, model: Any, description: Description, source: Path) -> None:
        """Wraps `model`, which is a network or a loaded SavedModel."""
        self.description, self.source = description, source
        self.network = model if isinstance(model, PolicyNetwork) else None
        self._model = model  # The function holds its variables only weakly.
        self._serve = (
            serving_function(model).get_concrete_function()
            if self.network is not None
            else model.signatures["serving_default"]
        )
        positional, by_name = self._serve.structured_input_signature
        self._inputs = {spec.name: spec for spec in (*positional, *by_name.values())}
        self.reset()

    def reset(self) -> None:
        """Starts an episode, which only a recurrent policy needs to be told."""
        self._memory: dict[str, Array] = {"is_first": [True]}

    def act(self, observation: Array, reward: float = 0.0, greedy: bool = False) -> Any:
        """Returns the action for one observation.

        A recurrent policy also reads the reward that came with it.
        """
        outputs = self.respond([observation], reward=[reward], **self._memory)
        actions = outputs["greedy_action" if greedy else "action"]
        self._memory = {"prev_action": actions, "state": outputs.get("state")}
        return actions[0]

    def respond(self, observation: Array, **recurrent: Array) -> dict[str, np.ndarray]:
        """Returns the export's outputs for a batch. Missing or None recurrent inputs are zeros."""
        given, size = {"observation": observation, **recurrent}, len(observation)
        inputs = {}
        for name, spec in self._inputs.items():
            shape, value = (size, *spec.shape[1:]), given.get(name)
            array = np.asarray(np.zeros(shape) if value is None else value, spec.dtype.as_numpy_dtype)
            if array.shape != shape:
                raise InputError(f"Each {name} must have shape {shape[1:]}, but has {array.shape[1:]}.")
            inputs[name] = tf.constant(array)
        return {name: output.numpy() for name, output in self._serve(**inputs).items()}


def load_export(path: str | os.PathLike[str]) -> Policy:
    """Loads the policy in a folder that training or `launchers.export` wrote."""
    folder = local_path(os.fspath(path), "export_dir")
    description = read_description(folder)
    if (folder / "policy_specs.pbtxt").exists():
        raise InputError(
            f"{folder} is an export for TF-Agents. Load it with SavedModelPyTFEagerPolicy, or export the "
            "policy again without --format."
        )
    try:
        with glob_safe_path(folder) as plain_path:
            return Policy(tf.saved_model.load(plain_path), description, folder)
    # TensorFlow reports a damaged file with anything from IndexError to DataLossError.
    except Exception as error:
        raise InputError(
            f"{folder} cannot be loaded ({type(error).__name__}: {str(error)[:300]}). Export it again."
        ) from error
