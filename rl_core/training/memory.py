"""Tells the user at start-up what replay will cost in memory."""

import contextlib
import math
from collections.abc import Iterator

import psutil

from rl_core.acting.actor import Actor
from rl_core.algorithm import ReplayNeeds
from rl_core.environments.factory import make_environments
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.settings.training import TrainingSettings
from rl_core.system.machine import allotted_memory
from rl_core.transport.backends import stored_size
from rl_core.transport.records import RecordFormat

_SAMPLE_STEPS = 200
_BOOKKEEPING_BYTES_PER_UNROLL = 2000
# Later screens are busier than a game's first, and the allocator keeps some slack.
_MARGIN = 1.5


def memory_warning(needed: float, flag: str) -> Iterator[str]:
    """Yields a warning that names `flag`, if `needed` bytes are more than this process has left."""
    available = allotted_memory() - psutil.Process().memory_info().rss
    if needed > available:
        yield f"Warning: this process may use only {available / 1e9:.2f} GB more. Lower --{flag}."


def on_disk(settings: TrainingSettings) -> str:
    """Returns the end of a sentence on a buffer's size in memory."""
    saved = ", and at most that on disk after a stop, unless you pass --nosave_buffers"
    return saved if settings.steering.save_buffers else ""


def replay_bytes(steps: int, network: PolicyNetwork, settings: TrainingSettings) -> float:
    """Estimates the bytes that `steps` of replay take, from a little real play, stored as replay would."""
    length = settings.acting.unroll_length
    record_format = RecordFormat(network.spec, network.body.state_size, length)
    sizes = []
    with contextlib.closing(
        Actor(make_environments(settings.environment, 1, seed=0), network, seed=0)
    ) as actor:
        for _ in range(math.ceil(_SAMPLE_STEPS / length)):
            unroll = actor.unroll(length)
            assert unroll is not None
            sizes.append(stored_size(record_format.pack(unroll), settings.acting.transport))
    return steps / length * (_MARGIN * sum(sizes) / len(sizes) + _BOOKKEEPING_BYTES_PER_UNROLL)


def describe_replay(needs: ReplayNeeds, network: PolicyNetwork, settings: TrainingSettings) -> Iterator[str]:
    """Yields start-up lines on the replay buffer's size and memory."""
    needed = replay_bytes(needs.capacity_steps, network, settings)
    yield f"Replay: {needs.capacity_steps:,} steps, about {needed / 1e9:.2f} GB when full{on_disk(settings)}."
    yield from memory_warning(needed, "replay_steps")
