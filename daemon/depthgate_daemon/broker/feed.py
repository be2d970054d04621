"""The results socket. Each subscriber has a place in a backlog, so joining late or reading slowly loses nothing."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

import msgpack

from depthgate.arrays import Arrays
from depthgate_daemon.errors import WireError
from depthgate_daemon.gallery.people import Person
from depthgate_daemon.metrics import Metrics
from depthgate_daemon.records import Record, dated, named
from depthgate_daemon.wire.messages import MAX_HEADER_BYTES, Message, Records, Subscribe
from depthgate_daemon.wire.ports import Port, Sent

BACKLOG_RECORDS = 20_000
BATCH_RECORDS = 100
MAX_SUBSCRIBERS = 256


@dataclass
class _Subscriber:
    sent: int
    """The number of the last record sent."""
    told_finished: bool = False
    stalled: bool = False


class Feed:
    def __init__(self, run: str, port: Port, people: Mapping[str, Person], metrics: Metrics) -> None:
        self._run, self._port, self._people, self._metrics = run, port, people, metrics
        self._backlog: deque[bytes] = deque(maxlen=BACKLOG_RECORDS)
        """Packed, which takes a fifth of the memory, and with ids: names go in as a record is sent."""
        self._last = 0
        self._subscribers: dict[bytes, _Subscriber] = {}
        self.finished = False

    def __len__(self) -> int:
        return len(self._subscribers)

    def add(self, record: Record) -> None:
        self._backlog.append(msgpack.packb(record, unicode_errors="surrogatepass"))
        self._last += 1

    def handle(self, peer: bytes, message: Message, _arrays: Arrays) -> None:
        if not isinstance(message, Subscribe):
            raise WireError(f"a subscriber cannot send {message.type}")
        if peer not in self._subscribers:
            if len(self) >= MAX_SUBSCRIBERS:
                for other in list(self._subscribers):
                    self._send(other)  # which shows who has gone
            if len(self) >= MAX_SUBSCRIBERS:
                raise WireError(f"there are {MAX_SUBSCRIBERS} subscribers already")
            self._subscribers[peer] = _Subscriber(min(message.after, self._last) if message.run == self._run else 0)
            self._metrics.subscribers.set(len(self))
        self._send(peer)

    def behind(self) -> list[bytes]:
        return [
            peer
            for peer, subscriber in self._subscribers.items()
            if subscriber.sent < self._last or self.finished != subscriber.told_finished
        ]

    def flush(self, *, retry_stalled: bool) -> bool:
        """Send each subscriber its next batch, and say whether any took one."""
        sent = [self._send(peer) for peer in self.behind() if retry_stalled or not self._subscribers[peer].stalled]
        return any(sent)

    def _send(self, peer: bytes) -> bool:
        subscriber = self._subscribers[peer]
        first = max(subscriber.sent, self._last - len(self._backlog)) + 1
        records: list[Record] = []
        size = 0
        for number in range(first, min(first + BATCH_RECORDS, self._last + 1)):
            packed = self._backlog[number - self._last - 1]
            record = named(msgpack.unpackb(packed, unicode_errors="surrogatepass"), self._people)
            records.append(record if record.get("replayed") else dated(record))
            if (size := size + len(packed)) > MAX_HEADER_BYTES // 4:
                break
        finished = self.finished and first + len(records) > self._last
        outcome = self._port.send(peer, Records(run=self._run, first=first, records=records, finished=finished))
        subscriber.stalled = outcome is Sent.FULL
        if outcome is Sent.QUEUED:
            if subscriber.sent:
                self._metrics.records_missed.labels("subscriber").inc(first - 1 - subscriber.sent)
            subscriber.sent, subscriber.told_finished = first + len(records) - 1, finished
        elif outcome is Sent.GONE:
            del self._subscribers[peer]
            self._metrics.subscribers.set(len(self))
        return outcome is Sent.QUEUED
