"""Training from a program, which has threads, logging and functions of its own."""

import functools
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import impala_tf
from rl_core import Callback, InputError, evaluate
from rl_core.storage.record import read_record
from tests.harness import SMALL, as_policy, read_lines, small_network, task, user_task
from tests.user_tasks import Chosen


def paying(size):
    def make():
        return Chosen(size=size, actions=1)

    return make


def test_calls_in_threads_and_within_each_other_keep_their_own_environments(tmp_path):
    class Nesting(Callback):
        def on_start(self, run):
            train(3)

    def train(size):
        hooks = [Nesting()] if size == 1 else []
        impala_tf.train(paying(size), run_dir=tmp_path / str(size), callbacks=hooks, **SMALL)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(train, (1, 2)))
    for size in (1, 2, 3):
        assert {line["return"] for line in read_lines(tmp_path / str(size) / "episodes.jsonl")} == {8 * size}


def test_a_partials_arguments_are_recorded_and_what_cannot_be_is_said(tmp_path, capsys):
    def train(env, folder="a", **values):
        return impala_tf.train(env, run_dir=tmp_path / folder, **SMALL | {"total_frames": 20} | values)

    train(functools.partial(Chosen, 1, size=np.float32(2)))
    assert read_record(tmp_path / "a").values["env"] == "__main__:Chosen(1;size=2.0)"
    with pytest.raises(InputError, match=r"cannot be resumed with --env=__main__:Chosen\(1;size=3"):
        train(functools.partial(Chosen, 1, size=3))
    assert "cannot be recorded" not in capsys.readouterr().out
    train(paying(1), "b")
    assert "make cannot be recorded" in capsys.readouterr().out

    record = json.loads((path := tmp_path / "a" / "run.json").read_text())
    record["settings"]["env"] = "__main__:env"  # The first release's name for any partial.
    path.write_text(json.dumps(record))
    assert train(functools.partial(Chosen, 1), total_frames=60).description["frames"] >= 60


def test_a_preset_may_be_a_path_that_names_the_environment_and_the_folder(tmp_path):
    own = f"--env={user_task('Chosen')} --run_dir={tmp_path / 'run'} --env_kwargs.size=3"
    (path := tmp_path / "mine.flags").write_text(f"--flagfile=pendulum.flags\n{own}")
    impala_tf.train(preset=path, discount=0.25, **SMALL | {"total_frames": 20})
    impala_tf.train(preset=str(path), total_frames=40)
    values = read_record(tmp_path / "run").values
    assert (values["discount"], values["env_kwargs"], values["optimizer"]) == (0.25, '{"size": 3}', "adam")


def test_a_programs_logging_and_streams_are_as_they_were(tmp_path):
    program = f"""
import logging, os, sys
import impala_tf
before = sys.stdout, sys.stderr, os.fstat(2).st_ino
impala_tf.train("CartPole-v1", run_dir={str(tmp_path)!r}, **{SMALL})
assert before == (sys.stdout, sys.stderr, os.fstat(2).st_ino)
logging.basicConfig(level=logging.INFO, format="mine: %(message)s")
logging.info("heard")
logging.getLogger("tensorflow").error("also heard")
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=300)
    assert result.returncode == 0 and "mine: heard" in result.stderr, result.stderr
    assert "also heard" in result.stderr and "closed file" not in result.stderr


@pytest.mark.parametrize(
    ("env", "observation", "more", "message"),
    [
        (task("Colour"), 0.5, {}, "observation must be uint8, which cannot hold"),
        (task("Colour"), 256, {}, "observation must be uint8"),
        (user_task("Signal"), np.nan, {}, "observation holds NaN"),
        (task("Memory"), 99, {}, "observation must lie from 0 to 3, but is 99"),
        (task("Memory"), 1, {"states": np.zeros((1, 16))}, "no input states.*Did you mean state"),
        (
            task("Memory"),
            1,
            {"state": np.zeros((3, 16))},
            "state is a batch of 3, but the observation .* of 1",
        ),
        (task("Memory"), 1, {"reward": [np.inf]}, "reward holds NaN or infinity"),
    ],
)
def test_a_policy_names_a_wrong_input(env, observation, more, message):
    policy = as_policy(*small_network(env=env, recurrent=True))
    shape = (1, *policy.description["observation"]["shape"])
    assert policy.respond(np.ones(shape))["value"].shape == (1,)
    with pytest.raises(InputError, match=message):
        policy.respond(np.full(shape, observation), **more)


def test_a_seed_decides_an_evaluation_that_draws_from_the_global_generator():
    policy, expected = (
        as_policy(*small_network(env=user_task("GlobalSignal"))),
        np.random.RandomState(5).rand(),
    )
    np.random.seed(5)
    first, other = (evaluate(policy, seed=seed)["returns"] for seed in (0, 1))
    assert np.random.rand() == expected
    assert evaluate(policy, seed=0)["returns"] == first != other


def test_each_episode_of_an_evaluation_says_how_it_ended():
    result = evaluate(as_policy(*small_network(env=task("Counting"))), episodes=17)
    assert result["endings"] == ["terminated", "truncated", *["terminated"] * 15]
