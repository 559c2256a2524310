"""Finds and builds the bonus that `--bonus` names."""

import inspect
from typing import Any

from rl_core.bonuses.base import Bonus
from rl_core.bonuses.built_in import BuiltIn
from rl_core.bonuses.counts import Counts
from rl_core.bonuses.coverage import Coverage
from rl_core.bonuses.disagreement import Disagreement
from rl_core.bonuses.distillation import Rnd
from rl_core.bonuses.dynamics import Dynamics
from rl_core.bonuses.e3b import E3b
from rl_core.bonuses.icm import Icm
from rl_core.bonuses.ngu import Ngu
from rl_core.bonuses.noveld import NovelD
from rl_core.bonuses.pseudo_counts import PseudoCounts
from rl_core.bonuses.simhash import SimHash
from rl_core.environments.layout import interpreted
from rl_core.environments.spaces import action_space, observation_space
from rl_core.environments.specs import EnvironmentSpec
from rl_core.errors import InputError
from rl_core.settings.bonus import BonusChoice, ExploringSettings
from rl_core.system.plugins import Factory, find_factory

BUILT_IN: dict[str, type[BuiltIn]] = {
    "rnd": Rnd,
    "counts": Counts,
    "simhash": SimHash,
    "pseudo_counts": PseudoCounts,
    "dynamics": Dynamics,
    "icm": Icm,
    "disagreement": Disagreement,
    "ngu": Ngu,
    "noveld": NovelD,
    "e3b": E3b,
    "coverage": Coverage,
}


def find_bonus(name: str) -> Factory:
    """Returns the class, or the function that makes an instance."""
    if found := BUILT_IN.get(name) or find_factory(name, "bonus"):
        return found
    raise InputError(f"--bonus={name}: that module has no such class. Name a subclass of rl_core.Bonus.")


def usual_coefficient(choice: BonusChoice) -> float:
    """Returns the value of `--intrinsic_coefficient=auto`."""
    factory = find_bonus(choice.bonus)
    kind = getattr(factory, "func", factory)
    added: Any = getattr(kind, "added_coefficient", None) if choice.is_added else None
    return float(added or getattr(kind, "coefficient", Bonus.coefficient))


def make_bonus(spec: EnvironmentSpec, settings: ExploringSettings) -> Bonus:
    factory = find_bonus(name := settings.exploration.bonus)
    kind: Any = getattr(factory, "func", factory)
    if isinstance(kind, type) and issubclass(kind, BuiltIn):
        seen, rate = interpreted(spec.observation, settings.model), settings.predictor.predictor_learning_rate
        return factory(seen, spec.action, settings.bonus, rate, settings.model.shards or 1)
    spaces = observation_space(spec.observation), action_space(spec.action)
    try:
        inspect.signature(factory).bind(*spaces)
    except TypeError as error:
        raise InputError(
            f"--bonus={name} must take the observation space and the action space, but: {error}."
        ) from None
    bonus = factory(*spaces)
    if not isinstance(bonus, Bonus) or type(bonus).rewards is Bonus.rewards:
        raise InputError(f"--bonus={name} must be a subclass of rl_core.Bonus that defines rewards(batch).")
    return bonus
