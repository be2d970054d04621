"""Follows a gallery as it changes, for whoever holds its templates in memory."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field

from depthgate.recogniser import Recogniser
from depthgate_daemon.errors import GalleryError, explain
from depthgate_daemon.gallery.enrolment import rebuild
from depthgate_daemon.gallery.people import Person
from depthgate_daemon.gallery.store import Store

log = logging.getLogger(__name__)


@dataclass
class Changes:
    """By person id. Apply `removed` first."""

    names: dict[str, str] = field(default_factory=dict)
    templates: dict[str, bytes] = field(default_factory=dict)
    removed: list[str] = field(default_factory=list)


class Roster:
    def __init__(self, store: Store, recogniser: Recogniser) -> None:
        self._store = store
        self._recogniser = recogniser
        self._change = 0
        self._ids: set[str] = set()
        self.unusable: dict[str, str] = {}
        """Why each of these people has no template for this method. Their scans stay in the gallery."""

    def changes(self) -> Iterator[Changes]:
        """What has changed since the last call. Removals come first, as rebuilding templates can take long."""
        if self._store.change() == self._change:
            return
        change, total = self._store.census()
        found, damaged = self._store.templates(self._recogniser.method, self._change)
        changed = {person.id for person, _ in found} | damaged.keys()
        self._ids |= changed
        # A removal leaves no row behind to say so, but it shows in the count.
        gone = self._ids - self._store.ids() if len(self._ids) != total else set()
        self._ids -= gone
        self.unusable = {key: why for key, why in self.unusable.items() if key not in gone and key not in changed}
        for person_id, why in damaged.items():
            self._report(person_id, why)

        stale = [person for person, template in found if template is None and person.id not in gone]
        ready = [(person, template) for person, template in found if template is not None and person.id not in gone]
        yield Changes(
            {person.id: person.name for person, _ in ready},
            {person.id: template for person, template in ready},
            [*gone, *damaged, *(person.id for person in stale)],
        )
        if stale:
            log.info(
                "rebuilding %d templates for method %s from stored scans", len(stale), self._recogniser.method.name
            )
        for person in stale:
            if (template := self._rebuild(person)) is not None:
                yield Changes({person.id: person.name}, {person.id: template})
        self._change = change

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
