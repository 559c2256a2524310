"""The settings that every algorithm has. Defaults are Table G.1 of the IMPALA paper."""

import itertools
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from rl_core.errors import InputError, suggestion
from rl_core.settings.fields import NO_NAMES, Checked, option
from rl_core.settings.placement import LEARNER_PORT, PlacementSettings, split_address
from rl_core.settings.steering import SteeringSettings

TORSO_NAMES = ("mlp", "tiny", "pooled", "shallow", "nature", "deep")
HALVING_TORSOS = ("tiny", "pooled")
ATARI_FRAME_CAP = 108_000
FIRST_RELEASE_LAYOUT = "version_1"
# In Reverb, for the smallest observation. Real ones take several times as much.
LEAST_BYTES_PER_STEP = 100
PLAIN = {"xla": False, "mixed_precision": "off"}
"""The settings of a network that must run anywhere, such as one to export."""

# A short run never fills its buffers, so some excess earns only a warning at start-up.
_MOST_TIMES_MEMORY = 10
# At the rate that suits an mlp, a convolutional policy loses its entropy in a few updates.
VECTOR_RATE, PICTURE_RATE = 0.002, 0.0003


def entropy_decay_option() -> float:
    """Returns the field of `--entropy_decay`, which each algorithm keeps beside its `--entropy_cost`."""
    return option(
        1.0, "The entropy cost falls geometrically, to this share at the budget's end.", above=0, at_most=1
    )


@dataclass(frozen=True, kw_only=True)
class RunSettings(Checked):
    """Configures a run's folder, budget, seed, logging and devices."""

    configures_loop: ClassVar[bool] = True

    run_dir: str | None = option(
        None,
        "The run's folder. A run that is there resumes, with its stored settings and any flags of your own. "
        "Default: a new folder under runs/.",
        per_command=True,
        groups_runs=False,
        sent_to_actors=False,
        set_by_sweep=True,
    )
    total_frames: int = option(
        200_000_000, "The budget, written as 200000000, 2e8 or 200M.", at_least=1, adjustable=True
    )
    seed: int = option(
        1,
        "Seeds weights, environments and actions.",
        at_least=0,
        below=2**31,
        fixed=True,
        groups_runs=False,
        agent_argument=True,
    )
    log_seconds: float = option(
        5.0, "Time between lines of metrics.jsonl.", at_least=0, groups_runs=False, adjustable=True
    )
    checkpoint_seconds: float = option(
        120.0, "Time between checkpoints.", at_least=0, groups_runs=False, adjustable=True
    )
    score_window: int = option(
        20,
        "Episodes in the recent mean return, which also picks the best checkpoint.",
        at_least=1,
        only_logged=True,
    )
    stall_seconds: float = option(
        600.0,
        "Fail when no batch arrives, or an actor hears nothing of its learner, for this long.",
        above=0,
        groups_runs=False,
        sent_to_actors=False,
        adjustable=True,
    )
    device: str | None = option(
        None,
        "Where to learn. Default: a GPU if there is one.",
        choices=("cpu", "gpu"),
        follows_machine=True,
        sent_to_actors=False,
        adjustable=True,
    )
    replicas: int | None = option(
        None,
        "Devices that share each batch. Default: 1.",
        at_least=1,
        at_most=64,
        follows_machine=True,
        sent_to_actors=False,
        adjustable=True,
    )
    op_threads: int | None = option(
        None,
        "Threads within one TensorFlow op. Default: follows the network and the CPUs.",
        at_least=1,
        follows_machine=True,
        sent_to_actors=False,
        adjustable=True,
    )


