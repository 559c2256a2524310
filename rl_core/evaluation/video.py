"""Writes pictures to an MP4."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

import imageio_ffmpeg
import numpy as np

from rl_core.errors import RunError


@contextlib.contextmanager
def video_writer(
    path: Path, first: np.ndarray, frames_per_second: float
) -> Iterator[Callable[[np.ndarray], None]]:
    """Starts a video with the RGB frame `first`, and yields a function that adds another."""
    height, width, _ = _as_rgb_bytes(first).shape
    # H.264 needs even sides; the default would stretch them to multiples of 16.
    encoder = imageio_ffmpeg.write_frames(
        str(path), (width, height), fps=frames_per_second, macro_block_size=2
    )

    def add(picture: np.ndarray) -> None:
        encoder.send(_as_rgb_bytes(picture))

    with contextlib.closing(encoder):
        encoder.send(None)
        add(first)
        yield add


def _as_rgb_bytes(picture: np.ndarray) -> np.ndarray:
    """Converts a grey, RGB or RGBA picture of any type. Floats that stay within 1 are shares of 255."""
    picture = picture[..., None] if picture.ndim == 2 else picture
    if picture.ndim != 3 or picture.shape[2] not in (1, 3, 4):
        raise RunError(f"render() returned shape {picture.shape}, and a video needs (height, width, 3).")
    picture = np.broadcast_to(picture[..., :3], (*picture.shape[:2], 3))
    if picture.dtype.kind in "fb" and picture.max() <= 1:
        picture = np.rint(picture * 255.0)
    return np.ascontiguousarray(picture.clip(0, 255), np.uint8)
