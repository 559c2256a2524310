"""A learner and three actors, each on a host of its own."""

import pytest

from rl_core.storage.log_reading import read_lines
from tests.hosts import network
from tests.processes import command, latest
from tests.stacks import needs_old_stack

pytestmark = [pytest.mark.slow, needs_old_stack]

FLAGS = ["--flagfile=cartpole.flags", "--envs_per_actor=11", "--log_seconds=0.2"]


def best_return(folder):
    return max(line["recent_return"] or 0 for line in read_lines(folder / "metrics.jsonl"))


def test_cartpole_is_learnt_while_an_actor_a_link_and_the_learner_fail(tmp_path, start):
    folder = tmp_path / "run"
    with network(4) as (home, *others):

        def actor(task):
            own = ["--role=actor", f"--task={task}", f"--address={home.address}:7000"]
            return start(others[task](command("impala", *FLAGS, *own)))

        def learner(frames, listen):
            own = ["--role=learner", "--port=7000", f"--listen={listen}", "--checkpoint_seconds=1"]
            return start(
                home(command("impala", *FLAGS, *own, f"--total_frames={frames}", f"--run_dir={folder}"))
            )

        actors = [actor(task) for task in range(3)]
        actors[0].wait_to_say("looking for the learner")
        first = learner("1B", "all")
        for task in range(3):
            first.wait_to_say(f"Actor {task} has joined")
        assert "no authentication" in first.output

        actors[1].kill()
        others[2].cut()
        for task in (1, 2):
            first.wait_to_say(f"Actor {task} has sent nothing")
        first.wait_until(lambda: latest(folder, "actors") == 1)
        others[2].mend()
        actors[1] = actor(1)
        first.wait_until(lambda: latest(folder, "actors") == 3)
        assert "Actor 1 is back" in first.output and "Actor 2 is back" in first.output

        first.wait_until(lambda: best_return(folder) >= 475)
        first.kill()
        first.wait()
        second = learner("1B", "wire")
        second.wait_to_say("Resuming from")
        for task in range(3):
            second.wait_to_say(f"Actor {task} has joined")
        second.terminate()
        assert second.wait(15) == 143

        last = learner(latest(folder, "frames") + 20_000, "all")
        assert last.wait(240) == 0, last.output
        assert [process.wait(60) for process in actors] == [0, 0, 0], [process.output for process in actors]
    lines = list(read_lines(folder / "metrics.jsonl"))
    assert [line["updates"] for line in lines] == sorted({line["updates"] for line in lines})
    assert (folder / "export").exists()
