import collections
import json
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest

import impala_tf
from impala_tf.learner import ImpalaLearner
from impala_tf.pbt import rules
from impala_tf.pbt.evolution import end_round, first_population
from impala_tf.pbt.settings import EvolutionSettings, PbtSettings, StartSettings
from impala_tf.pbt.turn import Turn, TurnResult, Worker
from launchers.command_line import parse_settings
from rl_core import InputError, load_export
from rl_core.settings.fields import override
from rl_core.storage.checkpoints import Progress
from rl_core.storage.population import Member, Population, Round, member_folder, read_population
from tests.harness import (
    SMALL,
    make_actor,
    read_lines,
    same_weights,
    small_network,
    small_settings,
    snapshot,
    task,
)

VALUES = {"learning_rate": 0.02, "entropy_cost": 0.3, "optimizer_epsilon": 0.5, "max_gradient_norm": 0.7}


def test_atari57_flags_are_the_papers():
    settings = parse_settings(["--flagfile=atari57.flags"], PbtSettings(), "", "pbt", "impala")
    assert settings.evolution == EvolutionSettings(
        population=24,
        burn_in_frames=20_000_000,
        ready_episodes=5000,
        copy_margin=0.05,
        perturb_chance=0.33,
        perturb_factor=1.2,
    )
    member = settings.shared_by_members
    assert (member.environment.env, member.model.network) == ("atari57", "deep")
    assert member.run.total_frames == 57 * 200_000_000 and not member.optimization.anneal_learning_rate
    with pytest.raises(InputError, match="Nothing would evolve"):
        parse_settings(["--flagfile=pong.flags"], PbtSettings(), "", "pbt", "impala")


def test_members_start_from_the_papers_distributions():
    generator = np.random.default_rng(0)
    starts = [rules.draw_start(StartSettings(), 40.0, generator) for _ in range(4000)]
    for name, low, high in [("learning_rate", 5e-6, 5e-3), ("entropy_cost", 5e-5, 1e-2)]:
        places = np.log([start[name] / low for start in starts]) / np.log(high / low)
        np.testing.assert_allclose(np.quantile(places, [0, 0.25, 0.5, 1]), [0, 0.25, 0.5, 1], atol=0.03)
    counts = collections.Counter(round(np.log10(start["optimizer_epsilon"])) for start in starts)
    assert counts == pytest.approx(dict.fromkeys([-1, -3, -5, -7], 1000), rel=0.1)


def test_each_hyperparameter_changes_on_its_own():
    generator, settings = np.random.default_rng(0), EvolutionSettings(perturb_chance=0.4, perturb_factor=2.0)
    counts = collections.Counter(
        tuple(rules.perturb({"a": 1, "b": 8}, settings, generator).values()) for _ in range(10_000)
    )
    chances = {0.5: 0.2, 1: 0.6, 2: 0.2}
    expected = {(a, 8 * b): 10_000 * chances[a] * chances[b] for a in chances for b in chances}
    assert counts == pytest.approx(expected, rel=0.15)


def test_a_member_copies_one_random_other_if_it_is_better_by_the_margin():
    generator, fitnesses = np.random.default_rng(0), [10.0, 10.04, 10.06, None, 3.0]

    def donors(member):
        return collections.Counter(
            rules.choose_donor(member, fitnesses, 0.05, generator) for _ in range(2000)
        )

    assert donors(0) == pytest.approx({2: 500, None: 1500}, rel=0.15)
    assert donors(2) == {None: 2000} and donors(3).keys() == {0, 1, 2, 4}


def test_fitness_averages_each_tasks_recent_episodes_first():
    episodes = [("a", 100), ("b", 7), ("b", 20), ("a", 1), ("a", 2), ("a", 6)]
    assert rules.recent_fitness(episodes, ["a", "b"], window=5) == (3 + 13.5) / 2
    assert rules.recent_fitness(episodes, ["a", "b"], window=2) == (4 + 20) / 2
    assert rules.recent_fitness(episodes, ["a", "b", "c"], window=5) is None


