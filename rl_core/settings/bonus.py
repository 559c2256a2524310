"""The settings of the bonuses and their samplers. RND's defaults are Table 4 of the thesis (Vis, 2023)."""

from dataclasses import dataclass
from typing import Any, ClassVar

from rl_core.errors import InputError, suggestion
from rl_core.settings.fields import Checked, flat_values, option
from rl_core.settings.training import OptimizerSettings, TrainingSettings

BONUSES = (
    *("none", "rnd", "counts", "simhash", "pseudo_counts", "dynamics"),
    *("icm", "disagreement", "ngu", "noveld", "e3b", "coverage"),
)
SCALINGS = ("returns", "deviation", "none")
BOOKKEEPING_BYTES_PER_FRAME = 1500
SAMPLERS = ("uniform", "exponential", "proportional", "per", "per_v2", "laber", "rooms")
ADAM = OptimizerSettings(
    optimizer="adam",
    learning_rate=1e-4,
    anneal_learning_rate=False,
    optimizer_epsilon=1e-8,
    max_gradient_norm=0.0,
)


@dataclass(frozen=True, kw_only=True)
class BonusChoice(Checked):
    """Chooses the exploration bonus and its scaling."""

    configures_loop: ClassVar[bool] = True
    is_added: ClassVar[bool] = False
    """Whether the bonus joins the reward, and has no value of its own."""

    bonus: str = option(
        "none", f"The exploration bonus: {', '.join(BONUSES)} or module:Class.", keywords=BONUSES, fixed=True
    )
    bonus_scaling: str | None = option(
        None,
        "Divide the bonus by the running deviation of its discounted returns, by its own deviation, or by "
        "nothing. Default: follows the bonus.",
        choices=SCALINGS,
        fixed=True,
    )
    centre_bonus: bool | None = option(
        None,
        "Subtract the bonus's recent mean. Default: for the packaged ones in IMPALA and ACER, and for e3b.",
        fixed=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bonus not in BONUSES and ":" not in self.bonus:
            raise InputError(
                f"--bonus={self.bonus} must be {', '.join(BONUSES)} or module:Class."
                + suggestion(self.bonus, BONUSES)
            )


@dataclass(frozen=True, kw_only=True)
class AddedBonusChoice(BonusChoice):
    """Chooses a bonus that is added to the reward."""

    is_added: ClassVar[bool] = True

    intrinsic_coefficient: float | None = option(
        None,
        "Multiplies the bonus, which joins the reward after that is clipped and scaled. Default: the bonus's "
        "own for small tasks.",
        at_least=0,
        fixed=True,
    )


@dataclass(frozen=True, kw_only=True)
class BonusSettings(Checked):
    """Configures the bonuses' networks, tables and discount."""

    intrinsic_discount: float = option(0.99, "The bonus's discount per step.", at_least=0, below=1)
    bonus_network: str | None = option(
        None, "The bonus's torsos. Default: conv for images, else mlp.", choices=("conv", "mlp"), fixed=True
    )
    bonus_sizes: tuple[int, ...] = option(
        (64, 64),
        "Widths of the layers that replace the convolutions in the mlp form.",
        at_least=1,
        fixed=True,
    )
    bonus_features: int = option(512, "Outputs of RND's target and predictor.", at_least=1, fixed=True)
    halve_bonus_images: bool | None = option(
        None,
        "Give the bonus's networks pictures of half the height and width. Default: for icm, ngu and noveld, "
        "if both are at least 72.",
        fixed=True,
    )
    embedding_size: int | None = option(
        None,
        "dynamics, disagreement, e3b and ngu: the number of features. Default: 32 for ngu, else 64.",
        at_least=1,
        fixed=True,
    )
    dynamics_features: str = option(
        "random",
        "dynamics: the space in which the next observation is predicted.",
        choices=("pixels", "random", "vae", "inverse"),
        fixed=True,
    )
    dynamics_width: int = option(
        128,
        "dynamics, disagreement and e3b: width of the forward and inverse models.",
        at_least=1,
        fixed=True,
    )
    dynamics_blocks: int = option(
        1, "dynamics and disagreement: residual blocks in a forward model.", at_least=0, fixed=True
    )
    simhash_code: str = option(
        "static",
        "simhash: hash the observation, or the code that an autoencoder has learnt for it.",
        choices=("static", "learnt"),
        fixed=True,
    )
    simhash_bits: int | None = option(
        None,
        "simhash: more bits tell more observations apart. Default: 64 if learnt, 256 for images, else 32.",
        at_least=1,
        at_most=4096,
        fixed=True,
    )
    count_table_size: int = option(
        2**20,
        "counts and simhash: about the number of keys that can be counted apart. Each takes 16 bytes.",
        at_least=1,
        at_most=2**28,
        fixed=True,
    )
    first_visit_only: bool = option(
        False, "counts, simhash and pseudo_counts: pay nothing for a second visit within an episode."
    )
    episode_memory: int = option(
        30_000, "ngu, noveld and --first_visit_only: the most states kept of one episode.", at_least=10
    )


@dataclass(frozen=True, kw_only=True)
class PredictorSettings(Checked):
    """Configures how a bonus's networks are trained, and how their frames are sampled."""

    warm_up_steps: int = option(
        6400, "Random steps in each environment that start the bonus's observation statistics.", at_least=1
    )
    predictor_learning_rate: float | None = option(
        None,
        "The bonus's learning rate. Default: --learning_rate for PPO's rnd, and otherwise the bonus's own.",
        at_least=0,
    )
    predictor_share: float = option(
        0.25, "Frames that the bonus trains on in each epoch, as a share of a rollout.", above=0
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
    laber_factor: int = option(
        4, "laber: the frames that are scored for each one that is trained on.", at_least=1, at_most=256
    )
    room_weighting: str = option(
        "present",
        "rooms: favour the rooms that the environments are in at present, or give all stored rooms an equal "
        "share.",
        choices=("present", "equal"),
    )
    room_share: float = option(
        0.5, "rooms: η, the share of draws that go by room. The rest are uniform.", at_least=0, at_most=1
    )

    @property
    def has_buffer(self) -> bool:
        """Whether frames go through a buffer. If not, the predictor draws straight from the fresh rollout."""
        return (self.sampler, self.buffer_rollouts) != ("uniform", 1)


@dataclass(frozen=True, kw_only=True)
class FamilySettings(Checked):
    """Configures a family of policies that weigh the bonus differently, and its bandit."""

    configures_loop: ClassVar[bool] = True

    arms: int = option(
        1,
        "Policies in the family. Their bonus weights run from 0 to --intrinsic_coefficient, and their "
        "discounts from --discount to --intrinsic_discount. 1 is no family.",
        at_least=1,
        at_most=256,
        fixed=True,
    )
    bandit_window: int = option(
        160, "The latest episodes by which the bandit rates the arms.", at_least=1, at_most=10**6, fixed=True
    )
    bandit_epsilon: float = option(
        0.5, "The share of episodes whose arm is drawn uniformly.", at_least=0, at_most=1
    )

    def require_usable(self, has_bonus: bool) -> None:
        if self.arms > 1 and not has_bonus:
            raise InputError(
                f"--arms={self.arms} are policies that weigh a bonus differently, and there is none. Choose "
                "a --bonus with an --intrinsic_coefficient above 0, or leave --arms out."
            )
        if self.arms > self.bandit_window:
            raise InputError(
                f"--bandit_window={self.bandit_window} cannot hold an episode of each of --arms={self.arms}. "
                "Raise it."
            )


@dataclass(frozen=True, kw_only=True)
class ExploringSettings(TrainingSettings):
    """Holds the settings of an algorithm that can take a bonus."""

    exploration: BonusChoice = AddedBonusChoice()
    bonus: BonusSettings = BonusSettings()
    predictor: PredictorSettings = PredictorSettings(warm_up_steps=300)

    @property
    def intrinsic_coefficient(self) -> Any:
        """The flag's value, in whichever group the algorithm keeps it."""
        return flat_values(self)["intrinsic_coefficient"]

    @property
    def has_bonus(self) -> bool:
        return self.exploration.bonus != "none" and self.intrinsic_coefficient != 0

    @property
    def has_buffer(self) -> bool:
        return self.has_bonus and self.predictor.has_buffer

    @property
    def draws_by_room(self) -> bool:
        return self.has_bonus and self.predictor.sampler == "rooms"

    @property
    def rollout_steps(self) -> int:
        """The steps in a fresh batch, m, which is also the number of frames that it adds to the buffer."""
        return self.acting.unroll_length * self.acting.batch_size

    def memory_floors(self) -> dict[str, int]:
        frames = self.predictor.buffer_rollouts * self.rollout_steps if self.has_buffer else 0
        return super().memory_floors() | {"--buffer_rollouts": frames * BOOKKEEPING_BYTES_PER_FRAME}
