"""PPO with random network distillation (Burda et al., 2018), and the samplers of Vis (2023).

The maths is `rnd_tf.gae.gae`.
"""

from typing import TYPE_CHECKING

from rl_core.system.imports import lazy_attributes

if TYPE_CHECKING:
    from rl_core.bonuses.rnd import RndBonus
    from rl_core.settings.bonus import BonusSettings
    from rnd_tf.agent import load, train
    from rnd_tf.settings import RndSettings
    from rnd_tf.tf_agent import RndAgent

__all__ = ["BonusSettings", "RndAgent", "RndBonus", "RndSettings", "load", "train"]
__getattr__ = lazy_attributes(
    __name__,
    train=".agent",
    load=".agent",
    RndAgent=".tf_agent",
    RndSettings=".settings",
    RndBonus="rl_core.bonuses.rnd",
    BonusSettings=".settings",
)
