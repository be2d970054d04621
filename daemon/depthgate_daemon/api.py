"""Recognising in this process, against a stored gallery."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

from depthgate.errors import EnrolmentError, InputError
from depthgate.frame import Frame
from depthgate.methods import load_method
from depthgate.progress import Progress
from depthgate.recogniser import Recogniser
from depthgate.results import Result
from depthgate.template_index import TemplateIndex
from depthgate_adapters.sources import Capture, replay
from depthgate_daemon.config import Config, load_config
from depthgate_daemon.errors import GalleryError
from depthgate_daemon.gallery.actor import Actor
from depthgate_daemon.gallery.audit import Finding, audit
from depthgate_daemon.gallery.enrolment import Enrolled, EnrolmentRequest, enrol
from depthgate_daemon.gallery.people import Details, Person, new_person
from depthgate_daemon.gallery.rates import DEFAULT_SECONDS, RatesReport, report_rates
from depthgate_daemon.gallery.store import Store
from depthgate_daemon.gallery.sync import GallerySync
from depthgate_daemon.records import with_names
from depthgate_daemon.wire import templates

log = logging.getLogger(__name__)

ScanLike = Frame | Capture | Path | str
"""A path may be a scan file, a recording, or a folder of either."""


class Gallery:
    """The enrolled people and a method to recognise them with. It follows changes that other processes make.

    Use it from one thread at a time. A new gallery's files are made at its first enrolment.
    """

    def __init__(
        self, gallery: str | Path | None = None, *, config: Config | None = None, actor: Actor | None = None
    ) -> None:
        self._actor = actor
        self.config = (config or load_config()).overridden(gallery=gallery and str(gallery))
        self.location = self.config.location
        self._recogniser = Recogniser(load_method(self.config.method, self.config.model), self.config.stranger_rate)
        self._people: dict[str, Person] = {}
        """Not those who came as outlines, until a result names them."""
        self._opened: tuple[Store, GallerySync] | None = None
        if self.location.exists():
            self._open()  # so that a missing key is told at once

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._opened is not None:
            self._opened[0].close()

    def enroll(self, name: str, *scans: ScanLike, **options: Any) -> Person:
        return self.enroll_all(name, scans, **options)

    def enroll_all(
        self,
        name: str,
        scans: Iterable[ScanLike],
        *,
        replace: bool = False,
        allow_duplicate: bool = False,
        credential: str | None = None,
        consent: str | None = None,
        expires: str | None = None,
        same_person: bool = False,
        reference: str | None = None,
        starts: str | None = None,
    ) -> Person:
        """Store one person. Scans under an enrolled name are verified and added, unless `replace` is set."""
        details = Details(None, credential, consent, expires, reference, starts)
        person, warning, _ = self.submit(EnrolmentRequest(name, details, replace, allow_duplicate, same_person), scans)
        if warning is not None:
            log.warning("person %s: %s", person.id, warning)
        return person

    def submit(self, request: EnrolmentRequest, scans: Iterable[ScanLike]) -> Enrolled:
        """`enroll_all`, for a caller who shows its warning themselves."""
        request.details.applied(new_person(request.name), self.config.time_zone)  # before any scan is read
        reading: list[str] = []
        try:
            return enrol(self._open()[0], self._recogniser, self._current, request, _frames(scans, reading))
        except EnrolmentError as error:
            raise EnrolmentError(": ".join([*reading, str(error)])) from None

    def audit(self, progress: Progress = lambda *_: None) -> Iterator[Finding]:
        """Duplicates, mixed templates and people who cannot be recognised."""
        return audit(self._existing(), self._recogniser, self.unusable(), progress)

    def report(self, seconds: float = DEFAULT_SECONDS, progress: Progress = lambda *_: None) -> RatesReport:
        """Expected stranger and refusal rates, and who should enrol again. A large gallery is sampled for `seconds`."""
        return report_rates(self._existing(), self._recogniser, self.unusable(), seconds, progress)

    def unusable(self) -> dict[str, str]:
        """By id, why each of these people has no template for this method."""
        self.refresh()
        return {} if self._opened is None else dict(self._opened[1].unusable)

    def remove(self, name: str) -> None:
        self._open()[0].remove(name)

    def people(self) -> list[Person]:
        return self._open()[0].people() if self.location.exists() else []

    def identify(self, *scans: ScanLike) -> Result:
        """One result for one approach: a scan, or several of one person."""
        return self.approach(scans)

    def verify(self, name: str, *scans: ScanLike) -> Result:
        return self.approach(scans, name)

    def approach(self, scans: Iterable[ScanLike], claim: str | None = None) -> Result:
        """`identify`, or with a claimed name `verify`, for scans that come one at a time."""
        self.refresh()
        claimed = None if claim is None else self._claimed_id(claim)
        result = self._recogniser.approach(_frames(scans, []), claimed)
        if unnamed := [candidate.person for candidate in result.candidates if candidate.person not in self._people]:
            self._people |= {person.id: person for person in self._open()[0].people(unnamed)}
        return with_names(result, self._people)

    def refresh(self) -> None:
        """Read what has changed. Each search does so first, so this only serves to have the wait over with early."""
        if self._opened is None and not self.location.exists():
            return
        for changes in self._open()[1].changes():
            changes.apply_to(self._people)
            templates.update(self._recogniser, changes.templates, changes.removed)

    def _current(self) -> tuple[TemplateIndex, int]:
        self.refresh()
        return self._recogniser.templates, self._open()[1].checked.change

    def _claimed_id(self, name: str) -> str:
        if self._opened is None:
            raise GalleryError(f"nobody named {name!r} is enrolled")
        if not (person := self._opened[0].get(name)).scans:
            raise GalleryError(f"the face of {person.name} is not enrolled yet")
        if (why := self._opened[1].unusable.get(person.id)) is not None:
            raise GalleryError(f"{person.name} cannot be recognised: {why}")
        return person.id

    def _existing(self) -> Store:
        if not self.location.exists():
            raise GalleryError(f"there is no gallery at {self.location}")
        return self._open()[0]

    def _open(self) -> tuple[Store, GallerySync]:
        if self._opened is None:
            store = Store(self.location, self._actor)
            self._opened = store, GallerySync(store, self._recogniser, details=False)
        return self._opened


def _frames(scans: Iterable[ScanLike], reading: list[str]) -> Iterator[Frame]:
    """While a frame from a file is out, `reading` holds the file's name, for an error to quote."""
    for scan in scans:
        for capture in replay(scan) if isinstance(scan, Path | str) else [scan]:
            if isinstance(capture, Frame):
                yield capture
            elif capture.frame is None:
                raise InputError(capture.error)
            else:
                reading.append(capture.source)
                yield capture.frame
                reading.clear()
