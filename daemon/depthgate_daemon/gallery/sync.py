"""Follows a gallery as it changes, for whoever holds its templates in memory."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from depthgate.recogniser import Recogniser
from depthgate.stages import Outlining
from depthgate_daemon.errors import GalleryError, explain
from depthgate_daemon.gallery.enrolment import rebuild
from depthgate_daemon.gallery.people import Person
from depthgate_daemon.gallery.sample import Sample
from depthgate_daemon.gallery.sealing import Stored
from depthgate_daemon.gallery.store import Store
from depthgate_daemon.wire.templates import outline_of

log = logging.getLogger(__name__)


@dataclass
class Changes:
    """By person id. Apply `removed` first. Someone in `people` without a template cannot be recognised."""

    people: dict[str, Person] = field(default_factory=dict)
    templates: dict[str, bytes] = field(default_factory=dict)
    """Packed. For an `Outlining` matcher, only those of its sample are whole."""
    removed: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.people or self.templates or self.removed)

    def remove(self, person_id: str) -> None:
        self.people.pop(person_id, None)
        self.templates.pop(person_id, None)
        self.removed.append(person_id)

    def apply_to(self, people: dict[str, Person]) -> None:
        for person_id in self.removed:
            people.pop(person_id, None)
        people.update(self.people)


@dataclass(frozen=True)
class Checked:
    """The changes so far make the gallery as it was at this time and change number."""

    at_s: float
    change: int


class GallerySync:
    """Without `details`, the changes need not have the `people` whose templates they give, which is quicker."""

    def __init__(self, store: Store, recogniser: Recogniser, *, details: bool = True) -> None:
        self.store, self.recogniser, self._details = store, recogniser, details
        self._versions: dict[str, int] = {}
        self._checksum = 0
        self._pending = Changes()
        """What has been read but not yet given, which a failure to read the rest must not lose."""
        self._stale: dict[str, Person] = {}
        """Those whose templates are still to be rebuilt."""
        matcher = recogniser.method.matcher
        self._sample = Sample(matcher.sampled) if isinstance(matcher, Outlining) else None
        self._whole: dict[str, bytes] = {}
        """Those who were given whole to a matcher with a sample, in case they leave it."""
        self.checked = Checked(time.monotonic(), 0)
        self.unusable: dict[str, str] = {}
        """Why each of these people has no template for this method. Their scans stay in the gallery."""

    def changes(self) -> Iterator[Changes]:
        """What has changed since the last call. Rebuilding can take long, so it looks again after each template."""
        yield from self._catch_up()
        if count := len(self._stale):
            log.info("rebuilding %d templates for method %s from stored scans", count, self.recogniser.method.name)
        while self._stale:
            person_id, person = self._stale.popitem()
            if (template := self._rebuild(person)) is not None:
                self._pending.templates[person_id] = template
                if self._sample is not None:
                    self._whole[person_id] = template
            yield from self._catch_up()

    def _catch_up(self) -> Iterator[Changes]:
        """All at once, so that nobody searches part of a gallery."""
        began_s = time.monotonic()
        if not self.store.location.exists():  # deleting the file removes everyone
            change = 0
            if self._versions:
                log.warning("the gallery %s has been deleted, so nobody is recognised", self.store.location)
                self._remove(list(self._versions))
        elif (change := self.store.change()) != self.checked.change:
            change = self._read_changes()
        if self._pending:
            self._resample()
            changes, self._pending = self._pending, Changes()
            yield changes
        self.checked = Checked(began_s, change)

    def _read_changes(self) -> int:
        after: int | None = self.checked.change
        while after is not None:
            page = self.store.changed(after, self.recogniser.method, details=self._details)
            self._take(stored for stored in page.stored if self._versions.get(stored.id) != stored.change)
            after = page.more_after
            # A removal leaves no row to say so, and a restore brings back old ones. The checksum shows both.
            if after is None and page.checksum != self._checksum:
                actual = self.store.versions()
                self._remove(self._versions.keys() - actual.keys())
                unseen = (version - 1 for key, version in actual.items() if self._versions.get(key) != version)
                after = min(unseen, default=None)
        return page.change

    def _resample(self) -> None:
        if self._sample is None:
            return
        method, pending = self.recogniser.method, self._pending
        members = self._sample.after(pending.removed, pending.templates)
        while lacking := members - self._whole.keys():
            found = self.store.stored(lacking, method)
            self._remove(lacking - {stored.id for stored in found})
            self._take(found)
            self._whole |= {stored.id: stored.template for stored in found if stored.template is not None}
            members = self._sample.after(lacking - self._whole.keys(), ())
        for person_id in self._whole.keys() - members:
            pending.templates[person_id] = outline_of(self._whole.pop(person_id), method.searched)

    def _take(self, found: Iterable[Stored]) -> None:
        pending = self._pending
        for person_id, change, person, template in found:
            if person_id in self._versions:
                self._forget(person_id)
                if person is None or template is None:
                    pending.remove(person_id)
            self._versions[person_id] = change
            self._checksum += change
            if person is not None:
                pending.people[person_id] = person
            if template is not None:
                pending.templates[person_id] = template
            elif person is None:
                self._report(person_id, "their stored details are damaged")
            elif person.scans:
                self._stale[person_id] = person

    def _remove(self, ids: Iterable[str]) -> None:
        for person_id in ids:
            self._forget(person_id)
            self._pending.remove(person_id)

    def _forget(self, person_id: str) -> None:
        self._checksum -= self._versions.pop(person_id)
        for kept in (self._stale, self._whole, self.unusable):
            kept.pop(person_id, None)

    def _rebuild(self, person: Person) -> bytes | None:
        try:
            template = rebuild(self.store, self.recogniser, person)
        except Exception as error:  # one person's scans must not keep everyone else out
            self._stale[person.id] = person
            self.store.change()  # if the fault is the gallery's, this raises it, and they are tried again later
            del self._stale[person.id]
            self._report(person.id, explain(error))
            with suppress(GalleryError):
                self.store.save_failure(person, self.recogniser.method, explain(error))
            return None
        try:
            self.store.save_template(person, self.recogniser.method, template)
        except GalleryError as error:
            log.warning("a rebuilt template is in use but was not saved: %s", error)
        return template

    def _report(self, person_id: str, why: str) -> None:
        self.unusable[person_id] = why
        log.warning("person %s (see `depthgate gallery show`) cannot be recognised: %s", person_id, why)
