import collections
import json
import os
import signal
from pathlib import Path

import pytest

import launchers
from launchers.study import read_study
from rl_core.errors import InputError
from rl_core.experiments.sweep_folder import fit_to_stored_sweep, record_runs
from rl_core.settings.fields import flat_values
from rl_core.storage.folder import lock_folder
from tests.harness import read_lines, snapshot, task
from tests.processes import command, latest, run

STUDIES = sorted(path.name for path in (Path(launchers.__file__).parent / "flags" / "sweep").iterdir())


def runs(*arguments):
    return {name: flat_values(settings) for name, settings in read_study(arguments).runs.items()}


def test_a_grid_has_every_combination_and_seed_on_top_of_its_base():
    grid = runs(
        *("--algorithm=rnd", "--base=key_door.flags", "--vary=sampler=uniform,PER", "--seeds=2"),
        *("--vary=mlp_sizes=8,8;16", "--seed=5", "--epochs=7"),
    )
    assert list(grid) == [
        f"mlp_sizes={sizes},sampler={sampler}/seed-{seed}"
        for seed in (5, 6)
        for sampler in ("uniform", "per")
        for sizes in ("8%2C8", "16")
    ]
    chosen = grid["mlp_sizes=16,sampler=per/seed-6"]
    assert [chosen[name] for name in ("env", "mlp_sizes", "sampler", "seed", "epochs")] == [
        *("KeyDoorRooms-v0", (16,), "per", 6, 7)
    ]


def test_the_thesis_study_is_its_table_1_and_the_further_samplers():
    table = {
        "uniform": {1: 5, 2: 3, 4: 3, 6: 3, 8: 3},
        "exponential": {1: 2, 2: 2, 4: 2, 6: 3, 8: 3},
        "per": {4: 3, 6: 3, 8: 3, 16: 3, 64: 3},
        "per_v2": {2: 2, 4: 2, 8: 3, 16: 3, 64: 3},
        "proportional": {1: 3, 2: 3, 4: 3, 6: 3, 8: 3},
    }
    counts = collections.defaultdict(collections.Counter)
    for values in runs("--flagfile=thesis.flags").values():
        counts[values["sampler"]][values["buffer_rollouts"]] += 1
        assert (values["env"], values["total_frames"]) == ("ALE/MontezumaRevenge-v5", 1_003_520_000)
    table["uniform"][1] += 3  # With minibatches drawn by advantage.
    assert counts == table | {"laber": {1: 3, 4: 3, 16: 3}, "rooms": {4: 6, 16: 6}}


@pytest.mark.parametrize("name", STUDIES)
def test_each_packaged_study_reads_and_a_small_one_has_a_twin(name):
    assert len(runs(f"--flagfile={name}")) >= 20
    assert name.replace("_small", "") in STUDIES


def test_a_later_flag_narrows_a_study_whose_base_may_lie_beside_it(tmp_path):
    assert len(runs("--flagfile=thesis.flags", "--seeds=1")) == 33
    assert [values["env"] for values in runs("--flagfile=replay_ratio.flags", "--env=pong").values()] == [
        "pong"
    ] * 8
    (tmp_path / "atari.flags").write_text("--env=Mine-v0")
    (tmp_path / "study.flags").write_text("base atari.flags\n--vary discount=0.5,0.9")
    chosen = runs(f"--flagfile={tmp_path / 'study.flags'}").values()
    assert [(values["env"], values["discount"]) for values in chosen] == [("Mine-v0", 0.5), ("Mine-v0", 0.9)]


