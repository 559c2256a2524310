"""Everything that differs between TensorFlow 2.15, with Keras 2, and today's TensorFlow, with Keras 3.

The rest of the code sees Keras 2's behaviour on both: weights are `tf.Variable`s in the same order, and a
checkpoint finds them under the same names.
"""

import math
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from rl_core.errors import InputError

IS_KERAS_3 = not keras.__version__.startswith("2.")

if (_backend := keras.backend.backend()) != "tensorflow":
    raise InputError(
        f"Keras runs on {_backend} here, and this needs TensorFlow. Set KERAS_BACKEND=tensorflow."
    )


class Cuda(NamedTuple):
    """What a TensorFlow release was built for. Cards are given by their compute capability."""

    libraries: str
    oldest_card: tuple[int, int]
    first_without_binaries: tuple[int, int]
    first_unusable: tuple[float, int]
    remedy: str
    """What to do about a card that it does not support."""


CUDA = (
    Cuda("CUDA 12.5 and cuDNN 9", (6, 0), (10, 0), (math.inf, 0), "Use Python 3.11, or --device=cpu.")
    if IS_KERAS_3
    else Cuda("CUDA 12.2 and cuDNN 8", (5, 0), (9, 0), (10, 0), "Use Python 3.13, or --device=cpu.")
)


class Layer(keras.layers.Layer):
    """A layer that makes its weights and sublayers in `__init__`."""

    def __init__(self) -> None:
        super().__init__()
        self.built = True  # Or Keras 3 would trace a trial call, and then refuse any change of sublayer.

    def new_variable(
        self, name: str, shape: tuple[int, ...], value: float, dtype: str = "float32", trainable: bool = False
    ) -> tf.Variable:
        """Adds a weight that is filled with `value`. Keras 3 would not track a bare `tf.Variable`."""

        def filled(*_: Any, **__: Any) -> tf.Tensor:  # Keras 3's constant would round a float64 to float32.
            return tf.constant(value, dtype, shape)

        weight = self.add_weight(name=name, shape=shape, dtype=dtype, initializer=filled, trainable=trainable)
        return as_tf_variable(weight)


class _Keras3Model(keras.Model):
    """A model with the properties of Keras 2's. Its `variables` leave out the layers' random states."""

    def __init__(self) -> None:
        super().__init__()
        self.built = True
        self.distribute_strategy = tf.distribute.get_strategy()

    @property
    def weights(self) -> list[tf.Variable]:
        return [as_tf_variable(weight) for weight in _weights(self)]

    @property
    def trainable_weights(self) -> list[tf.Variable]:
        return [as_tf_variable(weight) for weight in _weights(self) if weight.trainable]

    variables, trainable_variables = weights, trainable_weights


Model: Any = _Keras3Model if IS_KERAS_3 else keras.Model


def as_tf_variable(weight: Any) -> tf.Variable:
    """Returns the `tf.Variable` that holds a Keras weight's value."""
    return weight.value if IS_KERAS_3 and isinstance(weight, keras.Variable) else weight


def make_checkpoint(**objects: Any) -> tf.train.Checkpoint:
    """Returns a `tf.train.Checkpoint` of the objects' present variables, which either stack can read."""
    if not IS_KERAS_3:
        return tf.train.Checkpoint(**objects)
    stand_ins: dict[int, tuple[Any, tf.Module]] = {}

    def stand_in(thing: Any) -> Any:
        if _is_weight(thing):
            return as_tf_variable(thing)
        if id(thing) not in stand_ins:
            stand_ins[id(thing)] = thing, (module := tf.Module())
            for name, part in _parts(thing).items():
                module._track_trackable(stand_in(part), name)
        return stand_ins[id(thing)][1]

    return tf.train.Checkpoint(**{name: stand_in(thing) for name, thing in objects.items()})


def _parts(thing: Any) -> dict[str, Any]:
    """Returns what a Keras 3 layer, a module or a container holds, by the names that Keras 2 gives."""
    if isinstance(thing, keras.Sequential | keras.Function):
        layers = [layer for layer in thing.layers if _weights(layer)]
        return {f"layer_with_weights-{index}": layer for index, layer in enumerate(layers)}
    if isinstance(thing, dict | list | tuple):
        items = thing.items() if isinstance(thing, dict) else enumerate(thing)
        return {str(key): item for key, item in items if _may_hold_weights(item)}
    if not isinstance(thing, keras.layers.Layer):
        return tf.train.TrackableView.children(thing)
    # Keras 3 wraps the containers that a layer is given, and keeps its own books in plain ones.
    attributes = {
        name: value
        for name, value in vars(thing).items()
        if _may_hold_weights(value) and type(value) not in (dict, list)
    }
    own = {weight.name: weight for weight in thing._trainable_variables + thing._non_trainable_variables}
    if isinstance(thing, keras.layers.DepthwiseConv1D | keras.layers.DepthwiseConv2D):
        own["depthwise_kernel"] = own["kernel"]
    return own | attributes


def _weights(layer: Any) -> list[Any]:
    """Returns a Keras 3 layer's weights in Keras 2's order, by which the optimiser numbers its slots."""
    members = [member for part in _parts(layer).values() for member in _members(part)]
    own = [member for member in members if _is_weight(member)]
    inner = [weight for member in members if not _is_weight(member) for weight in _weights(member)]
    ordered = (
        inner + own if isinstance(layer, keras.Model) else sorted(own + inner, key=lambda w: not w.trainable)
    )
    return list({id(as_tf_variable(weight)): weight for weight in ordered}.values())


def _members(thing: Any) -> list[Any]:
    """Returns the weights and layers in an attribute, which may be a container of them."""
    if _is_weight(thing) or isinstance(thing, keras.layers.Layer):
        return [thing]
    return [member for part in _parts(thing).values() for member in _members(part)]


def _may_hold_weights(thing: Any) -> bool:
    if isinstance(thing, dict | list | tuple):
        return bool(_parts(thing))
    return isinstance(thing, tf.Module | keras.layers.Layer) or _is_weight(thing)


def _is_weight(thing: Any) -> bool:
    return isinstance(thing, tf.Variable | keras.Variable)
