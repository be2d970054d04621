"""Reads the gallery on a thread of its own, so that a slow database or a rebuild never holds up a frame."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from queue import SimpleQueue

from depthgate_daemon.errors import explain
from depthgate_daemon.gallery.sync import Changes, Checked, GallerySync
from depthgate_daemon.metrics import Metrics

log = logging.getLogger(__name__)

POLL_S = 0.25


class GalleryWatch:
    """`wake` is called when there is something for `changes` to give."""

    def __init__(self, sync: GallerySync, timeout_s: float, metrics: Metrics, wake: Callable[[], None]) -> None:
        self._sync, self._timeout_s, self._metrics, self._wake = sync, timeout_s, metrics, wake
        self._queue: SimpleQueue[Changes | Checked | None] = SimpleQueue()
        self._hurried, self._stopping = threading.Event(), False
        self.loaded = False
        """Everyone who was enrolled at the start has come through `changes`."""
        self.checked = sync.checked
        """How far what has come through `changes` goes."""
        self.trouble: str | None = None
        self._thread = threading.Thread(target=self._follow, name="gallery", daemon=True)
        self._thread.start()

    @property
    def outdated(self) -> bool:
        """The gallery has failed or hung for so long that nobody may be let in on what was last read from it."""
        return self.loaded and time.monotonic() - self.checked.at_s > self._timeout_s

    def changes(self) -> Iterator[Changes]:
        while not self._queue.empty():
            match self._queue.get():
                case None:
                    self.loaded = True
                case Checked() as checked:
                    self.checked = checked
                case changes:
                    yield changes

    def hurry(self) -> None:
        """Look at the gallery now."""
        self._hurried.set()

    def stop(self) -> None:
        self._stopping = True
        self.hurry()
        self._thread.join(2)

    def _follow(self) -> None:
        while not self._stopping:
            self._hurried.clear()
            try:
                for changes in self._sync.changes():
                    self._hand_over(changes, self._sync.checked)
                    if self._stopping:
                        return
            except Exception as error:  # if this thread ended, no change would ever be picked up
                if self.trouble != explain(error):
                    self.trouble = explain(error)
                    consequence = f"after {self._timeout_s:g} s of this, nobody is let in"
                    log.error("changes to the gallery are not being picked up (%s): %s", consequence, self.trouble)
            else:
                if self.trouble is not None:
                    log.info("the gallery can be read again")
                self.trouble = None
                self._hand_over(self._sync.checked, None)
            self._metrics.people_unusable.set(len(self._sync.unusable))
            self._hurried.wait(POLL_S)

    def _hand_over(self, *news: Changes | Checked | None) -> None:
        for item in news:
            self._queue.put(item)
        self._wake()
