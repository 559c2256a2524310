"""Builds a learner with a recording's settings and weights."""

import re

import numpy as np

from rl_core.environments.specs import DiscreteActions, EnvironmentSpec, ObservationSpec
from rl_core.settings.fields import override
from rl_core.stack import as_tf_variable


def make_learner(algorithm, defaults, recording, observation, action):
    settings = override(defaults, **recording["settings"])
    network = algorithm.make_network(EnvironmentSpec("recorded", observation, action), settings)
    return algorithm.make_learner(network, settings)


def vector_observations(batch):
    return ObservationSpec(np.shape(batch["observations"])[2:], np.dtype(np.float32))


def discrete_actions(batch):
    return DiscreteActions(np.shape(batch["behaviour_logits"])[-1])


class Weights:
    """Our variables under a recording's names, set to its values."""

    def __init__(self, parts, values):
        """`parts` maps a name to our layer for the recorded layers NAME, NAME0, NAME1, … and NAME_out."""
        self._variables = {}
        for part, layer in parts.items():
            names = [f"{name}/{kind}" for name in _layers_of(part, values) for kind in ("kernel", "bias")]
            ours = [as_tf_variable(weight) for weight in layer.trainable_variables]
            assert len(names) == len(ours), f"Our {part} has {len(ours)} weights. The recording has {names}."
            self._variables.update(zip(names, ours, strict=True))
        unplaced = sorted(values.keys() - self._variables.keys())
        assert not unplaced, f"Our network has no place for {unplaced}."
        for name, variable in self._variables.items():
            variable.assign(np.float32(values[name]))

    def values(self):
        return {name: variable.numpy() for name, variable in self._variables.items()}

    def named(self, arrays, model):
        """Names `arrays`, which has one array for each trainable variable of `model`."""
        names = {variable.ref(): name for name, variable in self._variables.items()}
        pairs = zip(model.trainable_variables, arrays, strict=True)
        return {names[as_tf_variable(variable).ref()]: array for variable, array in pairs}


def _layers_of(part, values):
    """Lists the recorded layers of a part, from its input to its output."""
    matches = filter(None, (re.fullmatch(rf"({part}(\d*)(_out)?)/kernel", name) for name in values))
    return [match[1] for match in sorted(matches, key=lambda match: (bool(match[3]), int(match[2] or 0)))]
