"""Follows a gallery as it changes, for whoever holds its templates in memory."""

import logging
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from depthgate.recogniser import Recogniser
from depthgate_daemon.errors import GalleryError, explain
from depthgate_daemon.gallery.enrolment import rebuild
from depthgate_daemon.gallery.people import Person
from depthgate_daemon.gallery.sealing import Stored
from depthgate_daemon.gallery.store import ChangedMeanwhile, Store

log = logging.getLogger(__name__)


@dataclass
class Changes:
    """By person id. Apply `removed` first. Someone in `people` without a template cannot be recognised."""

    people: dict[str, Person] = field(default_factory=dict)
    templates: dict[str, bytes] = field(default_factory=dict)
    outlines: dict[str, bytes] = field(default_factory=dict)
    """In place of a person and their template: only the arrays of it that a search reads for everyone."""
    removed: list[str] = field(default_factory=list)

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
    """Once it knows `whole` people, it gives outlines of the others, where the method has them."""

    def __init__(self, store: Store, recogniser: Recogniser, whole: float = float("inf")) -> None:
        self.store, self.recogniser, self._whole = store, recogniser, whole
        self._versions: dict[str, int] = {}
        self._checksum = 0
        self._stale: dict[str, Person] = {}
        """Those whose templates are still to be rebuilt."""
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
                yield Changes(templates={person_id: template})
            yield from self._catch_up()

    def templates(self, ids: Collection[str]) -> dict[str, bytes]:
        """The whole of those that were given as outlines."""
        found, templates = self.store.stored(ids, self.recogniser.method), {}
        if {stored.id: stored.change for stored in found} != {key: self._versions.get(key) for key in ids}:
            raise ChangedMeanwhile("the gallery changed during the search; try again")
        for stored in found:
            if stored.person is None or (template := stored.template or self._rebuild(stored.person)) is None:
                raise GalleryError(f"what is stored about person {stored.id} is damaged; remove them")
            templates[stored.id] = template
        return templates

    def _catch_up(self) -> Iterator[Changes]:
        began_s = time.monotonic()
        if not self.store.location.exists():  # deleting the file removes everyone
            change = 0
            if self._versions:
                log.warning("the gallery %s has been deleted, so nobody is recognised", self.store.location)
                yield Changes(removed=self._forget(list(self._versions)))
        elif (change := self.store.change()) != self.checked.change:
            after: int | None = self.checked.change
            while after is not None:
                page = self.store.changed(after, self.recogniser.method, outlines=len(self._versions) >= self._whole)
                yield self._take(page.stored)
                after, change = page.more_after, page.change
                # A removal leaves no row to say so, and a restore brings back old ones. The checksum shows both.
                if after is None and page.checksum != self._checksum:
                    actual = self.store.versions()
                    yield Changes(removed=self._forget(self._versions.keys() - actual.keys()))
                    unseen = (version - 1 for key, version in actual.items() if self._versions.get(key) != version)
                    after = min(unseen, default=None)
        self.checked = Checked(began_s, change)

    def _take(self, found: list[Stored]) -> Changes:
        found = [stored for stored in found if self._versions.get(stored.id) != stored.change]
        replaced = set(self._forget(stored.id for stored in found if stored.id in self._versions))
        changes = Changes()
        for person_id, change, person, template, outline in found:
            self._versions[person_id] = change
            self._checksum += change
            if template is None and person_id in replaced:
                changes.removed.append(person_id)
            if outline is not None:
                changes.outlines[person_id] = outline
            elif person is None:
                self._report(person_id, "their stored details are damaged")
            elif not person.scans:
                changes.people[person_id] = person
            elif template is None:
                changes.people[person_id] = self._stale[person_id] = person
            else:
                changes.people[person_id], changes.templates[person_id] = person, template
        return changes

    def _forget(self, ids: Iterable[str]) -> list[str]:
        for person_id in (forgotten := list(ids)):
            self._checksum -= self._versions.pop(person_id)
            self._stale.pop(person_id, None)
            self.unusable.pop(person_id, None)
        return forgotten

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
