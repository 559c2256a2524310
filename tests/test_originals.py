"""Holds our whole updates to those that the original implementations made from the same inputs."""

import copy
import json
import math
from pathlib import Path

import pytest

from tests.originals.comparison import KINDS, compare, kinds_of, relative_error

# Baselines' ACER adds 1e-6 wherever it divides or takes a log, which uses up most of this.
TOLERANCE = 1e-4
FOLDER = Path(__file__).parent / "data" / "originals"
RECORDINGS = {path.name: json.loads(path.read_bytes()) for path in sorted(FOLDER.glob("*.json"))}


def allows_last_rows(recording):
    return "Two ways to feed" in str(recording.get("layout"))


def feeds():
    for name, recording in RECORDINGS.items():
        yield pytest.param(name, False, id=f"{name}-mid_rows")
        if allows_last_rows(recording):
            yield pytest.param(name, True, id=f"{name}-last_rows")


def assert_agrees(recording, last_rows=False):
    errors = compare(recording, last_rows)
    failures = [f"{name}: {error:.1e}" for name, error in errors.items() if error > TOLERANCE]
    assert not failures, "\n".join([f"Errors above {TOLERANCE:.0e}:", *failures])


def first_update(kind):
    """Returns a copy of a recording of that kind, cut to one update."""
    matches = [recording for recording in RECORDINGS.values() if kinds_of(recording) == [kind]]
    assert matches, f"{FOLDER} has no recording of {kind}."
    recording = copy.deepcopy(matches[0])
    for key in recording.keys() & {"batches", "rollouts", "expected"}:
        del recording[key][1:]
    return recording


@pytest.mark.parametrize(("name", "last_rows"), list(feeds()))
def test_updates_agree_with_the_original(name, last_rows):
    assert_agrees(RECORDINGS[name], last_rows)


def test_every_kind_is_recorded():
    assert {kind for recording in RECORDINGS.values() for kind in kinds_of(recording)} == set(KINDS)


def test_some_recording_is_fed_with_last_rows():
    assert any(map(allows_last_rows, RECORDINGS.values()))


@pytest.mark.parametrize("kind", KINDS)
def test_a_slightly_lower_discount_is_caught(kind):
    recording = first_update(kind)
    recording["settings"]["discount"] *= 0.995
    with pytest.raises(AssertionError, match=r"gradients of \w+ in update 0: \d\.\de-\d"):
        assert_agrees(recording)


def test_an_unrecognised_recording_fails():
    with pytest.raises(AssertionError, match="Unrecognised recording"):
        assert_agrees({"settings": {}, "batches": [{"observations": []}], "expected": [{"loss": 0.0}]})


def test_a_quantity_that_nothing_compares_fails():
    recording = first_update("impala")
    recording["expected"][0]["novelty"] = 0.0
    with pytest.raises(AssertionError, match="Nothing compares novelty"):
        assert_agrees(recording)


@pytest.mark.parametrize(
    ("ours", "theirs", "error"),
    [
        ([2, -4], [1, -4], 0.25),
        ([0.5, 0], [0, 0], 0.5),
        ([1, math.nan], [1, 1], math.inf),
        ([1], [1, 1], math.inf),
    ],
)
def test_an_error_is_relative_to_the_largest_recorded_value(ours, theirs, error):
    assert relative_error(ours, theirs) == error
