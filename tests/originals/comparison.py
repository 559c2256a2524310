"""Measures how far our updates are from a recording's."""

import math

import numpy as np

from tests.originals import acer, acer_continuous, impala, rnd

KINDS = {"impala": impala, "acer": acer, "acer_continuous": acer_continuous, "rnd": rnd}

# An update moves weights so little that their own size would hide an error in it.
_STARTS = {"weights_after": "weights", "average_after": "average_weights"}


def kinds_of(recording):
    """Lists the kinds whose keys the recording has, at its top or in its batches."""
    keys = set(recording).union(*recording.get("batches", []), *recording.get("rollouts", []))
    return [kind for kind, module in KINDS.items() if keys >= module.KEYS]


def compare(recording, last_rows=False):
    """Makes the recorded updates, and returns the error of everything expected of each, by name."""
    kinds = kinds_of(recording)
    assert len(kinds) == 1, f"Unrecognised recording: its keys fit {kinds or 'no kind'}."
    # Run to the end first, so that a failure below leaves nothing patched.
    updates = list(KINDS[kinds[0]].run(recording, last_rows))
    errors = {}
    for index, (ours, expected) in enumerate(zip(updates, recording["expected"], strict=True)):
        assert expected, f"Nothing is expected of update {index}."
        for name, theirs in expected.items():
            assert name in ours, f"Nothing compares {name}."
            if isinstance(theirs, dict):
                start = recording[_STARTS[name]] if name in _STARTS else None
                for layer, error in _layer_errors(ours[name], theirs, start).items():
                    errors[f"{name} of {layer} in update {index}"] = error
            else:
                errors[f"{name} in update {index}"] = relative_error(ours[name], theirs)
    return errors


def relative_error(ours, theirs):
    """Returns max|ours − theirs| / max|theirs|, or the numerator alone if theirs are all zero."""
    ours, theirs = np.asarray(ours, np.float64), np.asarray(theirs, np.float64)
    if ours.shape != theirs.shape or not np.isfinite([ours, theirs]).all():
        return math.inf
    return np.abs(ours - theirs).max() / (np.abs(theirs).max() or 1.0)


def _layer_errors(ours, theirs, start):
    """Judges each kernel with its bias, whose gradient alone may be nothing but rounding."""
    layers = {}
    for name in theirs:
        assert name in ours, f"Nothing compares {name}."
        layers.setdefault(name.partition("/")[0], []).append(name)

    def joined(arrays, names):
        return np.concatenate([np.ravel(arrays[name]) for name in names])

    errors = {}
    for layer, names in layers.items():
        origin = joined(start, names) if start else 0.0
        errors[layer] = relative_error(joined(ours, names) - origin, joined(theirs, names) - origin)
    return errors
