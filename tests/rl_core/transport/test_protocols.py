"""What every back end must do, through the protocols alone."""

import contextlib

import numpy as np
import pytest
from scipy import stats

from rl_core.algorithm import ReplayNeeds
from rl_core.errors import RunError
from rl_core.transport.backends import open_priority_tables
from rl_core.transport.base import TableLayout
from tests.harness import make_actor, small_network, small_transport, task


def test_a_full_queue_holds_the_writer_back_and_loses_nothing(back_end):
    settings, network = small_network(env=task("Counting"), transport=back_end)
    actor = make_actor(settings, network)
    sent = [actor.unroll(5) for _ in range(2)]
    with small_transport(settings, network) as (transport, writer):
        queue = transport.queue
        with pytest.raises(LookupError):
            queue.take(1)
        writer.write(sent[0], update=7, seconds_waited=1.5)
        assert writer.flush(30)
        writer.write(sent[1], update=8)
        assert not writer.flush(0.3) and queue.size == 4
        for unroll, header in zip(sent, [(7, 1.5), (8, 0.0)], strict=True):
            assert queue.wait_for(4, 30)
            records = queue.take(4)
            received = transport.format.unpack(records)
            np.testing.assert_array_equal(received.steps.observation, unroll.steps.observation)
            assert transport.format.headers(records)[["update", "waited"]].tolist() == [header] * 4
        assert writer.flush(30)
        assert not queue.wait_for(1, 0.1) and transport.replay is None


def test_replay_is_sized_in_steps_starts_late_and_keeps_the_newest(back_end):
    settings, network = small_network(env=task("Counting"), transport=back_end)
    actor, ready = make_actor(settings, network), []
    with small_transport(settings, network, ReplayNeeds(60, start_steps=40)) as (transport, writer):
        for version in range(5):
            actor.policy_version = version
            writer.write(actor.unroll(5))
            assert writer.flush(30) and transport.queue.wait_for(4, 30)
            transport.queue.take(4)
            ready.append(transport.replay.sample(1) is not None)
        drawn = transport.format.unpack(transport.replay.sample(600))
    assert ready == [False, True, True, True, True]
    np.testing.assert_allclose(np.bincount(drawn.policy_version) / 600, [0, 0, 1 / 3, 1 / 3, 1 / 3], atol=0.1)
    assert drawn.policy_version.min() == 2


def tables_with(back_end, priorities, **layout):
    """Each item is ten times its serial number."""
    tables, serials = open_priority_tables(TableLayout(**layout), back_end), np.arange(len(priorities))
    tables.insert(10 * serials, serials, np.array(priorities, float))
    return contextlib.closing(tables)


def assert_draws_follow(tables, weights):
    """The level is such that chance fails this once in 10^9 runs."""
    drawn = tables.draw(3000)
    assert (drawn.items == 10 * drawn.serials).all() and set(drawn.serials) == set(weights)
    expected = 3000 * np.array(list(weights.values())) / sum(weights.values())
    assert stats.chisquare([np.sum(drawn.serials == serial) for serial in weights], expected).pvalue > 1e-9


def test_draws_follow_the_latest_priorities_to_their_exponent(back_end):
    with tables_with(back_end, [1, 4, 9], tables=2, capacity=3, exponent=0.5) as tables:
        assert_draws_follow(tables, {0: 1, 1: 2, 2: 3})
        drawn = tables.draw(200)
        tables.reprioritise(drawn.keys[drawn.serials == 0][:1], np.array([25.0]))
        assert_draws_follow(tables, {0: 5, 1: 2, 2: 3})
        with pytest.raises(LookupError):
            tables.draw(1, table=1)


@pytest.mark.parametrize(("evict_lowest", "kept"), [(False, [1, 2, 3]), (True, [0, 2, 3])])
def test_a_full_table_drops_its_oldest_or_its_lowest(back_end, evict_lowest, kept):
    with tables_with(
        back_end, [5, 1, 1, 7], tables=1, capacity=3, exponent=None, evict_lowest=evict_lowest
    ) as tables:
        assert_draws_follow(tables, dict.fromkeys(kept, 1))


@pytest.mark.parametrize("bad", [-1, np.inf, np.nan])
def test_a_bad_priority_never_reaches_a_table(back_end, bad):
    with tables_with(back_end, [1], tables=1, capacity=5, exponent=1.0) as tables:
        with pytest.raises(RunError, match="negative or not finite"):
            tables.insert(np.array([8]), np.array([1]), np.array([bad]))
        with pytest.raises(RunError, match="negative or not finite"):
            tables.reprioritise(tables.draw(1).keys, np.array([bad]))
        assert tables.draw(10).items.tolist() == [0] * 10
