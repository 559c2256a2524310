import contextlib

import gymnasium
import numpy as np
import psutil
import pytest
from gymnasium.utils.env_checker import check_env

from rl_core.environments.factory import make_environments
from rl_core.environments.rooms import NO_ROOM
from rl_core.errors import RunError
from rl_core.settings.training import EnvironmentSettings
from rl_core.trajectory import LAST
from tests.harness import read_lines, small_run, task

UP, RIGHT, DOWN, LEFT = range(4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("protocol", "first_room"),
    [
        ({"env": "montezuma_revenge", "sticky_actions": 0.25, "max_noops": 0}, 1),
        ({"env": "montezuma_revenge", "max_episode_frames": 403, "fire_on_reset": True}, 1),
        ({"env": "pitfall", "max_episode_frames": 900, "full_action_space": True}, 196),
    ],
    ids=str,
)
def test_worker_processes_play_exactly_as_the_vector_environment(protocol, first_room):
    settings, generator, endings = EnvironmentSettings(**protocol), np.random.default_rng(0), 0
    vector = make_environments(settings, 3, seed=5)
    with contextlib.closing(make_environments(settings, 3, seed=5, threads=2, rooms=True)) as workers:
        assert (workers.simulator.extras["room"] == first_room).all() and (
            vector.simulator.extras["room"] == NO_ROOM
        ).all()
        while endings < 4:
            for ours, theirs in zip(workers.current, vector.current, strict=True):
                np.testing.assert_array_equal(ours, theirs, strict=True)
            endings += (vector.current.step_type == LAST).sum()
            actions = vector.spec.action.random(generator, 3)
            workers.step(actions), vector.step(actions)


def test_the_room_changes_when_the_player_walks_off_the_screen():
    with contextlib.closing(make_environments(EnvironmentSettings(env="pitfall"), 1, 0, rooms=True)) as game:
        rooms = set()
        for _ in range(40):
            game.step(np.array([4]))  # Left.
            rooms.add(game.simulator.extras["room"][0])
    assert len(rooms) == 2


def test_workers_end_with_their_environments_and_a_dead_one_is_reported():
    others = set(psutil.Process().children())
    games = make_environments(EnvironmentSettings(env="pitfall"), 2, 0, threads=2, rooms=True)
    first, _ = set(psutil.Process().children()) - others
    first.kill()
    with pytest.raises(RunError, match="emulator's process has died"):
        games.step(np.zeros(2, np.int32))
    games.close()
    assert set(psutil.Process().children()) <= others


def test_montezumas_rooms_reach_the_logs(tmp_path):
    small_run(tmp_path, "rnd", network="mlp", bonus_network="mlp", max_episode_frames=20)
    line = read_lines(tmp_path / "metrics.jsonl")[-1]
    assert (line["rooms"], line["rooms_per_episode"]) == (1, 1)


@pytest.mark.parametrize("unroll_length", [1, 4, 11])
def test_rooms_are_counted_in_all_and_for_each_episode(tmp_path, unroll_length):
    values = {"env": task("Rooms"), "unroll_length": unroll_length, "synchronous": True}
    # Twelve episodes of each of the four environments, and with the longest unroll a part of the next.
    result = small_run(tmp_path, **values, total_frames=4 * 48)
    episodes, line = read_lines(tmp_path / "episodes.jsonl"), read_lines(tmp_path / "metrics.jsonl")[-1]
    assert {(episode["length"], episode["rooms"]) for episode in episodes} == {(3, 3), (4, 3), (5, 4)}
    assert line["rooms_per_episode"] == pytest.approx(np.mean([episode["rooms"] for episode in episodes]))
    steps = [(episode, step) for episode in range(20) for step in range(3 + episode % 3)]
    assert line["rooms"] == 1 + len({(episode, step // 2) for episode, step in steps[: line["frames"] // 4]})
    assert line["hours"] == line["seconds"] / 3600
    assert (
        small_run(tmp_path, **values, total_frames=line["frames"] + 1).progress.rooms == result.progress.rooms
    )


def test_an_environment_without_rooms_logs_none(tmp_path):
    small_run(tmp_path, env=task("Counting"))
    assert (
        "rooms"
        not in read_lines(tmp_path / "metrics.jsonl")[-1] | read_lines(tmp_path / "episodes.jsonl")[-1]
    )


def test_the_key_opens_the_door_to_the_goal():
    env = gymnasium.make("KeyDoorRooms-v0")
    check_env(env.unwrapped)
    to_key, back, to_goal = (
        [LEFT] * 6 + [DOWN] * 6,
        [UP] * 6 + [RIGHT] * 6,
        [RIGHT] * 6 + [DOWN] * 6 + [LEFT] * 6,
    )

    start, _ = env.reset()
    assert {env.step(action)[4]["room"] for action in to_goal} == {1, 2}

    env.reset()
    screens, rewards, ends, _, infos = zip(*map(env.step, to_key + back + to_goal), strict=True)
    assert list(dict.fromkeys(info["room"] for info in infos)) == [1, 0, 3, 2, 5, 4]
    assert rewards == (0,) * 41 + (1,) and ends == (False,) * 41 + (True,)
    # Every state on the way looks different, the start with and without the key too.
    assert len({screen.tobytes() for screen in (start, *screens)}) == 43