def test_ancestry_follows_the_copies_and_stands_in_for_a_missing_fitness():
    rounds = [([9, 1, 2], [None, 0, None]), ([3, 8, 1], [None, None, 1]), ([4, 5, None], [None] * 3)]
    population = Population([None] * 3, [Round(0, [], fitness, copied) for fitness, copied in rounds])
    assert (population.ancestry(2), population.best()) == ([0, 1, 2], 2)
    assert Population([None], [Round(0, [], [None], [None])]).best() is None


def test_by_default_a_turn_lets_every_environment_reach_its_time_limit():
    settings = override(PbtSettings(), total_frames=11_400_000_000)
    assert (settings.frames_per_turn(228 * 108_000), settings.frames_per_turn(0)) == (49_248_000, 20_000_000)
    assert override(settings, total_frames=40_000_000).frames_per_turn(228 * 108_000) == 2_000_000


@pytest.mark.parametrize("optimizer", ["rmsprop", "adam"])
def test_adapted_values_act_as_flags_do_with_no_new_trace(optimizer):
    settings, network = small_network(env=task("Vector"), optimizer=optimizer)
    unroll, adapted = make_actor(settings, network).unroll(5), ImpalaLearner(network, settings)
    start = [variable.numpy() for variable in adapted.variables]
    adapted.update(unroll, 0.0)
    for variable, value in zip(adapted.variables, start, strict=True):
        variable.assign(value)
    adapted.adapt(**VALUES)
    assert adapted.update(unroll, 0.0)["gradient_norm"] > VALUES["max_gradient_norm"]
    settings, other = small_network(env=task("Vector"), optimizer=optimizer, **VALUES)
    ImpalaLearner(other, settings).update(unroll, 0.0)
    assert same_weights(network.weights, other.weights)
    assert adapted.compiled_step.experimental_get_tracing_count() == 1


def decide(folder, frames, scores, diverged=(), **values):
    """Ends a round in which each of two members has had these episodes."""
    rules = {"population": 2, "burn_in_frames": 100, "ready_episodes": 3, "perturb_chance": 1.0}
    settings, results = override(PbtSettings(), total_frames=900, **rules | values), []
    for number, returns in enumerate(scores):
        own = member_folder(folder, number)
        (own / "checkpoint").mkdir(parents=True)
        (own / "checkpoint" / "owner").write_text(str(number))
        (own / "episodes.jsonl").write_text(
            "".join(json.dumps({"env": "a", "return": r}) + "\n" for r in returns)
        )
        results.append(TurnResult(Progress(episodes=len(returns)), own / "checkpoint", number in diverged))
    before = first_population(settings)
    after = end_round(before, results, frames, folder, ["a"], settings)
    assert after == read_population(folder) == end_round(before, results, frames, folder, ["a"], settings)
    return before, after


def test_a_ready_member_takes_the_better_ones_weights_and_hyperparameters(tmp_path):
    before, after = decide(tmp_path, 100, [[99, 1, 2, 3], [5, 7]])
    assert (after.rounds[0].fitness, after.rounds[0].copied) == ([2, 6], [1, None])
    assert (tmp_path / after.members[0].inherits / "owner").read_text() == "1"
    donor = before.members[1].hyperparameters
    assert {round(after.members[0].hyperparameters[k] / donor[k], 3) for k in VALUES} <= {1.2, 0.833}
    assert after.members[0].episodes_judged == 4 and after.members[1] == before.members[1]


@pytest.mark.parametrize(("frames", "values"), [(99, {}), (900, {}), (100, {"evolve": False})])
def test_nothing_evolves_in_the_burn_in_after_the_last_round_or_in_the_control(tmp_path, frames, values):
    before, after = decide(tmp_path, frames, [[1, 2, 3], [7, 8, 9]], **values)
    assert [m.hyperparameters for m in after.members] == [m.hyperparameters for m in before.members]
    assert after.rounds[0].copied == [None, None]


def test_a_member_that_diverged_copies_a_worse_one(tmp_path):
    assert decide(tmp_path, 100, [[50], [1]], diverged=[0])[1].rounds[0].copied == [1, None]


