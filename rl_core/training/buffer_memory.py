"""Tells the user at start-up what the predictor's buffer will cost in memory."""

import statistics
from collections.abc import Iterator

from rl_core.bonuses.frames import newest_frames
from rl_core.environments.random_play import random_play
from rl_core.environments.specs import EnvironmentSpec
from rl_core.settings.bonus import BOOKKEEPING_BYTES_PER_FRAME, ExploringSettings
from rl_core.training.memory import memory_warning, on_disk
from rl_core.transport.backends import stored_size, uses_reverb

_SAMPLE_STEPS = 50
_BYTES_PER_TABLE = 3_000_000
_MEMORY_BYTES_PER_FRAME = 300


def buffer_bytes(spec: EnvironmentSpec, settings: ExploringSettings) -> float:
    """Estimates the full buffer's size from a little real play, compressed as the transport would."""
    predictor = settings.predictor
    transport = "memory" if settings.draws_by_room else settings.acting.transport
    frame_bytes = statistics.fmean(
        stored_size(frame, transport)
        for chunk in random_play(settings.environment, seed=0, threads=1, size=1, steps=_SAMPLE_STEPS)
        for frame in newest_frames(spec.observation, chunk)
    )
    frames = predictor.buffer_rollouts * settings.rollout_steps
    if not uses_reverb(transport):
        return frames * (frame_bytes + _MEMORY_BYTES_PER_FRAME)
    tables = predictor.buffer_rollouts if predictor.sampler == "exponential" else 1
    return frames * (frame_bytes + BOOKKEEPING_BYTES_PER_FRAME) + tables * _BYTES_PER_TABLE


def describe_buffer(spec: EnvironmentSpec, settings: ExploringSettings, is_resumed: bool) -> Iterator[str]:
    """Yields the start-up summary's lines on the buffer's size and memory."""
    if not settings.has_buffer:
        return
    predictor, needed = settings.predictor, buffer_bytes(spec, settings)
    frames = predictor.buffer_rollouts * settings.rollout_steps
    size = f"about {needed / 1e9:.2f} GB when full{on_disk(settings)}"
    yield f"Buffer: {predictor.sampler}, {frames:,} frames, {size}."
    yield from memory_warning(needed, "buffer_rollouts")
