"""Reads the gallery on a thread of its own, so that a slow database or a rebuild never holds up a frame."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from itertools import islice
from queue import SimpleQueue

from depthgate_daemon.errors import GalleryError, explain
from depthgate_daemon.gallery.sync import Changes, Checked, GallerySync
from depthgate_daemon.metrics import Metrics
from depthgate_daemon.runtime.gc_freeze import gc_freeze

log = logging.getLogger(__name__)

POLL_S = 0.25
SETTLE_S = 60.0


class GalleryWatch:
    """`wake` is called when there is something for `changes` to give."""

    def __init__(self, sync: GallerySync, timeout_s: float, metrics: Metrics, wake: Callable[[], None]) -> None:
        self._sync, self._timeout_s, self._metrics, self._wake = sync, timeout_s, metrics, wake
        self._queue: SimpleQueue[Changes | Checked | None] = SimpleQueue()
        self._hurried, self._begun, self._stopping = threading.Event(), False, False
        self.loaded = False
        """Everyone who was enrolled at the start has come through `changes`."""
        self.checked = sync.checked
        """How far what has come through `changes` goes."""
        self.trouble: str | None = None
        self.key_trouble: str | None = None
        """The key file has vanished or changed. The door works on, but would not start again."""
        self.recogniser = sync.recogniser
        self._templates: dict[str, bytes] = {}
        self._followers: list[Callable[[Changes], None]] = []
        self._news = threading.Condition()
        self._settled = Checked(0.0, 0)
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

    @property
    def unusable(self) -> dict[str, str]:
        """By id, why each of these people cannot be recognised."""
        return dict(self._sync.unusable)

    def follow(self, follower: Callable[[Changes], None]) -> None:
        """It is given everyone's templates now, and each change from then on. It must not wait."""
        with self._news:
            self._followers.append(follower)
            follower(Changes(templates=dict(self._templates)))

    def settle(self) -> int:
        """Wait until followers have had the gallery as it is now, with every template rebuilt, and give its change."""
        asked_s = time.monotonic()
        self.hurry()
        with self._news:
            if not self._news.wait_for(lambda: self._settled.at_s >= asked_s, SETTLE_S):
                raise GalleryError(self.trouble or "the daemon is still reading the gallery; try again")
            return self._settled.change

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
                for changes in self._read():
                    self._tell_followers(changes)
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
                with self._news:
                    self._settled = self._sync.checked
                    self._news.notify_all()
                self._check_key_file()
            self._metrics.people_unusable.set(len(self._sync.unusable))
            self._hurried.wait(POLL_S)

    def _read(self) -> Iterator[Changes]:
        changes = self._sync.changes()
        if not self._begun:
            self._begun = True
            with gc_freeze():  # the first has everyone
                first = list(islice(changes, 1))
            yield from first
        yield from changes

    def _tell_followers(self, changes: Changes) -> None:
        with self._news:
            for person_id in changes.removed:
                self._templates.pop(person_id, None)
            self._templates |= changes.templates
            for follower in self._followers:
                follower(changes)

    def _check_key_file(self) -> None:
        try:
            self._sync.store.check_key_file()
        except (GalleryError, OSError) as error:
            if self.key_trouble is None:
                log.error("this daemon works on, but could not start again: %s", explain(error))
            self.key_trouble = explain(error)
        else:
            if self.key_trouble is not None:
                log.info("the gallery's master key is back")
            self.key_trouble = None

    def _hand_over(self, *news: Changes | Checked | None) -> None:
        for item in news:
            self._queue.put(item)
        self._wake()
