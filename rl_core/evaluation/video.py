"""Writes pictures to an MP4."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

import imageio_ffmpeg
import numpy as np


@contextlib.contextmanager
def video_writer(
    path: Path, first: np.ndarray, frames_per_second: float
) -> Iterator[Callable[[np.ndarray], None]]:
    """Starts a video with the RGB frame `first`, and yields a function that adds another."""
    height, width, _ = first.shape
    # H.264 needs even sides; the default would stretch them to multiples of 16.
    encoder = imageio_ffmpeg.write_frames(
        str(path), (width, height), fps=frames_per_second, macro_block_size=2
    )

    def add(picture: np.ndarray) -> None:
        encoder.send(np.ascontiguousarray(picture))

    with contextlib.closing(encoder):
        encoder.send(None)
        add(first)
        yield add
