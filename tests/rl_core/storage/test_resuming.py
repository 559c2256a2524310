"""On a resume the user's own flags win, then the stored settings. A packaged flagfile only starts runs."""

import io
import json
import shutil
from pathlib import Path

import pytest

import impala_tf
from impala_tf.pbt.settings import PbtSettings
from launchers.algorithms import DEFAULTS, load_algorithm
from launchers.command_line import parse_settings
from launchers.study import read_study
from rl_core import InputError, evaluate
from rl_core.api import train
from rl_core.experiments.sweep_folder import record_runs
from rl_core.settings.fields import flat_values
from rl_core.storage.record import PendingRecord, read_record
from rl_core.system.console import Console
from tests import user_tasks
from tests.harness import SMALL, small_run, snapshot, task, user_task

RELEASED = Path(__file__).parents[2] / "data" / "format_1"


def parse(folder, *flags, algorithm="impala"):
    return parse_settings([*flags, f"--run_dir={folder}"], DEFAULTS[algorithm], "", algorithm)


def store(folder, *flags, algorithm="impala"):
    settings = parse(folder, *flags, algorithm=algorithm)
    PendingRecord(folder, algorithm, settings, automatic=[]).write()
    return settings


@pytest.mark.parametrize("algorithm", DEFAULTS)
def test_run_dir_alone_gives_the_stored_settings(tmp_path, capsys, algorithm):
    stored = store(tmp_path, "--flagfile=atari.flags", "--learning_rate=0.03", algorithm=algorithm)
    assert parse(tmp_path, algorithm=algorithm) == stored and not capsys.readouterr().out
    assert parse(tmp_path, "--flagfile=atari.flags", algorithm=algorithm) == stored
    assert capsys.readouterr().out.endswith("these stored settings stay: --learning_rate=0.03\n")


def test_own_flags_win_from_the_command_line_and_from_own_flagfiles(tmp_path, capsys):
    folder, mine = tmp_path / "run", tmp_path / "mine.flags"
    folder.mkdir()
    store(folder, "--flagfile=cartpole.flags", "--discount=0.5", '--env_kwargs={"a": 1, "b": 2}')
    mine.write_text("--flagfile=cartpole.flags\n--entropy_cost=0.01")
    flags = ["--discount=0.7", f"--flagfile={mine}", "--entropy_decay=0.01", "--env_kwargs.b=2"]
    values = flat_values(parse(folder, *flags))
    # The first flag is overridden by the flagfile after it, as it would be in a new run.
    assert (values["discount"], values["entropy_cost"], values["entropy_decay"]) == (0.5, 0.01, 0.01)
    assert json.loads(values["env_kwargs"]) == {"a": 1, "b": 2}
    assert "are not applied: --discount\n" in capsys.readouterr().out


def test_where_a_run_listens_is_never_taken_from_its_record(tmp_path):
    store(tmp_path, "--role=learner", "--listen=all", "--port=9000")
    resumed = parse(tmp_path)
    assert (resumed.placement.role, resumed.acting.listen, resumed.acting.port) == ("local", "loopback", None)


def test_what_was_automatic_is_chosen_again(tmp_path):
    new = small_run(tmp_path / "new", env=task("Vector"), total_frames=20, op_threads=1).folder
    old = shutil.copytree(RELEASED / "population" / "members" / "00", tmp_path / "old")
    for folder in (new, old):
        assert read_record(folder).values["xla"] is False
        for flags in ([], [f"--flagfile={folder / 'config.flags'}"]):
            values = flat_values(parse(folder, *flags))
            assert [values[name] for name in ("xla", "shards", "prefetch_batches")] == [None] * 3
            assert values["num_actors"] == read_record(folder).values["num_actors"] > 0
            assert values["op_threads"] == (1 if folder == new else None)
        assert parse(folder, "--xla=false").model.xla is False


def test_start_up_says_how_a_longer_budget_moves_the_schedules(tmp_path):
    values = {"env": task("Endless"), "learning_rate": 0.004, "entropy_cost": 0.1, "entropy_decay": 0.01}
    small_run(tmp_path, **values, total_frames=40)
    train(
        load_algorithm("impala"), parse(tmp_path, "--total_frames=80"), console=Console(said := io.StringIO())
    )
    assert "learning rate was 0, and will be 0.002." in said.getvalue()
    assert "entropy cost was 0.001, and will be 0.01." in said.getvalue()


def test_python_resumes_with_the_stored_settings(tmp_path):
    impala_tf.train(task("Vector"), run_dir=tmp_path, learning_rate=0.03, **SMALL)
    impala_tf.train(run_dir=tmp_path, preset="pendulum", total_frames=240)
    assert [change["after"] for change in read_record(tmp_path).changes] == [{"total_frames": 240}]


@pytest.mark.parametrize("is_recorded", [True, False])
def test_changed_spaces_are_named(tmp_path, monkeypatch, is_recorded):
    values = {"env": user_task("Signal"), "total_frames": 20}
    small_run(tmp_path, **values)
    if not is_recorded:  # As the first release left a run that it had not finished.
        record = json.loads((tmp_path / "run.json").read_text())
        (tmp_path / "run.json").write_text(json.dumps({k: v for k, v in record.items() if k != "spaces"}))
        shutil.rmtree(tmp_path / "export")
    with pytest.raises(InputError, match=r"spaces changed.*\[4\].*\[3\]"):
        impala_tf.load(tmp_path, env=task("Counting"))
    before = snapshot(tmp_path)
    monkeypatch.setattr(user_tasks.Signal, "action_space", user_tasks.spaces.Discrete(7))
    with pytest.raises(InputError, match="spaces changed" + r".*4.*7" * is_recorded):
        small_run(tmp_path, **values | {"total_frames": 40})
    assert snapshot(tmp_path) == before


def test_any_spelling_of_a_game_keeps_its_time_limit(tmp_path):
    values = SMALL | {"total_frames": 20, "max_episode_frames": 40, "max_noops": 0, "recurrent": False}
    policy = impala_tf.train("ALE/Pong-v5", "tiny", run_dir=tmp_path, **values)
    result = evaluate(policy, "pong", episodes=1)
    assert (result["lengths"], result["endings"]) == ([10], ["truncated"])


def test_a_population_anneals_nothing():
    settings = parse_settings(["--flagfile=pong.flags", "--burn_in_frames=0"], PbtSettings(), "", "impala")
    assert settings.loss.entropy_decay < 1 == settings.shared_by_members.loss.entropy_decay
    with pytest.raises(InputError, match="steers a single run"):
        parse_settings(["--stop_at_return=1"], PbtSettings(), "")


def test_a_value_that_is_added_to_a_sweep_gets_its_stored_settings(tmp_path):
    def runs(*flags):
        return read_study(["--base=cartpole.flags", f"--sweep_dir={tmp_path}", *flags]).runs

    record_runs(tmp_path, "impala", runs("--vary=learning_rate=0.1", "--discount=0.5"))
    later = runs("--vary=learning_rate=0.1,0.3").values()
    assert [(x.optimization.learning_rate, x.rewards.discount) for x in later] == [(0.1, 0.5), (0.3, 0.5)]


def test_an_actor_needs_no_parent_run():
    assert parse_settings(["--role=actor", "--init_from=nowhere"], DEFAULTS["acer"], "").steering.init_from