@dataclass(frozen=True, kw_only=True)
class EnvironmentSettings(Checked):
    """Chooses the environment and its Atari preprocessing."""

    configures_loop: ClassVar[bool] = True

    env: str = option(
        "ALE/Pong-v5",
        "A Gymnasium id, an Atari game, envpool/ID, or module:Name for an id, class or function of that "
        "module. One agent learns all of a list, such as pong,breakout, or of atari57.",
        fixed=True,
    )
    max_episode_frames: int | None = option(
        None,
        f"Time limit. Default: {ATARI_FRAME_CAP} on Atari, else the environment's own.",
        at_least=1,
        below=2**31,
        fixed=True,
    )
    terminal_on_life_loss: bool = option(
        True, "Atari: stop bootstrapping at a lost life. The game and its score go on.", fixed=True
    )
    sticky_actions: float = option(
        0.0, "Atari: chance that a frame repeats the action before.", at_least=0, at_most=1, fixed=True
    )
    max_noops: int = option(
        30, "Atari: a game starts with up to this many no-op frames.", at_least=0, below=2**30, fixed=True
    )
    fire_on_reset: bool = option(False, "Atari: press FIRE when a game starts.", fixed=True)
    full_action_space: bool = option(False, "Atari: all 18 actions, not just the game's own.", fixed=True)
    halve_frames: bool | None = option(
        False,
        "Atari: actors halve each frame to 42×42, which spares tiny and pooled that work. auto does so "
        "for those two alone. A saved policy still takes 84×84, and halves them itself.",
        fixed=True,
    )
    count_rooms: bool = option(
        True,
        "Montezuma's Revenge and Pitfall: log rooms. To read them, actors emulate in worker processes.",
        only_logged=True,
    )
    env_kwargs: str = option(
        "{}",
        "Arguments for the environment, as a JSON object. --env_kwargs.NAME=VALUE sets one of them.",
        form="json",
        fixed=True,
    )
    wrappers: str = option(
        NO_NAMES,
        "Gymnasium wrappers to apply in order, as module:Class,module:Class.",
        form="names",
        fixed=True,
    )
    action_masks: bool = option(
        False,
        "Read masks from info['action_mask'] or env.action_masks(). A Dict observation's action_mask needs "
        "no flag.",
        fixed=True,
    )
    log_info: str = option(
        NO_NAMES,
        "Keys of info whose means are logged, as info/KEY.",
        form="names",
        groups_runs=False,
        adjustable=True,
    )
    env_processes: int | None = option(
        0,
        "Worker processes that step environments written in Python. auto decides from the cost of a step.",
        at_least=0,
        at_most=4096,
        follows_machine=True,
        sent_to_actors=False,
        adjustable=True,
    )


class ActorLayout(NamedTuple):
    """The number of actors, and of environments in each."""

    actors: int
    envs_per_actor: int

    @property
    def environments(self) -> int:
        return self.actors * self.envs_per_actor


