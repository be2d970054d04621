"""Writes the event log on a thread of its own, so that a slow or full disk never holds up a door."""

import logging
import threading
import time
from collections import deque
from datetime import UTC, datetime, timedelta

from depthgate_daemon.config import LogConfig
from depthgate_daemon.errors import explain
from depthgate_daemon.gallery import journal
from depthgate_daemon.gallery.store import Store
from depthgate_daemon.metrics import Metrics
from depthgate_daemon.records import Record

log = logging.getLogger(__name__)

MAX_WAITING, BATCH = 20_000, 200
RETRY_S, PRUNE_INTERVAL_S, SHUTDOWN_GRACE_S = 1.0, 600.0, 3.0


class EventLog:
    def __init__(self, store: Store, config: LogConfig, metrics: Metrics) -> None:
        self._store, self._keep, self._metrics = store, timedelta(days=config.keep_days), metrics
        self._waiting: deque[Record] = deque()
        self._woken, self._closing = threading.Event(), False
        self._prune_s = 0.0
        self.trouble: str | None = None
        self._thread = threading.Thread(target=self._run, name="event log", daemon=True)
        self._thread.start()

    def offer(self, record: Record) -> None:
        if len(self._waiting) >= MAX_WAITING:
            self._metrics.records_missed.labels("log").inc()
            return
        self._waiting.append(record)
        self._woken.set()

    def close(self) -> None:
        self._closing = True
        self._woken.set()
        self._thread.join(SHUTDOWN_GRACE_S)
        if self._waiting:
            log.error("%d records could not be written to the event log", len(self._waiting))

    def _run(self) -> None:
        while True:
            closing = self._closing
            self._woken.clear()
            try:
                while self._waiting or time.monotonic() >= self._prune_s:
                    self._write()
                self.trouble = None
            except Exception as error:  # the records wait, and are written once the cause has gone
                if self.trouble != explain(error):
                    self.trouble = explain(error)
                    log.error("the event log cannot be written: %s", self.trouble)
            self._metrics.log_up.set(self.trouble is None)
            if closing:
                return
            self._woken.wait(RETRY_S)

    def _write(self) -> None:
        batch = [self._waiting[place] for place in range(min(len(self._waiting), BATCH))]
        pruning = time.monotonic() >= self._prune_s
        with self._store.database.transaction(write=True) as connection:
            if pruning:
                journal.prune(connection, datetime.now(UTC) - self._keep)
            journal.append(connection, batch)
        if pruning:
            self._prune_s = time.monotonic() + min(PRUNE_INTERVAL_S, max(self._keep.total_seconds(), RETRY_S))
        for _ in batch:
            self._waiting.popleft()