def test_a_value_never_leaves_the_sweeps_folder():
    for name in runs("--vary=env=../../x,ALE/Pong-v5," + "y" * 500):
        folder, _ = name.split("/")
        assert folder.startswith("env=") and len(folder) < 255


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--vary=discont=0.5"], "Did you mean --discount"),
        (["--vary=learning_rate=0,001"], "write decimals with a point"),
        (["--part=batch_size=8", "discount=0.5"], "may belong to --part"),
        (["--vary=discount"], "a flag's name and its values"),
        (["--vary=mlp_sizes=8,16"], "ambiguous"),
        (["--vary=discount=0.5", "--vary=discount=0.6"], "varied twice"),
        (["--vary=c_bar=1,2"], "c_bar=2: --c_bar=2.0 is above"),
        (["--clip_range=0.1"], "--algorithm=impala has no flag --clip_range"),
        (["--run_dir=here"], "see --sweep_dir"),
        (["--seeds=1M"], "10,000 runs at most"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        read_study(arguments)


def test_one_bad_combination_stops_the_sweep_before_any_run(tmp_path):
    result = run("sweep", "--base=cartpole.flags", "--vary=network=mlp,deep", f"--sweep_dir={tmp_path / 'D'}")
    assert result.returncode == 2 and "network=deep/seed-1: --network=deep needs images" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_sweep_lists_stops_resumes_and_goes_on_past_a_failure(tmp_path, start):
    folder, broken = tmp_path / "my sweep", task("Faulty-raise")
    flags = ["--base=cartpole.flags", f"--vary=env={broken},CartPole-v1", "--log_seconds=0", "--workers=1"]
    flags += [f"--sweep_dir={folder}"]
    listed = run("sweep", *flags, "--dry_run", "--seeds=2")
    assert listed.stdout.splitlines()[-2:] == ["env=CartPole-v1/seed-2", "4 runs, 2.40M frames in all."]
    assert not folder.exists()

    good, process = (
        folder / "env=CartPole-v1" / "seed-1",
        start(command("sweep", *flags, "--total_frames=1B"), start_new_session=True),
    )
    process.wait_for_updates(good)
    with pytest.raises(InputError, match="Another process"), lock_folder(folder, "sweep.json"):
        pass
    os.killpg(process.pid, signal.SIGTERM)  # As a scheduler sends it: to every process.
    assert process.wait(15) == 143 and "Failed so far" in process.output
    saved = json.loads((max(good.glob("checkpoints/update-*")) / "progress.json").read_text())["frames"]
    assert saved == latest(good, "frames")

    flags.append(f"--total_frames={saved + 5000}")
    refused = run("sweep", *flags, "--discount=0.5")
    assert refused.returncode == 2 and "--discount=0.5 (was 0.99)" in refused.stderr
    resumed = run("sweep", *flags)
    assert resumed.returncode == 1 and "1 of 2 runs failed" in resumed.stderr and "gearbox" in resumed.stderr
    assert f"Resuming from {saved:,} frames" in good.with_suffix(".log").read_text()
    assert read_lines(good / "metrics.jsonl")[-1]["frames"] >= saved + 5000 and (good / "export").exists()


@pytest.mark.slow
def test_a_finished_sweep_is_left_as_it_is(tmp_path):
    flags = ["--base=cartpole.flags", f"--sweep_dir={tmp_path}"]
    assert run("sweep", *flags, "--total_frames=200").returncode == 0
    before = snapshot(tmp_path)
    assert "All 1 runs are done" in run("sweep", *flags, "--total_frames=100", "--log_seconds=9").stdout
    assert snapshot(tmp_path) == before


def test_a_sweep_that_has_begun_keeps_one_initializer_for_all_its_runs(tmp_path):
    def initializers(*flags):
        asked = read_study(["--initializer=orthogonal", *flags]).runs
        return [run.model.initializer for run in fit_to_stored_sweep(tmp_path, asked, print).values()]

    record_runs(tmp_path, "impala", read_study(["--vary=discount=0.5,0.6"]).runs)
    assert initializers("--vary=discount=0.5,0.6") == ["orthogonal"] * 2
    (tmp_path / "discount=0.5" / "seed-1" / "checkpoints" / "update-000000000").mkdir(parents=True)
    assert initializers("--vary=discount=0.5,0.6,0.7") == ["truncated_normal"] * 3
    assert initializers("--vary=initializer=orthogonal") == ["orthogonal"]
