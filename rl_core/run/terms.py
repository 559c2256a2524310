"""What a learner tells actors of its run, and how an actor checks that it fits."""

from typing import Any

from rl_core.errors import InputError
from rl_core.evaluation.description import describe_spaces
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.settings.fields import flat_values, format_value, options, override
from rl_core.settings.training import TrainingSettings

PROTOCOL = 1

_MUST_MATCH = ("environment", "model")
_OWN = (
    *("role", "address", "task", "cluster", "run_dir", "stall_seconds"),
    *("device", "replicas", "op_threads", "xla", "mixed_precision"),
)


def write_terms(algorithm: str, settings: TrainingSettings, network: PolicyNetwork) -> dict[str, Any]:
    return {
        "protocol": PROTOCOL,
        "algorithm": algorithm,
        "settings": flat_values(settings),
        "shapes": _shapes(network),
    }


def accept_terms(terms: dict[str, Any], algorithm: str, own: TrainingSettings) -> TrainingSettings:
    """The settings to act with. Those that can name code to import must match, and are never taken over."""
    if terms.get("protocol") != PROTOCOL:
        raise InputError("The learner runs another release. Install the same one on every machine.")
    if terms["algorithm"] != algorithm:
        raise InputError(f"The learner runs {terms['algorithm']}, not {algorithm}. Use its launcher.")
    learners = override(own, **{name: v for name, v in terms["settings"].items() if name not in _OWN})
    differences = [
        f"--{mine.name}={format_value(mine.value)} (the learner has {format_value(theirs.value)})"
        for mine, theirs in zip(options(own), options(learners), strict=True)
        if mine.group in _MUST_MATCH and mine.fixed and mine.value != theirs.value
    ]
    if differences:
        raise InputError(f"This actor has {', '.join(differences)}. Give it the learner's flagfile.")
    acting, task = learners.acting, own.placement.task
    if acting.synchronous and task >= (acting.num_actors or 0):
        raise InputError(
            f"--task={task} has no place in the learner's batch, which has --num_actors={acting.num_actors}. "
            "Number the actors from 0, or raise that flag on the learner."
        )
    return learners


def require_same_shapes(terms: dict[str, Any], network: PolicyNetwork) -> None:
    """The same flags can name other code on another machine."""
    for name, own in _shapes(network).items():
        if own != terms["shapes"][name]:
            raise InputError(
                f"This actor's {name} is {own}, but the learner's is {terms['shapes'][name]}. Install the "
                "same environment and network code on both machines."
            )


def _shapes(network: PolicyNetwork) -> dict[str, Any]:
    weights = [variable.shape.as_list() for variable in network.variables]
    return describe_spaces(network.spec) | {"list of weight shapes": weights}
