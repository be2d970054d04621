"""Carries records to one receiver on a thread of its own, and keeps them while it is away."""

import logging
import threading
import time
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from depthgate.errors import InputError
from depthgate_daemon.errors import DaemonError, explain
from depthgate_daemon.gallery.people import Person
from depthgate_daemon.metrics import Metrics
from depthgate_daemon.records import Record, dated, is_stale, named

log = logging.getLogger(__name__)

MAX_WAITING = 10_000
FIRST_RETRY_S, LONGEST_RETRY_S = 0.2, 5.0
SHUTDOWN_GRACE_S = PROBE_INTERVAL_S = 2.0


class Rejected(DaemonError):
    """The receiver will never take this record."""


class Receiver(Protocol):
    def probe(self) -> bool:
        """Raises if the receiver is away. False if that shows only when something is sent."""

    def send(self, record: Record) -> None:
        """Raises unless the receiver has taken it."""

    def close(self) -> None: ...


class Delivery:
    def __init__(self, name: str, receiver: Receiver, people: Mapping[str, Person], metrics: Metrics) -> None:
        self.name, self._receiver, self._people = name, receiver, people
        self._up, self._missed = metrics.output_up.labels(name), metrics.records_missed.labels(name)
        self._fresh: deque[Record] = deque()
        self._late: deque[Record] = deque()
        self._woken, self._leave_s = threading.Event(), float("inf")
        self.trouble: str | None = None
        self._up.set(1)
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    @property
    def waiting(self) -> int:
        return len(self._fresh) + len(self._late)

    def offer(self, record: Record) -> None:
        """It is tried at once, however long the receiver has been failing."""
        self._fresh.append(record)
        self._woken.set()

    def close(self) -> None:
        self._leave_s = time.monotonic() + SHUTDOWN_GRACE_S
        self._woken.set()
        self._thread.join(SHUTDOWN_GRACE_S)
        self._receiver.close()
        if self.waiting:
            log.warning("%s did not get %d records; they are in the event log", self.name, self.waiting)

    def _run(self) -> None:
        retry_s = FIRST_RETRY_S
        while time.monotonic() < self._leave_s:
            self._woken.clear()
            if (queue := self._next_queue()) is None:
                if self._leave_s < float("inf"):
                    return
                if not self._woken.wait(PROBE_INTERVAL_S):
                    self._probe()
            elif self._deliver(queue[0]):
                queue.popleft()
                retry_s = FIRST_RETRY_S
            else:
                self._woken.wait(FIRST_RETRY_S if "expires" in queue[0] and queue is self._fresh else retry_s)
                retry_s = min(2 * retry_s, LONGEST_RETRY_S)
                if queue is self._fresh and "expires" not in queue[0]:
                    self._late.append(queue.popleft())

    def _next_queue(self) -> deque[Record] | None:
        """Whoever is at the door now goes before what the receiver missed."""
        while self._fresh and is_stale(self._fresh[0]):
            self._late.append(self._fresh.popleft())
        while len(self._late) > MAX_WAITING:
            self._late.popleft()
            self._missed.inc()
        return self._fresh or self._late or None

    def _deliver(self, record: Record) -> bool:
        try:
            self._receiver.send(dated(named(record, self._people)))
        except Rejected as error:
            self._missed.inc()
            self._report(explain(error))
        except Exception as error:  # whatever a receiver does, its delivery goes on
            self._report(explain(error))
            return False
        else:
            self._report(None)
        return True

    def _probe(self) -> None:
        try:
            if self._receiver.probe():
                self._report(None)
        except Exception as error:
            self._report(explain(error))

    def _report(self, trouble: str | None) -> None:
        if trouble != self.trouble:
            log.warning("%s %s", self.name, f"is failing: {trouble}" if trouble else "takes records again")
        self.trouble = trouble
        self._up.set(trouble is None)


def read_secret(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text") from None
