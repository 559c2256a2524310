from pathlib import Path

import pytest

from rl_core.system.files import atomic_folder, write_atomically
from tests.harness import snapshot


def test_a_failed_write_leaves_the_folder_as_it_was(tmp_path):
    with atomic_folder(tmp_path / "folder", ["*.ours"]) as draft:
        write_atomically(draft / "a.ours", "first")
    before = snapshot(tmp_path)
    with pytest.raises(ZeroDivisionError), atomic_folder(tmp_path / "folder", ["*.ours"]) as draft:
        (draft / "b.ours").write_text(str(1 / 0))
    assert snapshot(tmp_path) == before
    with atomic_folder(tmp_path / "folder", ["*.ours"]) as draft:
        (draft / "b.ours").write_text("second")
    assert [path.name for path in snapshot(tmp_path)] == ["b.ours"]


def test_a_folder_that_was_moved_aside_comes_back_with_the_users_files(tmp_path, monkeypatch):
    folder, rename = tmp_path / "my [folder]", Path.rename
    folder.mkdir()
    (folder / "notes.txt").write_text("mine")

    def only_move_aside(path, target):
        if target == folder:
            raise KeyboardInterrupt
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", only_move_aside)
        with atomic_folder(folder, []):
            pass
    assert not folder.exists()
    with atomic_folder(folder, []):
        pass
    assert (folder / "notes.txt").read_text() == "mine"
