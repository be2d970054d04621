"""Erasing people some days after they expire."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from sqlalchemy import select

from depthgate_daemon.errors import NotFound, explain
from depthgate_daemon.gallery.actor import DAEMON
from depthgate_daemon.gallery.people import Person
from depthgate_daemon.gallery.schema import state
from depthgate_daemon.gallery.store import ChangedMeanwhile, Store

log = logging.getLogger(__name__)

FIRST_LOOK_S, INTERVAL_S = 2.0, 60.0


def erase_lapsed(store: Store, people: Iterable[Person], days: float) -> int:
    """Erasure is final, so neither a mistyped year nor a wrong clock may set it off.

    The days count from the expiry or from the person's last change, whichever is later, and by the event log's clock.
    """
    with store.database.transaction() as connection:
        now_s = min((connection.scalar(select(state.c.log_clock_ms)) or 0) / 1000, time.time())
    erased, before_s = 0, now_s - timedelta(days=days).total_seconds()
    for person in people:
        if person.expires and max(datetime.fromisoformat(person.expires).timestamp(), person.change / 1000) < before_s:
            with suppress(NotFound, ChangedMeanwhile):  # another daemon was first, or they have just been renewed
                store.acting(DAEMON).remove(person.id, f"erased {days:g} days after expiry", as_of=person.change)
                erased += 1
    return erased


@contextmanager
def erasing_lapsed(store: Store, people: Mapping[str, Person], days: float | None) -> Iterator[None]:
    """On a thread of its own, unless `days` is None."""

    def run(days: float) -> None:
        wait_s = FIRST_LOOK_S
        while not stopping.wait(wait_s):
            wait_s = INTERVAL_S
            try:
                if erased := erase_lapsed(store, list(people.values()), days):
                    log.info("erased %d who expired over %g days ago", erased, days)
            except Exception as error:  # it is tried again
                log.error("expired people could not be erased: %s", explain(error))

    stopping = threading.Event()
    if days is not None:
        threading.Thread(target=run, args=[days], name="erasing", daemon=True).start()
    try:
        yield
    finally:
        stopping.set()
