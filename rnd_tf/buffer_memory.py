"""Tells the user at start-up what the predictor's buffer will cost in memory."""

import statistics
from collections.abc import Iterator

from rl_core.environments.random_play import random_play
from rl_core.environments.specs import EnvironmentSpec
from rl_core.training.memory import compressed_size, memory_warning
from rnd_tf.frames import newest_frames
from rnd_tf.settings import BOOKKEEPING_BYTES_PER_FRAME, RndSettings

_SAMPLE_STEPS = 50
_BYTES_PER_TABLE = 3_000_000


def buffer_bytes(spec: EnvironmentSpec, settings: RndSettings) -> float:
    """Estimates the full buffer's size from a little real play, compressed as Reverb will compress it."""
    predictor = settings.predictor
    frame_bytes = statistics.fmean(
        compressed_size(frame)
        for chunk in random_play(settings.environment, seed=0, threads=1, size=1, steps=_SAMPLE_STEPS)
        for frame in newest_frames(spec.observation, chunk)
    )
    frames = predictor.buffer_rollouts * settings.rollout_steps
    tables = predictor.buffer_rollouts if predictor.sampler == "exponential" else 1
    return frames * (frame_bytes + BOOKKEEPING_BYTES_PER_FRAME) + tables * _BYTES_PER_TABLE


def describe_buffer(spec: EnvironmentSpec, settings: RndSettings, is_resumed: bool) -> Iterator[str]:
    """Yields the start-up summary's lines on the buffer's size and memory."""
    if not settings.has_buffer:
        return
    predictor, needed = settings.predictor, buffer_bytes(spec, settings)
    frames = predictor.buffer_rollouts * settings.rollout_steps
    yield f"Buffer: {predictor.sampler}, {frames:,} frames, about {needed / 1e9:.2f} GB when full."
    yield from memory_warning(needed, "buffer_rollouts")
    if is_resumed:
        yield "Checkpoints hold no buffer, so it refills."