@dataclass(frozen=True, kw_only=True)
class ActingSettings(Checked):
    """Configures the actors, the batches and the queue between them and the learner."""

    configures_loop: ClassVar[bool] = True
    one_unroll_each: ClassVar[bool] = False
    """Whether a batch must be exactly one unroll from each environment."""

    unroll_length: int = option(20, "Steps in one unroll.", at_least=1, agent_argument=True)
    batch_size: int = option(32, "Unrolls in one update.", at_least=1)
    num_actors: int | None = option(
        None,
        "Actor threads, or processes on a cluster. Default: follows the CPUs.",
        at_least=1,
        at_most=4096,
        follows_machine=True,
    )
    envs_per_actor: int | None = option(
        None,
        "Environments that each actor steps. Default: enough for a batch and the CPUs.",
        at_least=1,
        follows_machine=True,
    )
    synchronous: bool = option(
        False, "Actors wait for each update: no policy lag, and the same seed gives the same weights."
    )
    overlap: bool = option(
        False, "In a synchronous run, actors play the next batch during the update, so it is one update old."
    )
    policy_lag: int = option(
        0, "Hold actors this many updates behind, on top of the queue's lag.", at_least=0
    )
    queue_batches: int = option(1, "Capacity of the queue, in batches. It bounds policy lag.", at_least=1)
    prefetch_batches: int | None = option(
        None,
        "Batches unpacked onto the device ahead of the learner. Default: 2 on a GPU, else 0.",
        at_least=0,
        at_most=64,
        follows_machine=True,
    )
    transport: str = option(
        "auto",
        "What holds the queue, replay and the samplers' buffers. memory opens no port and seeds its draws, "
        "but serves one process. auto is reverb where that is installed.",
        choices=("auto", "reverb", "memory"),
        follows_machine=True,
        sent_to_actors=False,
        adjustable=True,
    )
    port: int | None = option(
        None,
        f"Reverb's port. Default: a free one, or {LEARNER_PORT} with --role=learner.",
        at_least=1,
        at_most=65535,
        groups_runs=False,
        set_by_sweep=True,
        per_command=True,
    )
    listen: str = option(
        "loopback",
        "Who may reach Reverb, which has no authentication: loopback, an interface's name or all.",
        keywords=("loopback", "all"),
        per_command=True,
        groups_runs=False,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.overlap and not self.synchronous:
            raise InputError("Actors play during updates already. Leave out --overlap, or add --synchronous.")

    @property
    def layout(self) -> ActorLayout:
        """The actors and their environments, as start-up has resolved them."""
        assert self.num_actors and self.envs_per_actor, "The settings must be resolved."
        return ActorLayout(self.num_actors, self.envs_per_actor)

    @property
    def unrolls_per_update(self) -> int:
        """The unrolls that each environment gives a synchronous batch."""
        return self.batch_size // self.layout.environments


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(Checked):
    """Configures the network's architecture and how it is computed."""

    torso_names: ClassVar[tuple[str, ...]] = TORSO_NAMES
    image_torso: ClassVar[str] = "nature"

    network: str | None = option(
        None,
        f"{', '.join(TORSO_NAMES)} or module:factory. Default: nature for images, else mlp.",
        keywords=TORSO_NAMES,
        fixed=True,
    )
    recurrent: bool = option(False, "Add the LSTM core, fed the previous action and reward.", fixed=True)
    core_size: int = option(256, "Units in the recurrent core.", at_least=1, fixed=True)
    mlp_sizes: tuple[int, ...] = option((64, 64), "Widths of the mlp's layers.", at_least=1, fixed=True)
    mlp_activation: str | None = option(
        "tanh",
        "The mlp's activation. auto is relu if any action is continuous, and tanh if none is.",
        choices=("tanh", "relu"),
        fixed=True,
    )
    separate_critic: bool = option(False, "Give the critic a torso and core of its own.", fixed=True)
    shards: int | None = option(
        None,
        "Pieces of a batch that cores take through the torso side by side. Default: follows the CPUs.",
        at_least=1,
        follows_machine=True,
        adjustable=True,
    )
    xla: bool | None = option(
        None,
        "Compile the learner's step with XLA. Default: on a GPU, unless that keeps a run from repeating.",
        follows_machine=True,
        sent_to_actors=False,
    )
    mixed_precision: str = option(
        "off",
        "The torso's arithmetic. Weights, heads and losses stay float32.",
        choices=("off", "bfloat16", "float16"),
        sent_to_actors=False,
    )
    initializer: str = option(
        "truncated_normal",
        "truncated_normal has deviation 1/sqrt(fan-in); orthogonal has gain sqrt(2), and 0.01 in the heads.",
        choices=("truncated_normal", "orthogonal"),
        initial=True,
    )
    normalise_observations: str = option(
        "off",
        "Standardise each input with statistics from random_play at the start, or kept running after it.",
        choices=("off", "random_play", "running"),
        fixed=True,
    )
    observation_layout: str | None = option(
        None,
        "Which axis of a picture or board holds channels. frames is a stack on the first axis, plain leaves "
        f"the shape alone, and {FIRST_RELEASE_LAYOUT} is the guess that older runs keep. Default: a guess.",
        choices=("channels_first", "channels_last", "frames", "plain", FIRST_RELEASE_LAYOUT),
        initial=True,
    )
    observation_scale: tuple[int, ...] | None = option(
        None,
        "What each leaf of the observation is divided by. 0 follows its space: 255 for bytes up to 255, "
        "else 1. Default: from real observations, for bytes, pictures and boards.",
        at_least=0,
        initial=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.network is not None and self.network not in self.torso_names and ":" not in self.network:
            raise InputError(
                f"--network={self.network} must be {', '.join(self.torso_names)} or module:factory."
                + suggestion(self.network, self.torso_names)
            )

    @property
    def is_serial(self) -> bool:
        """Whether the learner's ops are so small that one thread runs them faster than several would."""
        return self.network == "mlp" and self.shards == 1


def may_pool(network: str | None) -> bool:
    """Returns whether a torso may use max pooling, whose gradient XLA cannot make deterministic on a GPU."""
    return network in ("pooled", "deep") or ":" in (network or "")


@dataclass(frozen=True, kw_only=True)
class OptimizerSettings(Checked):
    """Configures the optimiser, its learning rate and gradient clipping."""

    optimizer: str = option(
        "rmsprop",
        "rmsprop is TensorFlow 1's form of it. muon steps the large kernels, and leaves the rest to adam.",
        choices=("rmsprop", "adam", "muon"),
        fixed=True,
    )
    learning_rate: float | None = option(
        6e-4,
        f"The step size at frame 0. auto suits adam: {PICTURE_RATE} if the observation has a picture, and "
        f"{VECTOR_RATE} if not.",
        at_least=0,
    )
    anneal_learning_rate: bool = option(True, "Lower the rate linearly, to 0 at --total_frames.")
    optimizer_epsilon: float = option(0.01, "Inside the root for rmsprop, outside it for adam.", above=0)
    rmsprop_decay: float = option(0.99, "Decay of the mean square.", at_least=0, below=1)
    rmsprop_momentum: float = option(0.0, "Momentum of the step.", at_least=0, below=1)
    muon_weight_decay: float = option(
        0.0, "Each step takes this share, times the learning rate, off muon's kernels.", at_least=0
    )
    max_gradient_norm: float = option(40.0, "Clip the gradient's global norm to this. 0 is off.", at_least=0)


@dataclass(frozen=True, kw_only=True)
class RewardSettings(Checked):
    """Configures the discount, and the clipping and scaling of rewards."""

    discount: float = option(0.99, "The discount per step.", at_least=0, at_most=1)
    reward_clipping: str = option(
        "unit",
        "For learning only. unit clips to [-1, 1]. asymmetric is 5 tanh(r/5), times 0.3 if r is negative.",
        choices=("unit", "asymmetric", "none"),
    )
    reward_scale: float = option(1.0, "Multiplies rewards for learning, after any clipping.", above=0)
    normalise_rewards: bool = option(
        False,
        "Divide rewards by the running deviation of the discounted return, and clip them to ±10, before "
        "--reward_scale.",
        fixed=True,
    )


@dataclass(frozen=True, kw_only=True)
class TrainingSettings(Checked):
    """Holds the groups of settings that all algorithms share. Each extends it with groups of its own."""

    presets: ClassVar[str] = ""
    """The algorithm whose packaged flagfiles suit these settings, if any."""

    run: RunSettings = RunSettings()
    steering: SteeringSettings = SteeringSettings()
    environment: EnvironmentSettings = EnvironmentSettings()
    acting: ActingSettings = ActingSettings()
    model: NetworkSettings = NetworkSettings()
    optimization: OptimizerSettings = OptimizerSettings()
    rewards: RewardSettings = RewardSettings()
    placement: PlacementSettings = PlacementSettings()

    def __post_init__(self) -> None:
        super().__post_init__()
        ports = {self.acting.port, split_address(self.placement.address)[1]} - {None}
        if self.placement.role == "learner" and len(ports) > 1:
            raise InputError("--port and --address name different ports. Leave one of them out.")

    @property
    def environments_per_step(self) -> int:
        """The fewest unrolls in one gradient step."""
        return self.acting.batch_size

    @property
    def can_repeat_on_gpu(self) -> bool:
        """Whether deterministic ops would make the same seed give the same weights."""
        return self.acting.synchronous and not (self.model.xla and may_pool(self.model.network))

    def implied_values(self) -> dict[str, object]:
        """Returns the values that some of these settings force on others."""
        return {}

    def require_within(self, memory_bytes: int) -> None:
        """Refuses sizes that so much memory could never hold. It needs no TensorFlow or environment."""
        for flags, needed in self.memory_floors().items():
            if needed > _MOST_TIMES_MEMORY * memory_bytes:
                raise InputError(
                    f"{flags} would take at least {needed / 10**9:,.0f} GB, and this process may use "
                    f"{memory_bytes / 1e9:.1f} GB. Choose a smaller size."
                )

    def memory_floors(self) -> dict[str, int]:
        """Returns lower bounds on memory in bytes, for any environment, keyed by the flags that set them."""
        acting, model = self.acting, self.model
        environments = (acting.num_actors or 1) * (acting.envs_per_actor or 1)
        unroll_bytes = acting.unroll_length * LEAST_BYTES_PER_STEP
        weights = sum(a * b for a, b in itertools.pairwise((1, *model.mlp_sizes, 1)))
        return {
            "--batch_size, --unroll_length and --queue_batches": (
                acting.batch_size * acting.queue_batches * unroll_bytes
            ),
            "--num_actors and --envs_per_actor": environments * unroll_bytes,
            # With gradients and the optimiser's two slots, a float32 weight takes 16 bytes.
            "--mlp_sizes": 16 * weights,
            "--core_size": 16 * 3 * model.core_size**2,
        }
