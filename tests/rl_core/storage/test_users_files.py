"""No command deletes what it did not write, or replaces a link."""

import io
import json
import shutil
import threading

import pytest

from launchers import export
from rl_core import InputError, load_export
from rl_core.training import lifecycle
from tests.harness import small_run, snapshot, task

VALUES = {"env": task("Vector"), "score_window": 10**6, "checkpoint_seconds": 0.0}


def exported_frames(folder):
    return load_export(folder / "export").description["frames"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return small_run(tmp_path_factory.mktemp("finished"), **VALUES, total_frames=40).folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def test_training_on_keeps_the_users_files_and_writes_through_links(folder, tmp_path):
    oldest, newest = sorted(folder.glob("checkpoints/update-*"))
    links = [folder / "export", folder / "config.flags", newest]
    for link in links:
        link.symlink_to(link.rename(tmp_path / link.name))
    names = ["notes.txt", "evaluation.json", "variables/notes.txt", "assets/notes.txt"]
    mine = [oldest / "notes.txt", *(folder / "export" / name for name in names)]
    for path in mine:
        path.write_text("mine")
    links.append(folder / "export" / "dangling")
    links[-1].symlink_to("nowhere")

    frames = small_run(folder, **VALUES, total_frames=140).progress.frames
    assert [path.read_text() for path in mine] == ["mine"] * 5 and all(link.is_symlink() for link in links)
    assert exported_frames(tmp_path) == frames >= 140
    assert "--total_frames=140" in (tmp_path / "config.flags").read_text()
    assert (oldest / "progress.json").exists() and (newest / "progress.json").exists()
    assert len(list(folder.glob("checkpoints/*"))) == 4  # The others are pruned as ever.


def link_in_the_export(folder):
    model = folder / "export" / "saved_model.pb"
    model.symlink_to(model.rename(folder / "model.pb"))


def another_model(folder):
    (folder / "export" / "preprocessing.json").unlink()


def file_in_its_place(folder):
    shutil.rmtree(folder / "export")
    (folder / "export").write_text("mine")


@pytest.mark.parametrize("spoil", [link_in_the_export, another_model, file_in_its_place])
def test_an_export_that_cannot_be_replaced_is_refused_before_training(folder, spoil):
    spoil(folder)
    before = snapshot(folder)
    with pytest.raises(InputError, match="Move "):
        small_run(folder, **VALUES, total_frames=140)
    with pytest.raises(InputError, match=r"Move |is a file"):
        export.main([f"--run_dir={folder}"], threading.Event())
    assert snapshot(folder) == before


def test_an_export_chosen_by_hand_outlasts_a_repeat_of_the_command(folder, tmp_path):
    (folder / "export").symlink_to((folder / "export").rename(tmp_path / "deployed"))
    oldest = min(folder.glob("checkpoints/update-*"))
    export.main([f"--run_dir={folder}", f"--checkpoint={oldest.name}"], threading.Event())
    output = io.StringIO()
    frames = small_run(folder, **VALUES, total_frames=40, output=output).progress.frames
    assert f"holds the policy of {exported_frames(folder)}," in output.getvalue()
    assert exported_frames(folder) == json.loads((oldest / "progress.json").read_text())["frames"] < frames
    assert (folder / "export").is_symlink()


def test_a_run_killed_just_before_its_export_writes_it_when_repeated(folder, monkeypatch):
    def kill(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(lifecycle, "export_run", kill)
        small_run(folder, **VALUES, total_frames=140)
    assert exported_frames(folder) < 140
    assert small_run(folder, **VALUES, total_frames=140).progress.frames == exported_frames(folder)
