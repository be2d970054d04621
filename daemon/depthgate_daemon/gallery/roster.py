"""Follows a gallery as it changes, for whoever holds its templates in memory."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field

from depthgate.recogniser import Recogniser
from depthgate_daemon.errors import GalleryError, explain
from depthgate_daemon.gallery.enrolment import rebuild
from depthgate_daemon.gallery.people import Person
from depthgate_daemon.gallery.store import Store, Stored

log = logging.getLogger(__name__)


@dataclass
class Changes:
    """By person id. Apply `removed` first."""

    people: dict[str, Person] = field(default_factory=dict)
    templates: dict[str, bytes] = field(default_factory=dict)
    removed: list[str] = field(default_factory=list)

    def apply_to(self, people: dict[str, Person]) -> None:
        for person_id in self.removed:
            people.pop(person_id, None)
        people.update(self.people)


class Roster:
    def __init__(self, store: Store, recogniser: Recogniser) -> None:
        self._store = store
        self._recogniser = recogniser
        self._change = 0
        self._versions: dict[str, int] = {}
        self.unusable: dict[str, str] = {}
        """Why each of these people has no template for this method. Their scans stay in the gallery."""

    def changes(self) -> Iterator[Changes]:
        """What has changed since the last call. Removals come first, as rebuilding templates can take long."""
        if not self._store.location.exists():  # deleting the file removes everyone
            gone, self._versions, self._change, self.unusable = list(self._versions), {}, 0, {}
            if gone:
                log.warning("the gallery %s has been deleted, so nobody is recognised", self._store.location)
                yield Changes(removed=gone)
            return
        if (change := self._store.change()) == self._change:
            return
        found, versions = self._changed()
        gone = [person_id for person_id in self._versions if person_id not in versions]
        self._versions = versions
        self.unusable = {key: why for key, why in self.unusable.items() if key in versions and key not in found}

        changes, stale = Changes(removed=gone), []
        for person_id, (_, person, template) in found.items():
            if person is not None and template is not None:
                changes.people[person_id], changes.templates[person_id] = person, template
                continue
            changes.removed.append(person_id)
            if person is None:
                self._report(person_id, "their stored details are damaged")
            else:
                stale.append(person)
        yield changes
        if stale:
            log.info(
                "rebuilding %d templates for method %s from stored scans", len(stale), self._recogniser.method.name
            )
        for person in stale:
            if (template := self._rebuild(person)) is not None:
                yield Changes({person.id: person}, {person.id: template})
        self._change = change

    def _changed(self) -> tuple[dict[str, Stored], dict[str, int]]:
        """Those who are new or have changed, and the version of everyone who is there now."""
        found = self._store.templates(self._recogniser.method, self._change)
        versions = self._versions | {person_id: stored.change for person_id, stored in found.items()}
        # A removal leaves no row to say so, and a restored backup brings back old ones. Both show in the checksum.
        if sum(versions.values()) != self._store.checksum():
            actual = self._store.versions()
            if unseen := [change for person_id, change in actual.items() if versions.get(person_id) != change]:
                found |= self._store.templates(self._recogniser.method, min(unseen) - 1)
            found, versions = {key: stored for key, stored in found.items() if key in actual}, actual
        return found, versions

    def _rebuild(self, person: Person) -> bytes | None:
        try:
            template = rebuild(self._store, self._recogniser, person)
        except Exception as error:  # one person's scans must not keep everyone else out
            self._report(person.id, explain(error))
            return None
        try:
            self._store.save_template(person, self._recogniser.method, template)
        except GalleryError as error:
            log.warning("a rebuilt template is in use but was not saved: %s", error)
        return template

    def _report(self, person_id: str, why: str) -> None:
        self.unusable[person_id] = why
        log.warning("person %s (see `depthgate gallery list`) cannot be recognised: %s", person_id, why)
