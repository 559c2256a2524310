"""Starts a new run from a stored run's network and normalisers."""

from typing import Any

import keras

from rl_core.algorithm import Learner
from rl_core.environments.specs import describe_spaces
from rl_core.errors import InputError
from rl_core.evaluation.description import trained_spaces
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.settings.fields import flat_values, format_value
from rl_core.settings.training import TrainingSettings
from rl_core.storage.checkpoints import Checkpoints
from rl_core.storage.resuming import BODY_SETTINGS, inherited_values
from rl_core.storage.sources import find_parent


class Inheritance:
    """Copies the parts of the run in `--init_from` that fit a new one, and tells which they were."""

    def __init__(self, settings: TrainingSettings) -> None:
        assert settings.steering.init_from
        self._parent = parent = find_parent(settings.steering.init_from)
        checkpoints = Checkpoints(parent.folder, print)
        self._path, self._progress = checkpoints.restore(
            [parent.checkpoint] if parent.checkpoint else checkpoints.newest_first()
        )
        self._own, self._stored = flat_values(settings), inherited_values(settings.steering.init_from)
        self._taken: list[str] = []
        self._left: list[str] = []

    def fill_network(self, network: PolicyNetwork) -> None:
        """Copies the torso, which must fit, and then the core and the heads if they do."""
        body, own, stored = network.body, self._own, self._stored
        spaces, trained = (
            describe_spaces(network.spec),
            trained_spaces(self._parent.folder, self._parent.record),
        )
        self._require_same_torso(spaces["observation"], trained.get("observation"))
        last_tower = int(stored["separate_critic"])

        def read_towers(name: str) -> bool:
            towers = enumerate(getattr(body, name))
            return all(self._read(x, "network", "body", name, str(min(i, last_tower))) for i, x in towers)

        if not (self._read(body.encoder, "network", "body", "encoder") and read_towers("torsos")):
            raise self._refusal("its weights have other shapes. Use the same torso and observations")
        self._taken += ["the torso", *["the observation statistics"] * (body.encoder.moments is not None)]

        has_same_actions = trained.get("action", spaces["action"]) == spaces["action"]
        reason = "the networks differ" if has_same_actions else "the actions differ"
        has_core = not body.cores or (has_same_actions and read_towers("cores"))
        if body.cores:
            self._note("the recurrent core", has_core, reason)
        heads = {
            n: x for n, x in vars(network).items() if isinstance(x, keras.layers.Layer) and x is not body
        }
        # A family's heads read features that its own layer has changed.
        has_same_body = own.get("arms", 1) == self._parent.record.values.get("arms", 1) and all(
            own[name] == stored[name] for name in BODY_SETTINGS if own["recurrent"] or name != "core_size"
        )
        self._note(
            "the heads",
            has_same_actions and has_core and has_same_body and self._read(heads, "network"),
            reason,
        )

    def fill_learner(self, learner: Learner) -> None:
        if learner.reward_normaliser:
            is_taken = self._read(
                learner.reward_normaliser.moments, "learner", "reward_normaliser", "moments"
            )
            self._note("the reward statistics", is_taken, "it has none")

    def describe(self) -> str:
        left = f" It leaves {' and '.join(self._left)}." if self._left else ""
        return (
            f"From {self._path} ({self._progress.frames:,} frames) it takes {', '.join(self._taken)}.{left}"
        )

    def _require_same_torso(self, observation: dict[str, Any], trained: dict[str, Any] | None) -> None:
        if trained and trained != observation:
            raise self._refusal(
                f"it observes {trained}, and this run {observation}. Use the same observations"
            )
        own, stored = self._own, self._stored
        names = ["network", "observation_layout", "observation_scale"]
        names += ["mlp_sizes", "mlp_activation"] * (own["network"] == "mlp" or "leaves" in observation)
        # Statistics that stay as they began serve a run that updates them, and the reverse.
        names += ["normalise_observations"] * (
            "off" in (own["normalise_observations"], stored["normalise_observations"])
        )
        if flags := [f"--{name}={format_value(stored[name])}" for name in names if own[name] != stored[name]]:
            raise self._refusal(f"the torsos differ. Pass {' '.join(flags)}")

    def _read(self, part: Any, root: str, *path: str) -> bool:
        """Reads `part` from that place in the checkpoint, whole or not at all. Returns whether it did."""
        variables = [v for x in (part.values() if isinstance(part, dict) else [part]) for v in x.variables]
        before = [variable.numpy() for variable in variables]
        for name in reversed(path):
            part = {name: part}
        try:
            if variables:
                Checkpoints(self._parent.folder, print, **{root: part}).read_variables(self._path)
        except (AssertionError, ValueError):
            for variable, value in zip(variables, before, strict=True):
                variable.assign(value)
            return False
        return True

    def _note(self, part: str, is_taken: bool, reason: str) -> None:
        self._taken += [part] * is_taken
        self._left += [f"{part}, since {reason}"] * (not is_taken)

    def _refusal(self, reason: str) -> InputError:
        return InputError(
            f"This run cannot start from {self._parent.folder}: {reason}, or leave out --init_from."
        )
