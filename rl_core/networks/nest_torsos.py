"""Torsos that take apart the one vector in which a nest's encoded leaves arrive."""

import math
from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

from rl_core.environments import nests
from rl_core.stack import Layer

Shape = tuple[int, ...]


def split_leaves(joined: tf.Tensor, shapes: Sequence[Shape]) -> list[tf.Tensor]:
    """Returns each leaf of [N, size] in its own shape."""
    pieces = tf.split(joined, [math.prod(shape) for shape in shapes], -1)
    return [tf.reshape(piece, (-1, *shape)) for piece, shape in zip(pieces, shapes, strict=True)]


class PicturesAndRest(Layer):
    """Gives each picture a torso of its own and all other leaves one together, and joins their features."""

    def __init__(
        self,
        shapes: Sequence[Shape],
        is_picture: Sequence[bool],
        for_picture: Callable[[Shape], keras.layers.Layer],
        for_rest: Callable[[], keras.layers.Layer],
    ) -> None:
        super().__init__()
        self._shapes, self._is_picture = tuple(shapes), tuple(is_picture)
        pictures = [for_picture(shape) for shape, own in zip(shapes, is_picture, strict=True) if own]
        self.branches = pictures if all(is_picture) else [*pictures, for_rest()]
        self(tf.zeros((1, sum(map(math.prod, shapes)))))

    def call(self, joined: tf.Tensor) -> tf.Tensor:
        leaves = list(zip(split_leaves(joined, self._shapes), self._is_picture, strict=True))
        inputs = [leaf for leaf, is_picture in leaves if is_picture]
        if rest := [
            tf.reshape(x, (-1, math.prod(x.shape[1:]))) for x, is_picture in leaves if not is_picture
        ]:
            inputs.append(tf.concat(rest, -1))
        return tf.concat([branch(own) for branch, own in zip(self.branches, inputs, strict=True)], -1)


class WholeNest(Layer):
    """Gives a user's torso the encoded leaves in the dicts and tuples that the environment has."""

    def __init__(
        self, torso: keras.layers.Layer, paths: Sequence[nests.Path], shapes: Sequence[Shape]
    ) -> None:
        super().__init__()
        self.torso = torso
        self._as_nest = lambda joined: nests.build(paths, split_leaves(joined, shapes))

    def call(self, joined: tf.Tensor) -> tf.Tensor:
        return self.torso(self._as_nest(joined))
