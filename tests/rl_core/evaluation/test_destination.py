"""Which files `launchers.export` takes for an earlier export's."""

import threading

import pytest

from launchers import evaluate, export
from rl_core import InputError
from tests.harness import small_run, snapshot


@pytest.mark.slow
def test_an_export_that_holds_videos_of_several_tasks_is_replaced(tmp_path):
    small_run(tmp_path, env="CartPole-v0,CartPole-v1", total_frames=20)
    path, stop = tmp_path / "export", threading.Event()
    before = set(path.iterdir())
    evaluate.main([f"--export_dir={path}", "--episodes=1", "--video", "--max_episode_frames=3"], stop)
    assert len(list(path.glob("evaluation-*.mp4"))) == 2
    # As after another evaluation, with --env: the first one's videos are no longer listed.
    (path / "evaluation.json").write_text('{"tasks": {"Other/Pole-v0": {}}}')
    (path / "evaluation-Other-Pole-v0.mp4").touch()

    (mine := path / "evaluation-best.mp4").write_text("mine")
    held = snapshot(path)
    with pytest.raises(InputError, match=r"such as evaluation-best\.mp4"):
        export.main([f"--run_dir={tmp_path}"], stop)
    assert snapshot(path) == held

    mine.unlink()
    export.main([f"--run_dir={tmp_path}"], stop)
    assert set(path.iterdir()) == before
