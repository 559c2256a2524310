import numpy as np
import pytest

from rl_core.storage import log_reading
from rl_core.storage.log_reading import Chunk, last_line, read_chunks, read_chunks_backwards, sample_lines
from tests.fake_runs import write_lines


def test_a_long_log_is_sampled_evenly_and_to_its_end(tmp_path):
    write_lines(tmp_path / "log", [{"n": number} for number in range(10_000, 20_000)])
    blocks = [[line["n"] for line in block] for block in sample_lines(tmp_path / "log", 4, 2)]
    assert blocks == [[n, n + 1] for n in (10_000, 12_500, 15_000, 17_500, 19_998)]
    write_lines(tmp_path / "log", [{"n": number} for number in range(5)])
    assert sample_lines(tmp_path / "log", 200, 1) == [[{"n": number}] for number in range(5)]


@pytest.mark.parametrize("chunk_bytes", [1, 9, 20, 1000])
@pytest.mark.parametrize("damage", ["", "[7]", '{"n": 7}, {"n": 8}', '{"n": 7, "m', "\0\0"])
def test_whole_lines_are_read_once_in_either_direction(tmp_path, monkeypatch, chunk_bytes, damage):
    monkeypatch.setattr(log_reading, "_CHUNK_BYTES", chunk_bytes)
    monkeypatch.setattr(log_reading, "_TAIL_BYTES", chunk_bytes)
    log = tmp_path / "log"
    log.write_text("\n".join(['{"n": 1}', '{"n": 22}', damage, '{"n": 333}', damage]))
    for chunks in (list(read_chunks(log)), list(read_chunks_backwards(log))[::-1]):
        assert [line["n"] for chunk in chunks for line in chunk.lines()] == [1, 22, 333]
        assert [n for chunk in chunks for n in chunk.numbers("n")[0]] == [1, 22, 333]
    assert last_line(log) == {"n": 333}


@pytest.mark.parametrize(
    ("line", "number"),
    [
        ('{"true_n": 5, "n": -1.5e-3}', -0.0015),
        ('{"name": "\\"n\\": 5, }", "n":2}', 2),
        ('{"inner": {"n": 5}}', np.nan),
        ('{"n": null}', np.nan),
        ('{"n": "5"}', np.nan),
        ('{"m": 5}', np.nan),
    ],
)
def test_numbers_are_those_that_parsing_gives(line, number):
    np.testing.assert_array_equal(Chunk(f'{{"n": 1}}\n{line}\n'.encode()).numbers("n"), [[1, number]])
