"""A user's own algorithm trains, resumes, evaluates, sweeps and is reported under its own name."""

import dataclasses
import json
import threading

import numpy as np
import pytest

from examples.changed_loss import KL_IMPALA, KlLearner
from impala_tf.agent import IMPALA
from impala_tf.learner import ImpalaLearner
from launchers import evaluate, export, report, sweep, train
from rl_core import InputError, Library
from rl_core.settings.fields import override
from rl_core.storage.record import read_record
from rl_core.training.setup import prepare
from tests.harness import SMALL, make_actor, read_lines, user_task

OWN = {
    "kl_impala": ("examples.changed_loss:KL_IMPALA", "kl_cost", ["--flagfile=default.flags"]),
    "awr": ("examples.new_algorithm:AWR", "temperature", ["--discount=0"]),
}
ENV = f"--env={user_task('Signal')}"


def launch(launcher, *flags):
    launcher.main([str(flag) for flag in flags], threading.Event())


def test_the_changed_loss_adds_its_term():
    settings, network = prepare(KL_IMPALA, override(KL_IMPALA.defaults, env=ENV[6:], kl_cost=3.0, **SMALL))
    unroll = make_actor(settings, network).unroll(5)
    # With these, every action had probability 1/4 when it was taken, and now has 0.4 or 0.2.
    network.policy_head.linear.set_weights([0 * network.policy_head.linear.kernel, np.log([2, 1, 1, 1])])
    unroll = unroll._replace(behaviour=0 * unroll.behaviour)
    ratios = np.where(unroll.steps.prev_action[1:] == 0, 1.6, 0.8)
    added = KlLearner(network, settings).loss(unroll)[0] - ImpalaLearner(network, settings).loss(unroll)[0]
    assert float(added) == pytest.approx(3 * np.mean(ratios - 1 - np.log(ratios)), abs=1e-4)


@pytest.mark.parametrize("name", OWN)
def test_it_learns_resumes_evaluates_and_exports(tmp_path, name):
    (reference, flag, more), place = OWN[name], f"--run_dir={tmp_path}"
    launch(train, f"--algorithm={reference}", *more, ENV, f"--{flag}=0.5", "--total_frames=6k", place)
    launch(train, place, "--total_frames=20k")
    launch(evaluate, place)
    launch(export, place, f"--export_dir={tmp_path / 'again'}")
    record = read_record(tmp_path)
    assert (record.algorithm, record.values[flag], len(record.changes)) == (name, 0.5, 1)
    assert json.loads((tmp_path / "evaluation.json").read_text())["mean_return"] > 6  # Chance scores 2.
    assert json.loads((tmp_path / "again" / "preprocessing.json").read_text())["algorithm"] == name


@pytest.mark.slow
@pytest.mark.parametrize("name", OWN)
def test_it_is_swept_and_reported(tmp_path, name):
    reference, flag, _ = OWN[name]
    flags = [f"--algorithm={reference}", f"--{flag}=1", ENV, f"--vary={flag}=0.5,2", "--total_frames=700"]
    launch(sweep, *flags, f"--sweep_dir={tmp_path}")
    assert [read_record(run).values[flag] for run in sorted(tmp_path.glob("*/seed-1"))] == [0.5, 2]
    launch(report, f"--runs={tmp_path / f'{flag}=0.5'}", f"--output_dir={tmp_path / 'one'}")
    assert f"{name} on " in (tmp_path / "one" / "runs.csv").read_text()


def test_a_subclass_in_a_script_needs_no_import_to_be_evaluated(tmp_path, capsys):
    class Mine(ImpalaLearner):
        def loss(self, *arguments):
            loss, metrics = super().loss(*arguments)
            return 2 * loss, metrics | {"doubled": 2 * loss}

    mine = dataclasses.replace(IMPALA, name="mine", make_learner=Mine)
    for frames in (20, 60):
        Library(mine).train(ENV[6:], run_dir=tmp_path / "a", **SMALL | {"total_frames": frames})
    launch(evaluate, f"--run_dir={tmp_path / 'a'}", "--episodes=1")
    assert "doubled" in read_lines(tmp_path / "a" / "metrics.jsonl")[-1]
    with pytest.raises(InputError, match="run of mine, which this launcher did not start"):
        launch(train, f"--run_dir={tmp_path / 'a'}")

    Library(dataclasses.replace(IMPALA, name="mine")).train(run_dir=tmp_path / "a", total_frames=100)
    assert "trained with Mine so far, and goes on with ImpalaLearner" in capsys.readouterr().out

    hidden = Library(dataclasses.replace(mine, make_network=lambda *all: IMPALA.make_network(*all)))
    hidden.train(ENV[6:], run_dir=tmp_path / "b", **SMALL | {"total_frames": 20})
    assert hidden.load(tmp_path / "b").description["algorithm"] == "mine"
    with pytest.raises(InputError, match=r"network cannot be imported\. Use its export"):
        launch(evaluate, f"--run_dir={tmp_path / 'b'}")


@pytest.mark.parametrize("name", ["impla", "json:loads", "examples.changed_loss:NONE"])
def test_what_is_no_algorithm_is_refused(name):
    with pytest.raises(InputError, match="must be one of: impala, acer, rnd, or module:NAME"):
        launch(train, f"--algorithm={name}")
