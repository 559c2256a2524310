"""Writes a policy with TF-Agents' `PolicySaver`."""

import contextlib
import logging
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from tf_agents.policies import PolicySaver

from rl_core.adapters.policy import NetworkPolicy
from rl_core.errors import InputError
from rl_core.evaluation.description import Description
from rl_core.evaluation.export import export_folder
from rl_core.networks.policy_network import PolicyNetwork


def export_for_tf_agents(
    network: PolicyNetwork, description: Description, path: Path, greedy: bool = False
) -> None:
    """Saves the network's policy with `PolicySaver`.

    `SavedModelPyTFEagerPolicy(path, load_specs_from_pbtxt=True)` loads it.
    """
    for key in [str(key) for leaf in network.spec.observation.leaves for key in leaf.path]:
        if not re.fullmatch(r"[\w.-]+", key, re.ASCII):
            raise InputError(
                f"TF-Agents names inputs by their keys, and {key!r} is no valid name. Leave out --format: "
                "the plain export takes any key."
            )
    with export_folder(path, description) as draft, _without_warnings():
        PolicySaver(NetworkPolicy(network, greedy)).save(str(draft))


@contextlib.contextmanager
def _without_warnings() -> Iterator[None]:
    """Silences PolicySaver, which warns at length about its own argument names on every save."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            yield
    finally:
        logging.disable(before)
