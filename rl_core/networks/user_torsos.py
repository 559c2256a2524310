"""Builds the torso of `--network=module:factory`, and finds what in it needs care."""

import inspect
import re
import weakref
from collections.abc import Callable, Iterator, Sequence

import keras
import tensorflow as tf

from rl_core.environments import nests
from rl_core.errors import InputError
from rl_core.networks.nest_torsos import Shape, WholeNest
from rl_core.stack import as_tf_variable
from rl_core.system.plugins import find_factory, is_from_script

Adapter = Callable[[keras.layers.Layer], list[keras.layers.Layer]]

_TRIAL_BATCH = 7
_OF_SEQUENCES, _OF_OTHER_SHAPES = re.compile("1D|Attention"), re.compile("2D|Reshape|Lambda")
_OF_TRAINING_MODE = re.compile("Dropout|Noise|BatchNorm|^Random")
_in_use: weakref.WeakValueDictionary[int, tf.Variable] = weakref.WeakValueDictionary()


def user_torso(
    reference: str, input_shape: Shape, leaves: Sequence[tuple[nests.Path, Shape]] = ()
) -> keras.layers.Layer:
    """Builds the torso on the first form of its input that it takes.

    A nest comes as a nest, or else as its only leaf or as one vector. A table of two axes comes with a third
    for channels, or else as it is.
    """
    factory = find_factory(reference, "network")
    if factory is None and is_from_script(reference):
        raise InputError(
            f"The torso {reference} was defined in the program that trained. Use the run's export/, which "
            "needs no code, or pass the torso to the algorithm's `load` in Python."
        )
    failures: dict[str, Exception] = {}
    for form, adapt in _forms(input_shape, leaves):
        try:
            if factory is None:
                raise LookupError("The module has no such function.")
            torso = _built(adapt(layer := factory()), input_shape)
        except Exception as error:
            failures[form] = error
            continue
        if any(id(as_tf_variable(weight)) in _in_use for weight in layer.trainable_weights):
            weights, layer = layer.get_weights(), _copy(reference, layer)
            torso = _built(adapt(layer), input_shape)
            layer.set_weights(weights)
        _in_use.update({id(variable): variable for variable in map(as_tf_variable, layer.trainable_weights)})
        return torso
    tried = " ".join(
        f"On inputs of {form}: {type(error).__name__}: {error}" for form, error in failures.items()
    )
    raise InputError(
        f"--network={reference} must name a function of no arguments that returns a new Keras layer for "
        f"batches of these observations. {tried}"
    ) from next(iter(failures.values()))


def takes_whole_nest(torso: keras.layers.Layer) -> bool:
    return any(isinstance(layer, WholeNest) for layer in torso._flatten_layers())


def layers_with_training_mode(torso: keras.layers.Layer) -> list[str]:
    """Returns the kinds of layer in `torso` that would behave otherwise with training=True."""

    def has_one(layer: keras.layers.Layer) -> bool:
        if type(layer).__module__.startswith("keras"):
            rates = [getattr(layer, name, 0) for name in ("dropout", "recurrent_dropout")]
            return bool(_OF_TRAINING_MODE.search(type(layer).__name__)) or any(
                isinstance(r, float) and r for r in rates
            )
        return "training" in inspect.signature(layer.call).parameters and not list(
            layer._flatten_layers(False)
        )

    return sorted({type(layer).__name__ for layer in torso._flatten_layers() if has_one(layer)})


def _forms(shape: Shape, leaves: Sequence[tuple[nests.Path, Shape]]) -> Iterator[tuple[str, Adapter]]:
    def reshaped(to: Shape) -> list[keras.layers.Layer]:
        return [] if to == shape else [keras.layers.Reshape(to)]

    def with_channel(layer: keras.layers.Layer) -> list[keras.layers.Layer]:
        # Keras 2's layers for sequences would take the rows for more batch axes, without a word.
        kinds = " ".join(type(inner).__name__ for inner in layer._flatten_layers())
        if _OF_SEQUENCES.search(kinds) and not _OF_OTHER_SHAPES.search(kinds):
            raise ValueError("It has a layer for sequences.")
        return [*reshaped(own), layer]

    own = leaves[0][1] if len(leaves) == 1 else shape
    if leaves:
        paths, shapes = zip(*leaves, strict=True)
        yield f"shapes {nests.build(paths, shapes)}", lambda layer: [WholeNest(layer, paths, shapes)]
    if len(own) == 3 and own[-1] == 1:
        yield f"shape {own}", with_channel
        yield f"shape {own[:2]}", lambda layer: [*reshaped(own[:2]), layer]
    else:
        yield f"shape {own}", lambda layer: [*reshaped(own), layer]


def _built(layers: list[keras.layers.Layer], input_shape: Shape) -> keras.layers.Layer:
    torso = keras.Sequential([*layers, keras.layers.Flatten()])
    if (rows := torso(tf.zeros((_TRIAL_BATCH, *input_shape))).shape[0]) != _TRIAL_BATCH:
        raise ValueError(f"It returned {rows} rows for a batch of {_TRIAL_BATCH}.")
    return torso


def _copy(reference: str, layer: keras.layers.Layer) -> keras.layers.Layer:
    """Copies a layer that another network has, or each actor's weights would overwrite the learner's."""
    try:
        classes = {type(inner).__name__: type(inner) for inner in layer._flatten_layers()}
        with keras.utils.custom_object_scope(classes):
            return type(layer).from_config(layer.get_config())
    except Exception as error:
        raise InputError(
            f"--network={reference} returns the same trainable layer at each call, and it cannot be copied "
            f"({error}). Each actor needs its own, so make or load it inside the function."
        ) from None
