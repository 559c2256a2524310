"""IMPALA's settings. Defaults are the paper's Table G.1."""

from dataclasses import dataclass
from typing import ClassVar

from rl_core.errors import InputError
from rl_core.settings.bonus import ExploringSettings, FamilySettings
from rl_core.settings.fields import Checked, option
from rl_core.settings.training import LEAST_BYTES_PER_STEP, entropy_decay_option


@dataclass(frozen=True, kw_only=True)
class LossSettings(Checked):
    """Configures IMPALA's loss: the off-policy correction and the weights of its terms."""

    correction: str = option(
        "vtrace",
        "The off-policy correction. The others are the paper's ablations.",
        choices=("vtrace", "one_step", "epsilon", "none"),
    )
    rho_bar: float = option(1.0, "Clips the importance weight of each TD error.", above=0)
    c_bar: float = option(1.0, "Clips the importance weights in the trace.", at_least=0)
    vtrace_lambda: float = option(1.0, "Decays the trace at each step.", at_least=0, at_most=1)
    value_cost: float = option(0.5, "Weight of half the squared value error.", at_least=0)
    entropy_cost: float = option(0.01, "Weight of the entropy bonus.", at_least=0)
    entropy_decay: float = entropy_decay_option()
    loss_reduction: str = option(
        "sum",
        "Over time and batch. Table G.1's optimiser settings hold for sum only.",
        choices=("sum", "mean"),
    )
    normalise_advantages: bool | None = option(
        False, "Standardise the advantages of each batch. auto does if any action is continuous."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.c_bar > self.rho_bar:
            raise InputError(
                f"--c_bar={self.c_bar} is above --rho_bar={self.rho_bar}, and V-trace is only known to "
                "converge when it is not. Lower the first or raise the second."
            )


@dataclass(frozen=True, kw_only=True)
class ReplaySettings(Checked):
    """Configures the optional replay buffer."""

    configures_loop: ClassVar[bool] = True

    replayed_unrolls: int = option(
        0, "Unrolls from replay that join the --batch_size fresh ones in each update.", at_least=0
    )
    replay_steps: int = option(200_000, "Capacity of replay, over all environments.", at_least=1)


@dataclass(frozen=True, kw_only=True)
class PopArtSettings(Checked):
    """Configures PopArt."""

    popart: bool = option(
        False,
        "Normalise each task's value targets. It takes the place of --reward_clipping and "
        "--normalise_rewards.",
        fixed=True,
    )
    popart_rate: float = option(
        3e-4, "β, the step of a task's statistics for each of its unrolls.", above=0, below=1
    )


@dataclass(frozen=True, kw_only=True)
class WorkerSettings(Checked):
    """Chooses A3C in place of IMPALA."""

    configures_loop: ClassVar[bool] = True

    a3c: bool = option(
        False,
        "Each actor computes the gradient of its own unroll, and applies it to the shared weights. "
        "--batch_size then only groups unrolls for the logs.",
        fixed=True,
    )


@dataclass(frozen=True, kw_only=True)
class ImpalaSettings(ExploringSettings):
    """Holds all the settings of an IMPALA run."""

    presets: ClassVar[str] = "impala"

    loss: LossSettings = LossSettings()
    replay: ReplaySettings = ReplaySettings()
    normalisation: PopArtSettings = PopArtSettings()
    family: FamilySettings = FamilySettings()
    workers: WorkerSettings = WorkerSettings()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.family.require_usable(self.has_bonus)
        if self.workers.a3c:
            self._require_plain_workers()

    def _require_plain_workers(self) -> None:
        is_asked_for = {
            "--synchronous": self.acting.synchronous,
            "--policy_lag": self.acting.policy_lag,
            "--replayed_unrolls": self.replay.replayed_unrolls,
            "--bonus": self.has_bonus,
            "--popart": self.normalisation.popart,
            "--replicas": (self.run.replicas or 1) > 1,
            "--role or --cluster": self.placement.has_remote_actors or self.placement.role == "actor",
        }
        if flags := [flag for flag, value in is_asked_for.items() if value]:
            raise InputError(
                "--a3c has threads that each learn from their own newest unroll, so it cannot take "
                f"{', '.join(flags)}. Start from a3c.flags, or leave --a3c out."
            )

    def implied_values(self) -> dict[str, object]:
        return {"reward_clipping": "none", "normalise_rewards": False} if self.normalisation.popart else {}

    def memory_floors(self) -> dict[str, int]:
        unrolls = self.replay.replayed_unrolls
        return super().memory_floors() | {
            "--replay_steps": self.replay.replay_steps * LEAST_BYTES_PER_STEP if unrolls else 0,
            "--replayed_unrolls": unrolls * self.acting.unroll_length * LEAST_BYTES_PER_STEP,
        }
