"""IMPALA (Espeholt et al., 2018, arXiv:1802.01561).

The maths is `impala_tf.vtrace.vtrace`, and the estimators in `impala_tf.returns`.
"""

from typing import TYPE_CHECKING

from rl_core.system.imports import lazy_attributes

if TYPE_CHECKING:
    from impala_tf.agent import load, train
    from impala_tf.settings import ImpalaSettings
    from impala_tf.tf_agent import ImpalaAgent

__all__ = ["ImpalaAgent", "ImpalaSettings", "load", "train"]
__getattr__ = lazy_attributes(
    __name__, train=".agent", load=".agent", ImpalaAgent=".tf_agent", ImpalaSettings=".settings"
)
