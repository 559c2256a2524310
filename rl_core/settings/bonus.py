"""The settings of the RND bonus and its samplers. Defaults are Table 4 of the thesis (Vis, 2023)."""

from dataclasses import dataclass

from rl_core.settings.fields import Checked, option
from rl_core.settings.training import OptimizerSettings

SAMPLERS = ("uniform", "exponential", "proportional", "per", "per_v2")
ADAM = OptimizerSettings(
    optimizer="adam",
    learning_rate=1e-4,
    anneal_learning_rate=False,
    optimizer_epsilon=1e-8,
    max_gradient_norm=0.0,
)


@dataclass(frozen=True, kw_only=True)
class BonusSettings(Checked):
    """Configures the RND bonus's networks and discount."""

    intrinsic_discount: float = option(0.99, "The bonus's discount per step.", at_least=0, below=1)
    bonus_network: str | None = option(
        None, "Target and predictor. Default: conv for images, else mlp.", choices=("conv", "mlp"), fixed=True
    )
    bonus_sizes: tuple[int, ...] = option(
        (64, 64),
        "Widths of the layers that replace the convolutions in the mlp form.",
        at_least=1,
        fixed=True,
    )
    bonus_features: int = option(512, "Outputs of the target and the predictor.", at_least=1, fixed=True)


@dataclass(frozen=True, kw_only=True)
class PredictorSettings(Checked):
    """Configures how the RND predictor is trained, and how its frames are sampled."""

    warm_up_steps: int = option(
        6400, "Random steps in each environment that start the bonus's observation statistics.", at_least=1
    )
    predictor_learning_rate: float | None = option(None, "Default: --learning_rate.", at_least=0)
    predictor_share: float = option(
        0.25, "Frames drawn for the predictor in each epoch, as a share of a rollout.", above=0
    )
    sampler: str = option("uniform", "How the predictor's frames are drawn.", choices=SAMPLERS)
    buffer_rollouts: int = option(1, "M, the capacity of the predictor's buffer in rollouts.", at_least=1)
    age_decay: float = option(
        0.5, "exponential: draws fall by exp(-this) for each rollout of age.", at_least=0, at_most=100
    )
    priority_exponent: float = option(
        0.6, "α: draws follow the priority to this power.", at_least=0, at_most=1
    )
    priority_epsilon: float = option(1e-6, "ε, added to an error to make a priority.", above=0)
    max_priority: str = option(
        "buffer",
        "per and per_v2: new frames get the highest priority in the buffer, as in the thesis, or the highest "
        "measured in the iteration before.",
        choices=("buffer", "measured"),
    )

    @property
    def has_buffer(self) -> bool:
        """Whether frames go through a buffer. If not, the predictor draws straight from the fresh rollout."""
        return (self.sampler, self.buffer_rollouts) != ("uniform", 1)
