"""Callbacks, evaluation during training and early stopping."""

import io
import threading
from types import SimpleNamespace

import numpy as np
import pytest

import impala_tf
from rl_core import Callback, InputError, RunError, evaluate, load_export
from rl_core.storage.checkpoints import Progress
from rl_core.storage.record import read_record
from rl_core.system.seeds import Stream, derive_seed
from rl_core.training.metrics import MetricsTracker
from tests.harness import SMALL, read_lines, same_weights, small_run, snapshot, task, user_task

ALGORITHMS = ["impala", "acer", "rnd"]
SIGNAL = {"env": user_task("Signal"), "synchronous": True, "transport": "memory", "log_seconds": 0.0}
LEARNS = SIGNAL | {"optimizer": "adam", "optimizer_epsilon": 1e-5, "learning_rate": 0.03, "discount": 0.0}


class Watching(Callback):
    def __init__(self):
        self.events, self.policies = [], []

    def on_start(self, run):
        self.events.append("start")
        self.policies.append(run.policy())

    def on_log(self, run, metrics):
        assert metrics["frames"] == run.frames
        metrics.update(double=np.float32(2 * run.frames), note="text", unknown=float("nan"))

    def on_evaluation(self, run, result):
        self.events.append(("evaluation", result["frames"], result["mean_return"]))

    def on_checkpoint(self, run, path):
        assert (path / "progress.json").exists()
        self.events.append("checkpoint")

    def on_end(self, run):
        self.events.append(("end", (run.folder / "export").exists()))
        self.policies.append(run.policy())


class StopsAt60(Callback):
    def on_update(self, run):
        if run.frames >= 60:
            run.stop()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_watching_and_evaluating_leave_training_as_it_was(tmp_path, algorithm):
    values, watching = SIGNAL | {"env": user_task("GlobalSignal")}, Watching()
    plain = small_run(tmp_path / "plain", algorithm, **values)
    result = small_run(tmp_path / "run", algorithm, **values, evaluate_every=70, hooks=[watching])
    assert same_weights(result.network.get_weights(), plain.network.get_weights())

    lines, evaluations = (read_lines(result.folder / f"{name}.jsonl") for name in ("metrics", "evaluations"))
    assert all((x["double"], x["note"], x["unknown"]) == (2 * x["frames"], "text", None) for x in lines)
    due = [min(x["frames"] for x in lines if x["frames"] >= mark) for mark in (70, 140, 200)]
    assert [(x["frames"], x["episodes"]) for x in evaluations] == [(frames, 10) for frames in due]
    told = [event[1:] for event in watching.events if event[0] == "evaluation"]
    assert told == [(x["frames"], x["mean_return"]) for x in evaluations]
    assert [watching.events[0], *watching.events[-2:]] == ["start", "checkpoint", ("end", True)]
    first, last = (policy.network.get_weights() for policy in watching.policies)
    assert same_weights(last, result.network.get_weights()) and not same_weights(first, last)


def test_the_best_checkpoint_has_the_weights_of_the_best_evaluation(tmp_path):
    small_run(tmp_path, **LEARNS, evaluate_every=40, score_window=1, total_frames=160)
    # A huge rate then spoils the policy.
    ruin = {"learning_rate": 30.0, "entropy_cost": 100.0, "anneal_learning_rate": False}
    small_run(tmp_path, **LEARNS | ruin, evaluate_every=40, score_window=1, total_frames=300)
    evaluations = read_lines(tmp_path / "evaluations.jsonl")
    top = max(evaluations, key=lambda line: (line["mean_return"], line["frames"]))
    best = evaluate(impala_tf.load(tmp_path, "best"), episodes=10, seed=derive_seed(1, Stream.EVALUATION))
    assert (best["frames"], best["mean_return"]) == (top["frames"], top["mean_return"])
    assert top != evaluations[-1]


