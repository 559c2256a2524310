"""ACER (Wang et al., 2017, arXiv:1611.01224).

The maths is `acer_tf.retrace.retrace`.
"""

from typing import TYPE_CHECKING

from rl_core.system.imports import lazy_attributes

if TYPE_CHECKING:
    from acer_tf.agent import load, train
    from acer_tf.settings import AcerSettings
    from acer_tf.tf_agent import AcerAgent

__all__ = ["AcerAgent", "AcerSettings", "load", "train"]
__getattr__ = lazy_attributes(
    __name__, train=".agent", load=".agent", AcerAgent=".tf_agent", AcerSettings=".settings"
)