def test_members_take_turns_in_one_compiled_learner_and_inherit_once(tmp_path):
    worker = Worker(small_settings(env=task("Vector"), anneal_learning_rate=False), threading.Event())
    still = VALUES | {"learning_rate": 0.0}

    def weights(number):
        return impala_tf.load(member_folder(tmp_path, number)).network.weights

    donor, heir, _ = (
        worker.take(Turn(tmp_path, n, Member(v), 100)) for n, v in enumerate([VALUES, still, still])
    )
    assert not same_weights(weights(1), weights(2))
    inherits = str(donor.checkpoint.relative_to(tmp_path))
    worker.take(Turn(tmp_path, 2, Member(still, 99, inherits=inherits), 50))  # Already past its target.
    assert same_weights(weights(2), weights(0))
    assert worker.take(Turn(tmp_path, 2, Member(still, 99, inherits="lost"), 50)).could_not_inherit
    assert same_weights(weights(2), weights(0))

    # A turn that a kill cut short is taken again, and must not undo what it had learnt.
    worker.take(Turn(tmp_path, 1, Member(VALUES, heir.progress.updates, inherits=inherits), 200))
    learnt = weights(1)
    worker.take(Turn(tmp_path, 1, Member(still, heir.progress.updates, inherits=inherits), 300))
    assert same_weights(weights(1), learnt) and not same_weights(learnt, weights(0))
    assert worker.learner.compiled_step.experimental_get_tracing_count() == 1
    assert worker.take(Turn(tmp_path, 0, Member(VALUES | {"entropy_cost": 3e38}), 200)).has_diverged


@pytest.mark.slow
def test_a_population_survives_a_signal_and_a_kill_and_exports_its_best(tmp_path):
    flags = {name: value for name, value in SMALL.items() if name != "mlp_sizes"} | {
        "run_dir": tmp_path / "run",
        "env": task("Target"),
        "total_frames": 1050,
        "turn_frames": 200,
        "population": 3,
        "workers": 2,
        "burn_in_frames": 0,
        "copy_margin": 0,
    }
    folder, arguments = flags["run_dir"], [f"--{name}={value}" for name, value in flags.items()]
    command = [sys.executable, "-m", "launchers.pbt", "--flagfile=cartpole.flags", *arguments]
    environment, history = os.environ | {"TMPDIR": str(tmp_path)}, []
    for number in (signal.SIGINT, signal.SIGKILL):
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment) as process:
            try:
                while not (folder / "members").exists() or len(read_population(folder).rounds) <= len(
                    history
                ):
                    assert process.poll() is None
                    time.sleep(0.05)
                children = psutil.Process(process.pid).children()
                process.send_signal(number)
                assert process.wait(30) == (130 if number == signal.SIGINT else -number)
            finally:
                process.kill()
        assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in psutil.wait_procs(children, 5)[1])
        history = read_population(folder).rounds

    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stderr) == (
        0,
        "",
    ) and f"Resuming after round {len(history)}." in result.stdout
    rounds = read_population(folder).rounds
    assert rounds[: len(history)] == history
    assert [record.frames for record in rounds] == [200, 400, 600, 800, 1050]
    assert any(donor is not None for record in rounds for donor in record.copied)
    for number in range(3):
        lines = read_lines(member_folder(folder, number) / "metrics.jsonl")
        assert (np.diff([line["frames"] for line in lines]) > 0).all() and lines[-1]["frames"] >= 1050
        assert lines[-1]["learning_rate"] == pytest.approx(
            rounds[-1].hyperparameters[number]["learning_rate"]
        )
    best = impala_tf.load(member_folder(folder, int(np.argmax(rounds[-1].fitness))))
    assert (load_export(folder / "export").act([1], greedy=True) == best.act([1], greedy=True)).all()
    assert (folder / "lineage.png").read_bytes().startswith(b"\x89PNG")
    assert same_weights(impala_tf.load(folder).network.weights, best.network.weights)

    (folder / "export" / "notes.txt").write_text("mine")
    before = snapshot(folder)
    again = subprocess.run([*command, "--discount=0.5"], capture_output=True, text=True, timeout=300)
    assert "Not applied: --discount=0.5 (was 0.99)" in again.stdout and snapshot(folder) == before