@pytest.mark.parametrize("every", [0, 100])
def test_a_run_ends_at_its_goal_and_trains_on_towards_a_higher_one(tmp_path, every):
    values = LEARNS | {"evaluate_every": every, "total_frames": 10**6}

    def scores():
        if every:
            return [line["mean_return"] for line in read_lines(tmp_path / "evaluations.jsonl")]
        return [x["recent_return"] for x in read_lines(tmp_path / "metrics.jsonl") if x["episodes"] >= 20]

    result = small_run(tmp_path, **values, stop_at_return=6)
    assert result.finished and max(scores()[:-1]) < 6 <= scores()[-1]
    assert load_export(tmp_path / "export").description["frames"] == result.progress.frames
    assert read_lines(tmp_path / "metrics.jsonl")[-1]["reached_goal"]
    before, output = snapshot(tmp_path), io.StringIO()
    small_run(tmp_path, **values, stop_at_return=6, output=output)
    assert snapshot(tmp_path) == before and "raise --stop_at_return" in output.getvalue()
    assert small_run(tmp_path, **values, stop_at_return=7.8).progress.frames > result.progress.frames
    assert max(scores()[:-1]) < 7.8 <= scores()[-1]


def test_a_callback_stops_its_own_run_and_no_other(tmp_path):
    shared, names = threading.Event(), [f"{__name__}:StopsAt60"]
    policy = impala_tf.train(task("Vector"), run_dir=tmp_path, stop=shared, callbacks=names, **SMALL)
    assert 60 <= policy.description["frames"] < 80 and not shared.is_set()
    assert read_record(tmp_path).values["callbacks"] == names[0] and not (tmp_path / "export").exists()
    assert impala_tf.train(run_dir=tmp_path, callbacks=[]).description["frames"] >= 200


@pytest.mark.parametrize("hook", ["on_start", "on_log", "on_evaluation", "on_checkpoint", "on_end"])
def test_a_callbacks_exception_saves_the_run_and_names_it(tmp_path, hook):
    faulty, watching = type("Faulty", (Callback,), {hook: lambda *_: 1 / 0}), Watching()
    with pytest.raises(RunError, match=f"callback Faulty failed in {hook} with ZeroDivisionError") as error:
        small_run(tmp_path, **SIGNAL, evaluate_every=70, hooks=[faulty, watching])
    frames = impala_tf.load(tmp_path).description["frames"]
    assert f"saved at {frames} frames" in str(error.value) and (frames >= 200) == (hook == "on_end")
    assert [0, *(line["frames"] for line in read_lines(tmp_path / "metrics.jsonl"))][-1] == frames
    assert isinstance(error.value.__cause__, ZeroDivisionError) and watching.events[-1][0] == "end"


def test_a_metric_that_cannot_be_logged_is_named(tmp_path):
    class Listing(Callback):
        def on_log(self, run, metrics):
            metrics["many"] = [1, 2]

    with pytest.raises(RunError, match=r"Listing failed in on_log.*metric many must be one number"):
        small_run(tmp_path, **SIGNAL, hooks=[Listing()])
    assert len(read_lines(tmp_path / "metrics.jsonl")) == 1


@pytest.mark.parametrize(
    ("callback", "message"),
    [("nowhere:Hook", "importing"), ("json:JSONDecoder", "no rl_core.Callback"), (len, "without arguments")],
)
def test_a_bad_callback_is_refused_before_anything_is_written(tmp_path, callback, message):
    with pytest.raises(InputError, match=message):
        impala_tf.train(task("Vector"), run_dir=tmp_path / "run", callbacks=[callback])
    assert not list(tmp_path.iterdir())


def test_a_resume_drops_only_the_evaluations_that_no_checkpoint_covers(tmp_path):
    small_run(tmp_path, **SIGNAL, total_frames=40)
    path, mine = tmp_path / "evaluations.jsonl", '{"updates": 99, "by": "me"}\n'
    path.write_text(mine + '{"frames": 60, "updates": 99, "seconds": 1, "mean_return": 8}\n')
    small_run(tmp_path, **SIGNAL, total_frames=80)
    assert path.read_text() == mine


def test_a_goal_on_several_games_is_their_mean_return_and_not_their_fitness():
    returns = {"ALE/Pong-v5": [20.0], "ALE/Breakout-v5": [10.0]}
    spec = SimpleNamespace(tasks=tuple(returns))
    tracker = MetricsTracker(Progress(recent_returns=[20.0], task_returns=returns), spec, 1, dict)
    assert tracker.mean_return == 15 and tracker.score < 1
