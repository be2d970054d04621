"""Enrolments from live sensors, each on a thread of its own."""

import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass

from depthgate.errors import EnrolmentError
from depthgate.tracking.enrolment_capture import SCANS
from depthgate_daemon.api import Gallery
from depthgate_daemon.broker.control import Control
from depthgate_daemon.broker.live import EnrolmentSession
from depthgate_daemon.errors import Conflict, GalleryError, NotFound, explain
from depthgate_daemon.gallery.people import Details, new_person
from depthgate_daemon.web.bodies import Enrolment, NewEnrolment

REMEMBERED = 64


@dataclass
class _Job:
    state: Enrolment
    session: EnrolmentSession | None
    """Dropped at the end, with its scans."""


class Enrolments:
    def __init__(self, control: Control) -> None:
        self._control = control
        self._jobs: dict[str, _Job] = {}
        self._storing = threading.Lock()
        """One at a time, or one face at two sensors could pass the duplicate check twice."""
        self._gallery: Gallery | None = None
        """Kept open, so that only the first enrolment waits for a large gallery to be read."""
        control.after_removal.append(self._erase_removed)

    def begin(self, wanted: NewEnrolment) -> Enrolment:
        """Whatever can be refused before the person has sat for it, is."""
        store = self._control.store
        details = Details(None, wanted.credential, wanted.consent, wanted.expires)
        person = details.applied(store.find(wanted.name) or new_person(wanted.name))
        if (holder := store.find(credential=person.credential)) is not None and holder.id != person.id:
            raise Conflict(f"someone else has the credential {person.credential!r}")
        state = Enrolment(
            id=uuid.uuid4().hex, state="capturing", scans=0, wanted=SCANS, hint=None, reason=None, person_id=None
        )
        job = self._jobs[state.id] = _Job(state, self._control.lend(wanted.sensor))
        for old in list(self._jobs)[:-REMEMBERED]:
            self._jobs.pop(old, None)
        threading.Thread(target=self._run, args=[job, job.session, wanted], name="enrolment", daemon=True).start()
        return state

    def state(self, key: str) -> Enrolment:
        job = self._job(key)
        if (session := job.session) is None or job.state.state != "capturing":
            return job.state
        return job.state.model_copy(update={"scans": len(session.capture.crops), "hint": session.capture.hint})

    def cancel(self, key: str) -> None:
        if (session := self._job(key).session) is None or session.gathered.is_set():
            raise Conflict("the capture is over")
        session.end("cancelled")

    def forget(self) -> None:
        """Those that have ended. A reason may name someone who has been removed."""
        self._jobs = {key: job for key, job in list(self._jobs.items()) if job.session is not None}

    def _erase_removed(self) -> None:
        def refresh() -> None:
            with self._storing, suppress(GalleryError):
                gallery, self._gallery = self._gallery, None  # if it cannot be read, it goes whole
                if gallery is not None:
                    gallery.refresh()
                self._gallery = gallery

        threading.Thread(target=refresh, name="erasure", daemon=True).start()

    def _job(self, key: str) -> _Job:
        if (job := self._jobs.get(key)) is None:
            raise NotFound("there is no such enrolment")
        return job

    def _run(self, job: _Job, session: EnrolmentSession, wanted: NewEnrolment) -> None:
        try:
            with self._storing:
                self._gallery = gallery = self._gallery or Gallery(config=self._control.config)
                gallery.refresh()  # while the person sits
            session.gathered.wait()
            if session.capture.refusal is not None:
                raise EnrolmentError(session.capture.refusal)
            job.state = job.state.model_copy(update={"state": "storing", "scans": SCANS})
            with self._storing:
                options = wanted.model_dump(exclude={"name", "sensor"})
                person = gallery.enroll_all(wanted.name, session.capture.crops, **options)
            self._control.catch_up(person.change)
            ending = {"state": "enrolled", "person_id": person.id}
        except Exception as error:  # the caller is waiting to be told, whatever it was
            ending = {"state": "refused", "reason": explain(error)}
        session.released.set()
        job.state, job.session = job.state.model_copy(update=ending), None
