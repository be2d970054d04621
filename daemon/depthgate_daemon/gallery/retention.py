"""The clock by which log entries age. It does not follow a jump of the wall clock, which would erase the whole log."""

import logging
import time

from sqlalchemy import Connection, func, select, update

from depthgate_daemon.gallery.schema import events, state

log = logging.getLogger(__name__)

LONGEST_STEP_MS = 24 * 3600 * 1000
"""A longer time between two looks is a wrong clock or a long shutdown, and nothing here can tell which."""
CATCH_UP = 2
"""A log clock that is behind runs this many times as fast as the wall clock, until they agree."""


def advance_log_clock(connection: Connection) -> int:
    """In a write transaction. It says by how many milliseconds the log's clock is behind the wall clock."""
    now_ms = time.time_ns() // 1_000_000
    clock_ms, looked_ms = connection.execute(select(state.c.log_clock_ms, state.c.pruned_ms)).one()
    oldest_ms = connection.scalar(select(func.min(events.c.time_ms)))
    clock_ms = max(clock_ms or 0, min(oldest_ms or now_ms, now_ms))  # up to the oldest entry, nothing is at stake
    step_ms = now_ms - (looked_ms or clock_ms)
    if 0 <= step_ms <= LONGEST_STEP_MS:
        clock_ms = max(clock_ms, min(now_ms, clock_ms + CATCH_UP * step_ms))
    elif now_ms - clock_ms > LONGEST_STEP_MS:
        days = (now_ms - clock_ms) / LONGEST_STEP_MS
        log.warning("the clock is %.0f days past the event log's; in case it is wrong, entries are kept longer", days)
    connection.execute(update(state).values(log_clock_ms=clock_ms, pruned_ms=now_ms))
    return max(now_ms - clock_ms, 0)
