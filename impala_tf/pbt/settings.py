"""PBT's settings. Defaults are the paper's, from appendix F and Table D.1."""

import dataclasses
from dataclasses import dataclass

from impala_tf.settings import ImpalaSettings
from rl_core.errors import InputError
from rl_core.settings.fields import Checked, option, override
from rl_core.settings.steering import SteeringSettings

_DEFAULT_TURN, _FEWEST_DEFAULT_TURNS = 20_000_000, 20


@dataclass(frozen=True, kw_only=True)
class EvolutionSettings(Checked):
    """Configures the population's size, and when and how members exploit and explore."""

    population: int = option(24, "Members. Each has --total_frames to spend.", at_least=2, fixed=True)
    evolve: bool = option(True, "Off: the starting population is left alone, as a control.")
    burn_in_frames: int = option(20_000_000, "Nothing evolves until members have had this many.", at_least=0)
    ready_episodes: int = option(
        5000, "Episodes between a member's decisions, and in its fitness.", at_least=1
    )
    copy_margin: float = option(
        0.05, "Copy a random member if its fitness is higher by more than this.", at_least=0
    )
    perturb_chance: float = option(
        0.33, "Chance that a decision changes each hyperparameter.", at_least=0, at_most=1
    )
    perturb_factor: float = option(1.2, "A change multiplies or divides by this.", at_least=1)


@dataclass(frozen=True, kw_only=True)
class StartSettings(Checked):
    """Configures the distributions of the initial hyperparameters."""

    learning_rate_low: float = option(
        5e-6, "First learning rates are log-uniform from this.", above=0, fixed=True
    )
    learning_rate_high: float = option(5e-3, "Up to this.", above=0, fixed=True)
    entropy_cost_low: float = option(
        5e-5, "First entropy costs are log-uniform from this.", above=0, fixed=True
    )
    entropy_cost_high: float = option(1e-2, "Up to this.", above=0, fixed=True)
    epsilon_exponents: tuple[int, ...] = option(
        (1, 3, 5, 7),
        "The optimiser's first ε is 10 to the minus one of these.",
        at_least=0,
        at_most=30,
        fixed=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("learning_rate", "entropy_cost"):
            if getattr(self, f"{name}_low") > getattr(self, f"{name}_high"):
                raise InputError(f"--{name}_low is above --{name}_high. Lower the first or raise the second.")


@dataclass(frozen=True, kw_only=True)
class TurnSettings(Checked):
    """Configures how long members train in each round, and how many train at once."""

    turn_frames: int | None = option(
        None,
        "Frames that each member trains for in a round. Default: 20M, or twice the time limit in every "
        "environment if that is more, but at most a 20th of the budget.",
        at_least=1,
    )
    workers: int | None = option(
        None, "Members that train at once. Default: follows the CPUs.", at_least=1, follows_machine=True
    )


@dataclass(frozen=True, kw_only=True)
class PbtSettings(ImpalaSettings):
    """Holds all the settings of a PBT run: IMPALA's, and the population's."""

    evolution: EvolutionSettings = EvolutionSettings()
    start: StartSettings = StartSettings()
    turns: TurnSettings = TurnSettings()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.placement.role != "local":
            raise InputError("Each member is a whole run. Leave out --role, and see --cluster=ray.")
        for name in ("init_from", "evaluate_every", "stop_at_return", "callbacks"):
            if getattr(self.steering, name) != getattr(SteeringSettings, name):
                raise InputError(f"--{name} steers a single run. Leave it out, or use launchers.impala.")
        burn_in, budget = self.evolution.burn_in_frames, self.run.total_frames
        if self.evolution.evolve and burn_in >= budget:
            raise InputError(
                f"Nothing would evolve: --burn_in_frames={burn_in} is not below --total_frames={budget}. "
                "Lower it, and --ready_episodes with it, or start from cartpole.flags."
            )

    def frames_per_turn(self, frames_per_episode_each: int) -> int:
        """Returns the frames that each member trains for in a round.

        The argument is what a member spends if all its environments play to the time limit.
        """
        share = -(-self.run.total_frames // _FEWEST_DEFAULT_TURNS)
        return self.turns.turn_frames or min(share, max(_DEFAULT_TURN, 2 * frames_per_episode_each))

    @property
    def shared_by_members(self) -> ImpalaSettings:
        """The IMPALA settings of every member. PBT's own schedule takes the place of annealing."""
        groups = {field.name: getattr(self, field.name) for field in dataclasses.fields(ImpalaSettings)}
        constant = override(ImpalaSettings(**groups), anneal_learning_rate=False, entropy_decay=1.0)
        return override(constant, save_buffers=False, cluster="none", address=None)
