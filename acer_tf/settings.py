"""ACER's settings. Defaults are the paper's for Atari, with the optimiser of OpenAI Baselines."""

from dataclasses import dataclass
from typing import ClassVar

from rl_core.errors import InputError
from rl_core.settings.bonus import ExploringSettings
from rl_core.settings.fields import Checked, option
from rl_core.settings.training import (
    LEAST_BYTES_PER_STEP,
    ActingSettings,
    OptimizerSettings,
    entropy_decay_option,
)


@dataclass(frozen=True, kw_only=True)
class LossSettings(Checked):
    """Configures ACER's loss: Retrace, truncation, the trust region and the weights of its terms."""

    retrace: bool = option(True, "Off: importance sampling, untruncated, in place of Retrace and Q^opc.")
    truncation: bool = option(True, "Off: the actor's weights are not truncated, and need no correction.")
    truncation_threshold: float = option(10.0, "c, at which the actor's weights are truncated.", above=0)
    trust_region: bool = option(True, "Limit each step away from the average policy.")
    trust_region_delta: float = option(1.0, "δ, the limit on the linearised KL divergence.", at_least=0)
    average_decay: float = option(0.99, "α, the decay of the average policy network.", at_least=0, at_most=1)
    value_cost: float = option(0.5, "Weight of half the critic's squared error.", at_least=0)
    entropy_cost: float = option(0.001, "Weight of the entropy bonus, for discrete actions.", at_least=0)
    entropy_decay: float = entropy_decay_option()


@dataclass(frozen=True, kw_only=True)
class ContinuousSettings(Checked):
    """Configures the policy and the critic for continuous actions."""

    policy_stddev: float = option(0.3, "The policy's fixed deviation, where the bounds are ±1.", above=0)
    dueling: bool = option(True, "Off: Q is a network of its own, not tied to V.", fixed=True)
    dueling_samples: int = option(5, "n, the draws that centre the advantages.", at_least=1)
    advantage_sizes: tuple[int, ...] = option(
        (25, 25), "Widths of the advantage network's layers.", at_least=1, fixed=True
    )


@dataclass(frozen=True, kw_only=True)
class ReplaySettings(Checked):
    """Configures the replay buffer and the replay ratio."""

    configures_loop: ClassVar[bool] = True

    replay_ratio: float = option(4.0, "Mean replay updates for each fresh batch. 0 is on-policy.", at_least=0)
    replay_steps: int = option(800_000, "Capacity of replay, over all environments.", at_least=1)
    replay_start: int = option(10_000, "Steps that replay must hold before it is used.", at_least=0)
    on_policy_update: bool = option(
        True, "Off: learn from replay only, as the paper's continuous agent does."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.replay_ratio == 0 and not self.on_policy_update:
            raise InputError("With --replay_ratio=0 nothing is learnt unless you add --on_policy_update.")
        if self.replay_ratio and self.replay_start > self.replay_steps:
            raise InputError(
                f"Replay would never start: --replay_start={self.replay_start} is above "
                f"--replay_steps={self.replay_steps}. Lower the first or raise the second."
            )


@dataclass(frozen=True, kw_only=True)
class HindsightSettings(Checked):
    """Configures hindsight replay."""

    configures_loop: ClassVar[bool] = True

    hindsight: bool = option(
        False,
        "In a goal environment, replay episodes as if their goal had been one that they achieved.",
        fixed=True,
    )
    hindsight_strategy: str = option(
        "future",
        "The new goal is that of a random step, or of the final one, in an unroll's piece of an episode.",
        choices=("future", "final"),
    )
    hindsight_share: float = option(
        0.8, "The share of replayed pieces that get a new goal.", at_least=0, at_most=1
    )
    success_ends_episode: bool | None = option(
        None,
        "Whether reaching a goal terminates the episode. Default: the environment's compute_terminated, or "
        "true if it has none.",
    )


@dataclass(frozen=True, kw_only=True)
class AcerSettings(ExploringSettings):
    """Holds all the settings of an ACER run."""

    presets: ClassVar[str] = "acer"

    acting: ActingSettings = ActingSettings(batch_size=16)
    optimization: OptimizerSettings = OptimizerSettings(
        learning_rate=7e-4, anneal_learning_rate=False, optimizer_epsilon=1e-5, max_gradient_norm=10.0
    )
    loss: LossSettings = LossSettings()
    continuous: ContinuousSettings = ContinuousSettings()
    replay: ReplaySettings = ReplaySettings()
    goals: HindsightSettings = HindsightSettings()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.goals.hindsight and self.model.recurrent:
            raise InputError(
                "--hindsight changes the goal, and a stored recurrent state has seen the old one. Leave out "
                "--recurrent."
            )
        if self.goals.hindsight and not self.replay.replay_ratio:
            raise InputError("--hindsight changes only what is replayed. Raise --replay_ratio above 0.")

    def memory_floors(self) -> dict[str, int]:
        steps = self.replay.replay_steps if self.replay.replay_ratio else 0
        return super().memory_floors() | {"--replay_steps": steps * LEAST_BYTES_PER_STEP}
