"""The handshake: a learner describes its run, and a remote actor checks that it fits."""

from typing import Any

from rl_core.environments.specs import describe_spaces
from rl_core.errors import InputError
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.settings.fields import format_value, options, override, scopes
from rl_core.settings.training import TrainingSettings

PROTOCOL = 1

_MUST_MATCH = ("environment", "model")
"""The groups whose fixed settings an actor must share. They can name code to import."""
_FOLLOWED = {"halve_frames": False}
"""Those that it takes from the learner all the same, with their values in a release that lacks them."""


def make_handshake(algorithm: str, settings: TrainingSettings, network: PolicyNetwork) -> dict[str, Any]:
    """Returns the learner's description of its run, for remote actors to check."""
    return {
        "protocol": PROTOCOL,
        "algorithm": algorithm,
        "settings": {each.name: each.value for each in options(settings) if each.scope.sent_to_actors},
        "shapes": _shapes(network),
    }


def accept_handshake(handshake: dict[str, Any], algorithm: str, own: TrainingSettings) -> TrainingSettings:
    """Returns the settings to act with: mostly the learner's, but never its choice of code to import."""
    if handshake.get("protocol") != PROTOCOL:
        raise InputError("The learner runs another release. Install the same one on every machine.")
    if handshake["algorithm"] != algorithm:
        raise InputError(f"The learner runs {handshake['algorithm']}, not {algorithm}. Use its launcher.")
    kept = {name for name, scope in scopes(own).items() if not scope.sent_to_actors}
    sent = _FOLLOWED | handshake["settings"]
    own = override(own, **{name: sent[name] for name in _FOLLOWED})
    learners = override(own, **{name: value for name, value in sent.items() if name not in kept})
    differences = [
        f"--{mine.name}={format_value(mine.value)} (the learner has {format_value(theirs.value)})"
        for mine, theirs in zip(options(own), options(learners), strict=True)
        if mine.group in _MUST_MATCH and mine.scope.fixed and mine.value != theirs.value
    ]
    if differences:
        raise InputError(f"This actor has {', '.join(differences)}. Give it the learner's flagfile.")
    acting, index = learners.acting, own.placement.task
    if acting.synchronous and index >= acting.layout.actors:
        raise InputError(
            f"--task={index} has no place in the learner's batch, which has "
            f"--num_actors={acting.num_actors}. Number the actors from 0, or raise that flag on the learner."
        )
    return learners


def require_same_shapes(handshake: dict[str, Any], network: PolicyNetwork) -> None:
    """Refuses other spaces or weight shapes: the same flags can name other code on another machine."""
    for name, own in _shapes(network).items():
        if own != handshake["shapes"][name]:
            raise InputError(
                f"This actor's {name} is {own}, but the learner's is {handshake['shapes'][name]}. Install "
                "the same environment and network code on both machines."
            )


def _shapes(network: PolicyNetwork) -> dict[str, Any]:
    weights = [variable.shape.as_list() for variable in network.variables]
    return describe_spaces(network.spec) | {"list of weight shapes": weights}
