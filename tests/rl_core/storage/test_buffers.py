import contextlib
import io

import numpy as np
import pytest

from rl_core.algorithm import ReplayNeeds
from rl_core.bonuses.samplers import make_sampler
from rl_core.settings.bonus import PredictorSettings
from rl_core.storage.buffers import BufferFile
from tests.harness import make_actor, read_lines, small_network, small_run, small_transport, task


def test_replay_comes_back_whole_and_in_order(tmp_path, back_end):
    settings, network = small_network(env=task("Colour"), transport=back_end)
    actor, file, taken = make_actor(settings, network), BufferFile(tmp_path, "replay"), []
    with small_transport(settings, network, ReplayNeeds(60, 50)) as (transport, writer):
        for update in range(5):
            writer.write(actor.unroll(5), update)
            assert writer.flush(30) and transport.queue.wait_for(4, 30)
            taken.append(transport.queue.take(4))
        file.write(transport.replay, 5)
    # The memory reads what either back end wrote. A smaller capacity keeps the newest.
    for reader in {back_end, "memory"}:
        settings, _ = small_network(env=task("Colour"), transport=reader)
        with small_transport(settings, network, ReplayNeeds(40, 40)) as (transport, _):
            assert transport.replay.sample(1) is None and file.read_into(transport.replay, 5) is None
            assert transport.replay.sample(1) is not None
            np.testing.assert_array_equal(
                np.concatenate([*transport.replay.drain()]), np.concatenate(taken[3:])
            )


@pytest.mark.parametrize("name", ["uniform", "exponential", "proportional", "per", "per_v2"])
def test_a_sampler_comes_back_with_its_frames_ages_and_priorities(tmp_path, back_end, name):
    def sampler():
        settings = PredictorSettings(sampler=name, buffer_rollouts=3)
        return contextlib.closing(make_sampler(settings, 8, 0, back_end))

    def iterate(sampler):
        frames = 8.0 * sampler.rollouts + np.arange(8).reshape(4, 2, 1)
        sampler.add(frames, frames[..., 0] + 1)
        drawn = sampler.draw(6)
        assert drawn.items[:, 0].tolist() == drawn.serials.tolist()
        sampler.measured(drawn, 100 - drawn.items[:, 0])
        sampler.end_iteration()

    def state(sampler):
        priorities = [*sampler.mirror.priorities, sampler.max_priority] if name.startswith("p") else []
        return sampler.rollouts, sampler.stored_serials().tolist(), priorities

    file = BufferFile(tmp_path, "buffer")
    with sampler() as first:
        for _ in range(4):
            iterate(first)
        expected = state(first)
        file.write(first, 4)
    with sampler() as second:
        assert file.read_into(second, 4) is None and state(second) == expected
        iterate(second)
        assert set(second.draw(400).serials) <= set(second.stored_serials())
        assert second.ages(second.draw(400).serials).max() >= 2


def test_a_resumed_run_replays_at_once_unless_its_buffer_was_not_saved(tmp_path, back_end):
    def resume(**values):
        output, done = io.StringIO(), len(read_lines(log)) if log.exists() else 0
        values = {"env": task("Vector"), "replay_start": 100, "replay_ratio": 9, "log_seconds": 0} | values
        small_run(tmp_path, "acer", output=output, transport=back_end, **values)
        return read_lines(log)[done]["replay_updates"] > 0, output.getvalue()

    log, path = tmp_path / "metrics.jsonl", tmp_path / "replay.lz4"
    resume(total_frames=120)
    stale = path.read_bytes()
    replays, said = resume(total_frames=160, save_buffers=False)
    assert replays and "The replay is restored." in said and not path.exists()
    path.write_bytes(stale)  # As after a kill.
    replays, said = resume(total_frames=200)
    assert not replays and "refills, since it was not saved with this checkpoint" in said


def test_a_damaged_or_unsuitable_file_leaves_the_buffer_empty(tmp_path):
    def sampler(rollouts):
        return make_sampler(PredictorSettings(buffer_rollouts=rollouts), 10**5, 0, "memory")

    full, empty, file = sampler(2), sampler(2), BufferFile(tmp_path, "buffer")
    full.add(np.random.default_rng(0).random((10**5, 1, 1)), np.ones((10**5, 1)))
    file.write(full, 1)
    assert file.read_into(sampler(3), 1) == "it was saved with other settings"
    whole = file.path.read_bytes()
    for damaged in (whole[:-9], whole[:-99] + bytes(9) + whole[-90:], b"", b"Mine"):
        file.path.write_bytes(damaged)
        assert "cannot be read" in file.read_into(empty, 1) and not empty.rollouts
        assert file.path.read_bytes() == damaged
    with pytest.raises(FileExistsError):
        file.write(full, 2)
    assert file.path.read_bytes() == b"Mine"
