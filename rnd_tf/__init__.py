"""PPO with random network distillation (Burda et al., 2018), and the samplers of Vis (2023).

The maths is `rnd_tf.gae.gae`.
"""

from typing import TYPE_CHECKING

from rl_core.lazy import lazy_attributes

if TYPE_CHECKING:
    from rnd_tf.agent import load, train
    from rnd_tf.bonus import RndBonus
    from rnd_tf.settings import BonusSettings, RndSettings
    from rnd_tf.tf_agent import RndAgent

__all__ = ["BonusSettings", "RndAgent", "RndBonus", "RndSettings", "load", "train"]
__getattr__ = lazy_attributes(
    __name__,
    train="agent",
    load="agent",
    RndAgent="tf_agent",
    RndSettings="settings",
    RndBonus="bonus",
    BonusSettings="settings",
)
