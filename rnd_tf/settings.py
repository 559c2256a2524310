"""PPO+RND's settings. Defaults are Table 4 of the thesis, and the original code's where that is silent.

The original's time limit is in atari.flags instead, since a default would override every other task's own.
"""

from dataclasses import dataclass
from typing import ClassVar

from rl_core.errors import InputError
from rl_core.settings.bonus import (
    ADAM,
    BOOKKEEPING_BYTES_PER_FRAME,
    BonusChoice,
    BonusSettings,
    ExploringSettings,
    FamilySettings,
    PredictorSettings,
)
from rl_core.settings.fields import Checked, option
from rl_core.settings.training import (
    TORSO_NAMES,
    ActingSettings,
    EnvironmentSettings,
    NetworkSettings,
    OptimizerSettings,
    RewardSettings,
    RunSettings,
    entropy_decay_option,
)

__all__ = ["BOOKKEEPING_BYTES_PER_FRAME", "BonusSettings", "PpoSettings", "PredictorSettings", "RndSettings"]

_TORSO_NAMES = ("thesis", "original", *TORSO_NAMES)


@dataclass(frozen=True, kw_only=True)
class RolloutSettings(ActingSettings):
    """Configures PPO's synchronous rollouts."""

    one_unroll_each: ClassVar[bool] = True

    unroll_length: int = option(
        128, "Steps of each environment in one rollout.", at_least=1, agent_argument=True
    )
    batch_size: int = option(
        56, "Environments. If given, --num_actors times --envs_per_actor takes its place.", at_least=1
    )
    synchronous: bool = option(True, "Always on: actors wait for each update.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.synchronous:
            raise InputError("PPO learns from its own newest policy only. Leave out --nosynchronous.")
        if self.policy_lag:
            raise InputError("PPO needs fresh rollouts. Leave out --policy_lag: --overlap gives a lag of 1.")


@dataclass(frozen=True, kw_only=True)
class PolicySettings(NetworkSettings):
    """Configures the policy network, with RND's own torsos and GRU core."""

    torso_names: ClassVar[tuple[str, ...]] = _TORSO_NAMES
    image_torso: ClassVar[str] = "thesis"

    network: str | None = option(
        None,
        f"{', '.join(_TORSO_NAMES)} or module:factory. Default: thesis for images, else mlp.",
        keywords=_TORSO_NAMES,
        fixed=True,
    )
    recurrent: bool = option(False, "Add the original's GRU core.", fixed=True)


@dataclass(frozen=True, kw_only=True)
class PpoSettings(Checked):
    """Configures PPO's epochs, advantages and loss."""

    extrinsic_coefficient: float = option(
        2.0, "Weight of the reward's advantage. 0 is pure exploration.", at_least=0
    )
    intrinsic_coefficient: float | None = option(
        1.0,
        "Weight of the bonus's advantage. 0 is plain PPO, and auto is the bonus's own for small tasks.",
        at_least=0,
        fixed=True,
    )
    cut_intrinsic_return: bool | None = option(
        None, "End the bonus's return with the episode. Default: if the bonus is episodic, or with --arms."
    )
    epochs: int = option(4, "Passes over each rollout.", at_least=1)
    minibatches: int = option(4, "Groups of environments in each pass.", at_least=1)
    minibatch_sampling: str = option(
        "in_order",
        "advantage draws each minibatch with replacement, and favours large advantages.",
        choices=("in_order", "advantage"),
    )
    minibatch_correction: float = option(
        1.0,
        "advantage: κ, the power of the weights that undo the draws' bias. Only 1 undoes all of it.",
        at_least=0,
        at_most=1,
    )
    clip_range: float = option(0.1, "The probability ratio is clipped to 1 ± this.", above=0)
    gae_lambda: float = option(0.95, "λ of both advantage estimates.", at_least=0, at_most=1)
    value_cost: float = option(1.0, "Weight of half the squared error of each value head.", at_least=0)
    entropy_cost: float = option(0.001, "Weight of the entropy bonus.", at_least=0)
    entropy_decay: float = entropy_decay_option()
    normalise_advantages: bool = option(False, "Standardise the combined advantages of each minibatch.")
    time_limit_is_terminal: bool = option(False, "Do not bootstrap at a time limit, as in the original.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.extrinsic_coefficient == self.intrinsic_coefficient == 0:
            raise InputError(
                "--extrinsic_coefficient and --intrinsic_coefficient are both 0, which the second always is "
                "with --bonus=none. Raise at least one."
            )

    @property
    def bonus_weight(self) -> float:
        assert self.intrinsic_coefficient is not None, "The settings must be resolved."
        return self.intrinsic_coefficient


@dataclass(frozen=True, kw_only=True)
class RndSettings(ExploringSettings):
    """Holds all the settings of a PPO+RND run."""

    presets: ClassVar[str] = "rnd"

    run: RunSettings = RunSettings(total_frames=1_003_520_000)
    environment: EnvironmentSettings = EnvironmentSettings(
        env="ALE/MontezumaRevenge-v5", terminal_on_life_loss=False, sticky_actions=0.25, max_noops=0
    )
    acting: RolloutSettings = RolloutSettings()
    model: PolicySettings = PolicySettings(initializer="orthogonal")
    optimization: OptimizerSettings = ADAM
    rewards: RewardSettings = RewardSettings(discount=0.999)
    ppo: PpoSettings = PpoSettings()
    exploration: BonusChoice = BonusChoice(bonus="rnd")
    predictor: PredictorSettings = PredictorSettings()
    family: FamilySettings = FamilySettings()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.family.require_usable(self.has_bonus)
        actors, each = self.acting.num_actors, self.acting.envs_per_actor
        if bool(actors) == bool(each):  # Otherwise start-up has yet to settle their number.
            self.require_enough_environments(actors * each if actors and each else self.acting.batch_size)

    def require_enough_environments(self, count: int) -> None:
        if self.ppo.minibatches > count:
            raise InputError(
                f"Minibatches are groups of environments, so --minibatches={self.ppo.minibatches} needs "
                f"as many, and there are {count}. Lower it, or add environments."
            )

    @property
    def environments_per_step(self) -> int:
        return max(1, self.acting.batch_size // self.ppo.minibatches)

    @property
    def has_original_rnd(self) -> bool:
        """Whether the bonus is RND, with the scaling that its paper gives it."""
        choice = self.exploration
        is_scaled_so = choice.bonus_scaling in (None, "returns") and not choice.centre_bonus
        return self.has_bonus and choice.bonus == "rnd" and is_scaled_so
