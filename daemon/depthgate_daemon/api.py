"""Recognising in this process, against a stored gallery."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Self

from depthgate.arrays import Array
from depthgate.errors import EnrolmentError, InputError
from depthgate.frame import Frame
from depthgate.methods import load_method
from depthgate.recogniser import Recogniser
from depthgate.results import Result
from depthgate_adapters.sources import Capture, replay
from depthgate_daemon.config import Config, load_config
from depthgate_daemon.errors import GalleryError
from depthgate_daemon.gallery.enrolment import enrol
from depthgate_daemon.gallery.people import Details, Person, tidy_name
from depthgate_daemon.gallery.store import Store
from depthgate_daemon.gallery.sync import GallerySync
from depthgate_daemon.records import with_names
from depthgate_daemon.wire.arrays import unpack_arrays

ScanLike = Frame | Capture | Path | str
"""A path may be a scan file, a recording, or a folder of either."""
WHOLE_TEMPLATES = 2000
"""Of the people past this number only outlines are read, which is several times quicker and a tenth of the memory."""


class Gallery:
    """The enrolled people and a method to recognise them with. It follows changes that other processes make.

    Use it from one thread at a time. A new gallery's files are made at its first enrolment.
    """

    def __init__(self, gallery: str | Path | None = None, *, config: Config | None = None) -> None:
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
    ) -> Person:
        """Store one person. Scans of a name that is already enrolled are added to it, unless `replace` is set."""
        name, details = tidy_name(name), Details(None, credential, consent, expires)
        reading: list[str] = []
        store, frames = self._open()[0], _frames(scans, reading)
        if not allow_duplicate:
            self.refresh()
        try:
            return enrol(
                store, self._recogniser, name, frames, details, replace=replace, allow_duplicate=allow_duplicate
            )
        except EnrolmentError as error:
            raise EnrolmentError(": ".join([*reading, str(error)])) from None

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
        sync = self._open()[1]
        fetch = sync.template
        for changes in sync.changes():
            changes.apply_to(self._people)
            templates = {person: unpack_arrays(packed) for person, packed in changes.templates.items()}
            templates |= {person: _Outline(packed, person, fetch) for person, packed in changes.outlines.items()}
            self._recogniser.update(templates, changes.removed)

    def _claimed_id(self, name: str) -> str:
        person = None if self._opened is None else self._opened[0].find(name)
        if self._opened is None or person is None:
            raise GalleryError(f"nobody named {name!r} is enrolled")
        if (why := self._opened[1].unusable.get(person.id)) is not None:
            raise GalleryError(f"{person.name} cannot be recognised: {why}")
        return person.id

    def _open(self) -> tuple[Store, GallerySync]:
        if self._opened is None:
            store = Store(self.location)
            self._opened = store, GallerySync(store, self._recogniser, WHOLE_TEMPLATES)
        return self._opened


class _Outline(dict[str, Array]):
    """A template whose other arrays are read from the gallery when the matcher first asks for one."""

    __slots__ = ("_fetch", "_person_id")

    def __init__(self, packed: bytes, person_id: str, fetch: Callable[[str], bytes]) -> None:
        super().__init__(unpack_arrays(packed))
        self._person_id, self._fetch = person_id, fetch

    def __missing__(self, name: str) -> Array:
        self.update(whole := unpack_arrays(self._fetch(self._person_id)))
        return whole[name]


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
