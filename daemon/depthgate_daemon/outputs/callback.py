"""Hands records to a consumer that may be slow, such as a pipe, without making the broker wait."""

import threading
from collections.abc import Callable
from queue import SimpleQueue

from depthgate_daemon.records import Record

CONGESTED_RECORDS = 200
MAX_RECORDS = 20_000


class Callback:
    def __init__(self, consume: Callable[[Record], None]) -> None:
        self._consume = consume
        self._queue: SimpleQueue[Record | None] = SimpleQueue()
        self._offered = self._consumed = 0
        self.error: Exception | None = None
        """What the consumer raised, after which it is given no more."""
        self._thread = threading.Thread(target=self._deliver, name="callback", daemon=True)
        self._thread.start()

    @property
    def waiting(self) -> int:
        return self._offered - self._consumed

    @property
    def congested(self) -> bool:
        """Replays are held back while it is, so only a camera's records can ever be refused."""
        return self.waiting >= CONGESTED_RECORDS

    def offer(self, record: Record) -> bool:
        if self.waiting >= MAX_RECORDS:
            return False
        self._offered += 1
        self._queue.put(record)
        return True

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join(1)

    def _deliver(self) -> None:
        try:
            while (record := self._queue.get()) is not None:
                self._consume(record)
                self._consumed += 1
        except Exception as error:
            self.error = error
