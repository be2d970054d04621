"""Results and decisions from a daemon in another process."""

import logging
import time
from collections import deque
from datetime import datetime
from pathlib import Path
from typing import Self

from depthgate_daemon.config import Config, load_config
from depthgate_daemon.records import Record, as_expired
from depthgate_daemon.wire.curve_keys import Remote
from depthgate_daemon.wire.directory import endpoint, socket_directory
from depthgate_daemon.wire.messages import Records, Subscribe
from depthgate_daemon.wire.sockets import HELLO_INTERVAL_S, Link
from depthgate_daemon.wire.tcp import remote

log = logging.getLogger(__name__)


class Subscription:
    """An iterator of records, in order and each once. It ends when a daemon run with `--exit-when-done` does."""

    def __init__(
        self, daemon: Path | Remote, *, expired: bool = False, alerts: bool = False, timeout_s: float | None = None
    ) -> None:
        self.missed = 0
        """Records that had left the daemon's backlog before they could be sent here."""
        self._expired, self._alerts, self._timeout_s = expired, alerts, timeout_s
        self._link = Link(daemon if isinstance(daemon, Remote) else endpoint(daemon, "results"))
        self._records: deque[Record] = deque()
        self._place = Subscribe()
        self._finished = False
        self._clock_offset_s = _clock_offset_s()
        """As of when nothing was last waiting to be read, so before any record in hand was sent."""
        self._link.send(self._place)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._link.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Record:
        deadline_s = time.monotonic() + (float("inf") if self._timeout_s is None else self._timeout_s)
        while True:
            while self._records:
                record = self._records.popleft()
                if record["type"] == "alert" and not self._alerts:
                    continue
                if record.get("replayed") or not self._is_late(record):
                    return record
                if self._expired:
                    return as_expired(record)
            if self._finished:
                raise StopIteration
            left_s = deadline_s - time.monotonic()
            if (message := self._link.receive(0)[0]) is None:
                self._clock_offset_s = _clock_offset_s()
                message, _ = self._link.receive(min(HELLO_INTERVAL_S / 2, max(left_s, 0)))
            if isinstance(message, Records):
                self._take(message)
            elif left_s <= 0:
                raise TimeoutError(f"no record came from the daemon in {self._timeout_s:g} s")
            else:
                self._link.send(self._place)

    def _is_late(self, record: Record) -> bool:
        """Also if the wall clock was set back while the record waited to be read."""
        if record["type"] != "decision":
            return bool(record["type"] == "expired_decision")
        now_s = max(time.time(), time.monotonic() + self._clock_offset_s)
        return datetime.fromisoformat(record["expires"]).timestamp() <= now_s

    def _take(self, batch: Records) -> None:
        after = self._place.after if batch.run == self._place.run else 0
        if (gap := batch.first - 1 - after) > 0:
            self.missed += gap
            log.warning("%d earlier records are no longer in the daemon's backlog", gap)
        self._records.extend(batch.records[max(-gap, 0) :])
        self._place = Subscribe(run=batch.run, after=max(after, batch.first - 1 + len(batch.records)))
        self._finished = batch.finished


def _clock_offset_s() -> float:
    return time.time() - time.monotonic()


def subscribe(
    gallery: str | Path | None = None,
    *,
    config: Config | None = None,
    connect: str | None = None,
    key: str | Path | None = None,
    expired: bool = False,
    alerts: bool = False,
    timeout_s: float | None = None,
) -> Subscription:
    """Follow the daemon that serves this gallery, whether it starts before or after this call.

    A replay's records come from its first one on. A camera's decisions come only until they expire, unless `expired`
    is set. With `timeout_s`, waiting longer than that for a record raises TimeoutError. A daemon on another
    host is named by `connect`, as HOST[:PORT], with a subscriber's `key` file.
    """
    if (daemon := remote(connect, key, "results")) is not None:
        return Subscription(daemon, expired=expired, alerts=alerts, timeout_s=timeout_s)
    settings = (config or load_config()).overridden(gallery=gallery and str(gallery))
    return Subscription(socket_directory(settings), expired=expired, alerts=alerts, timeout_s=timeout_s)
