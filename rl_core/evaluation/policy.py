"""A trained policy to act with, whether it comes from a network or from an export."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from rl_core.environments import nests
from rl_core.environments.masks import flat_mask, with_mask
from rl_core.environments.observation_specs import MASK_KEY
from rl_core.errors import InputError, suggestion
from rl_core.evaluation.description import Description, read_description
from rl_core.evaluation.export import serving_function
from rl_core.evaluation.formats import require_saved_model
from rl_core.evaluation.inputs import checked_input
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
        if self.network is not None:
            function = serving_function(model)
            self._serve = function.get_concrete_function()
            self._inputs = {spec.name: spec for spec in function.input_signature}
        else:
            self._serve = model.signatures["serving_default"]
            self._inputs = self._serve.structured_input_signature[1]
        # The first release's exports have one of each, and do not list them.
        self._leaves = description.get("observation_inputs", {"observation": []})
        self._parts = description.get("action_outputs", {"action": {"path": [], "dtype": None}})
        seen = description["observation"]
        by_path = {tuple(leaf["path"]): leaf for leaf in seen.get("leaves", [seen | {"path": []}])}
        self._spaces = {name: by_path.get(tuple(path), {}) for name, path in self._leaves.items()}
        self._recurrent_names = {"is_first", "reward", "state", *(f"prev_{name}" for name in self._parts)}
        self.reset()

    def reset(self) -> None:
        """Starts an episode, which only a recurrent policy needs to be told."""
        self._memory: dict[str, Array] = {"is_first": [True]}

    def act(
        self, observation: Array, reward: float = 0.0, greedy: bool = False, action_mask: Array = None
    ) -> Any:
        """Returns the action for one observation, in the form and type of the environment's action space.

        A recurrent policy also reads the reward that came with it. A policy that was trained with
        `--action_masks` needs the `action_mask`, unless the observation holds it.
        """
        paths = [part["path"] for part in self._parts.values()]
        if action_mask is not None:
            if [MASK_KEY] not in self._leaves.values():
                raise InputError("This policy takes no action_mask. Train it with action_masks=True.")
            observation = with_mask(observation, flat_mask(action_mask, self._discrete_paths()))
        leaves = {name: [leaf] for name, leaf in self._leaves_of(observation).items()}
        outputs = self._respond(leaves, {"reward": [reward], **self._memory})
        taken = {name: outputs[f"greedy_{name}" if greedy else name] for name in self._parts}
        self._memory = {f"prev_{name}": actions for name, actions in taken.items()} | {
            "state": outputs.get("state")
        }
        return nests.build(
            paths, [np.asarray(taken[name], part["dtype"])[0] for name, part in self._parts.items()]
        )

    def respond(self, observation: Array, **recurrent: Array) -> dict[str, np.ndarray]:
        """Returns the export's outputs for a batch. Missing or None recurrent inputs are zeros.

        A Dict or Tuple observation is given as such, with a batch in each leaf.
        """
        return self._respond(self._leaves_of(observation), recurrent)

    def _discrete_paths(self) -> list[Any]:
        return [leaf["path"] for leaf in self.description["action"].get("leaves", []) if "low" not in leaf]

    def _leaves_of(self, observation: Array) -> dict[str, Array]:
        leaves = {}
        for name, path in self._leaves.items():
            try:
                leaves[name] = nests.pick(observation, path)
            except (LookupError, TypeError):
                has_mask = self.description["protocol"].get("action_masks")
                raise InputError(
                    f"The policy needs {nests.name_of('observation', path)}, which it was not given."
                    + " It was trained with masks, so pass action_mask to act." * bool(has_mask)
                ) from None
        return leaves

    def _respond(self, leaves: dict[str, Array], recurrent: dict[str, Array]) -> dict[str, np.ndarray]:
        for name in recurrent.keys() - self._recurrent_names:
            known = sorted(self._recurrent_names)
            raise InputError(
                f"A policy has no input {name}, only {', '.join(known)}.{suggestion(name, known)}"
            )
        given, size = recurrent | leaves, len(next(iter(leaves.values())))
        inputs = {}
        for name, spec in self._inputs.items():
            shape, dtype = (size, *spec.shape[1:]), np.dtype(spec.dtype.as_numpy_dtype)
            value = np.zeros(shape, dtype) if name not in leaves and given.get(name) is None else given[name]
            inputs[name] = tf.constant(checked_input(name, value, shape, dtype, self._spaces.get(name, {})))
        outputs = self._serve(*inputs.values()) if self.network is not None else self._serve(**inputs)
        return {name: output.numpy() for name, output in outputs.items()}


def load_export(path: str | os.PathLike[str]) -> Policy:
    """Loads the policy in a folder that training or `launchers.export` wrote."""
    folder = local_path(os.fspath(path), "export_dir")
    description = read_description(folder)
    require_saved_model(folder, description)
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
