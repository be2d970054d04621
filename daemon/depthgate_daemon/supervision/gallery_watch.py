"""Reads the gallery on a thread of its own, so that a slow database or a rebuild never holds up a frame."""

import logging
import threading
from collections.abc import Iterator
from queue import SimpleQueue

from depthgate_daemon.errors import explain
from depthgate_daemon.gallery.roster import Changes, Roster
from depthgate_daemon.metrics import Metrics

log = logging.getLogger(__name__)

POLL_S = 0.25


class GalleryWatch:
    def __init__(self, roster: Roster, metrics: Metrics) -> None:
        self._roster, self._metrics = roster, metrics
        self._queue: SimpleQueue[Changes | None] = SimpleQueue()
        self._stopping = threading.Event()
        self.loaded = False
        """Everyone who was enrolled at the start has come through `changes`."""
        self.trouble: str | None = None
        self._thread = threading.Thread(target=self._follow, name="gallery", daemon=True)
        self._thread.start()

    def changes(self) -> Iterator[Changes]:
        while not self._queue.empty():
            if (changes := self._queue.get()) is None:
                self.loaded = True
            else:
                yield changes

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(2)

    def _follow(self) -> None:
        loaded = False
        while not self._stopping.is_set():
            try:
                for changes in self._roster.changes():
                    self._queue.put(changes)
                    if self._stopping.is_set():
                        return
            except Exception as error:  # if this thread ended, a removed person would go on being let in
                if self.trouble != explain(error):
                    self.trouble = explain(error)
                    log.error("changes to the gallery are not being picked up: %s", self.trouble)
            else:
                if self.trouble is not None:
                    log.info("the gallery can be read again")
                if not loaded:
                    self._queue.put(None)
                self.trouble, loaded = None, True
            self._metrics.gallery_up.set(self.trouble is None)
            self._metrics.people_unusable.set(len(self._roster.unusable))
            self._stopping.wait(POLL_S)
