"""The daemon's enrolment service: it borrows a live sensor, captures a person and stores them, and grows templates."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from queue import SimpleQueue
from typing import Literal

from depthgate.arrays import Arrays
from depthgate.enrolment import Quality, quality_of
from depthgate.errors import EnrolmentError
from depthgate.frame import Frame
from depthgate.recogniser import Recogniser
from depthgate.template_index import TemplateIndex
from depthgate.tracking.enrolment_capture import SCANS, STEPS
from depthgate_daemon.broker.control import Control
from depthgate_daemon.broker.live import EnrolmentSession
from depthgate_daemon.errors import Conflict, NotFound, explain
from depthgate_daemon.gallery.actor import DAEMON, Actor
from depthgate_daemon.gallery.enrolment import DuplicateFace, EnrolmentRequest, enrol
from depthgate_daemon.gallery.growth import grow, is_due
from depthgate_daemon.gallery.people import Person, new_person
from depthgate_daemon.gallery.store import ChangedMeanwhile
from depthgate_daemon.gallery.sync import Changes
from depthgate_daemon.gallery.watch import GalleryWatch
from depthgate_daemon.wire import templates

log = logging.getLogger(__name__)

REMEMBERED = 64
MOST_WAITING_ENTRIES = 4
ATTENDED_S = 5.0
"""An attended enrolment that nobody asks about for this long is given up."""
POLL_S = 0.02


@dataclass(frozen=True)
class EnrolmentState:
    id: str
    state: Literal["capturing", "storing", "enrolled", "refused"] = "capturing"
    scans: int = 0
    wanted: int = SCANS
    hint: str | None = None
    reason: str | None = None
    person_id: str | None = None
    step: str = STEPS[0].name
    quality: Quality | None = None


@dataclass
class _Job:
    state: EnrolmentState
    session: EnrolmentSession | None
    """Dropped at the end, with its scans."""
    actor: Actor
    attended: bool
    authorised: Callable[[], bool]
    asked_s: float = field(default_factory=time.monotonic)
    assessed: Arrays | None = None
    """The evidence that the state's quality is of."""
    confirmed: bool = False
    """It has been asked about since the last view was taken, so the operator was there throughout."""
    cancelled: bool = False
    names: tuple[str, ...] = ()
    """The ids of those whom its state tells of."""


class EnrolmentService:
    """Each enrolment runs on a thread of its own. Any thread may call this."""

    def __init__(self, control: Control, watch: GalleryWatch) -> None:
        self._control, self._watch = control, watch
        self._jobs: dict[str, _Job] = {}
        self._jobs_lock = threading.Lock()
        self._index = _LiveIndex(watch, self._forget)
        self._entries = threading.Semaphore(MOST_WAITING_ENTRIES)

    def begin(
        self, request: EnrolmentRequest, sensor: str, actor: Actor, *, attended: bool, authorised: Callable[[], bool]
    ) -> EnrolmentState:
        """Whatever can be refused before the capture, is. Nobody is stored once `authorised` has become false."""
        store = self._control.store
        known = store.meant(request.name, request.details.reference)
        store.refuse_taken(known, request.details.applied(known or new_person(request.name)))
        job = _Job(state := EnrolmentState(uuid.uuid4().hex), self._control.lend(sensor), actor, attended, authorised)
        with self._jobs_lock:
            self._jobs[state.id] = job
            for old in [key for key, each in self._jobs.items() if each.session is None][:-REMEMBERED]:
                del self._jobs[old]
        threading.Thread(target=self._index.open, name="enrolment index", daemon=True).start()  # during the capture
        threading.Thread(target=self._run, args=[job, job.session, request], name="enrolment", daemon=True).start()
        return state

    def state(self, key: str) -> EnrolmentState:
        with self._jobs_lock:
            job = self._job(key)
            if (session := job.session) is None or job.state.state != "capturing":
                return job.state
            job.asked_s, job.confirmed = time.monotonic(), session.gathered.is_set()
            capture = session.capture
            return replace(
                job.state, scans=capture.progress, wanted=capture.wanted, hint=capture.hint, step=capture.step.name
            )

    def cancel(self, key: str) -> None:
        with self._jobs_lock:
            if (job := self._job(key)).state.state != "capturing":
                raise Conflict("the capture is over")
            job.cancelled = True

    def learn_from_entry(self, sensor: str, person: Person, frame: Frame) -> None:
        """For a view of someone whom card and face have just let in. It does not wait."""
        if self._control.config.people.grow_templates and is_due(person) and self._entries.acquire(blocking=False):
            threading.Thread(target=self._grow, args=[sensor, person, frame], name="growth", daemon=True).start()

    def _grow(self, sensor: str, person: Person, frame: Frame) -> None:
        try:
            with self._index.lock, suppress(ChangedMeanwhile):
                store = self._control.store.acting(DAEMON)
                grow(store, self._watch.recogniser, self._index.current, person, frame, sensor)
        except Exception as error:  # their next entry will do as well
            log.warning("a view from sensor %s could not be added to a template: %s", sensor, explain(error))
        finally:
            self._entries.release()

    def _job(self, key: str) -> _Job:
        if (job := self._jobs.get(key)) is None:
            raise NotFound("there is no such enrolment")
        return job

    def _forget(self, removed: Collection[str]) -> None:
        with self._jobs_lock:
            self._jobs = {key: job for key, job in self._jobs.items() if not any(each in removed for each in job.names)}

    def _run(self, job: _Job, session: EnrolmentSession, request: EnrolmentRequest) -> None:
        try:
            while not self._captured(job, session):
                self._assess(job, session)
                time.sleep(POLL_S)
            with self._index.lock:
                store, recogniser = self._control.store.acting(job.actor), self._watch.recogniser
                person, warning, quality = enrol(
                    store, recogniser, self._index.current, request, session.capture.crops, live=True
                )
            job.names = (person.id,)
            self._control.catch_up(person.change)
            ending = replace(job.state, state="enrolled", reason=warning, person_id=person.id, quality=quality)
        except Exception as error:  # the caller is waiting to be told, whatever it was
            job.names = error.ids if isinstance(error, DuplicateFace) else ()
            ending = replace(job.state, state="refused", reason=explain(error))
            session.end(ending.reason)
        session.released.set()
        with self._jobs_lock:
            job.state, job.session, job.assessed = ending, None, None

    def _assess(self, job: _Job, session: EnrolmentSession) -> None:
        """Not while the index is being built or is in use, as the operator may want to cancel meanwhile."""
        evidence, recogniser = session.capture.evidence, self._watch.recogniser
        if evidence is None or evidence is job.assessed or not self._index.lock.acquire(blocking=False):
            return
        try:
            quality = quality_of(recogniser.method.matcher, evidence, self._index.latest(), recogniser.stranger_rate)
        finally:
            self._index.lock.release()
        session.capture.good_enough = quality is None or quality.grade == "good"
        with self._jobs_lock:
            job.state, job.assessed = replace(job.state, quality=quality), evidence

    def _captured(self, job: _Job, session: EnrolmentSession) -> bool:
        """Once this is true, the enrolment can no longer be cancelled."""
        if not job.authorised():
            raise EnrolmentError("the token that began it is no longer valid")
        with self._jobs_lock:
            if job.cancelled:
                raise EnrolmentError("cancelled")
            if job.attended and time.monotonic() - job.asked_s > ATTENDED_S:
                raise EnrolmentError("whoever began it is no longer there")
            if not session.gathered.is_set():
                return False
            if session.capture.refusal is not None:
                raise EnrolmentError(session.capture.refusal)
            if ready := job.confirmed or not job.attended:
                scans = len(session.capture.crops)
                job.state = replace(
                    job.state, state="storing", scans=scans, wanted=scans, step=session.capture.step.name
                )
            return ready


class _LiveIndex:
    """An index over the templates that the daemon holds already. One that never enrols anyone never builds it."""

    def __init__(self, watch: GalleryWatch, on_removal: Callable[[Collection[str]], None]) -> None:
        self._watch, self._on_removal = watch, on_removal
        self.lock = threading.RLock()
        """Hold it to use the index. The gallery's own thread never waits for it."""
        self._recogniser = Recogniser(watch.recogniser.method)
        self._pending: SimpleQueue[Changes] = SimpleQueue()
        self._woken, self._opened = threading.Event(), False

    def open(self) -> None:
        with self.lock:
            if not self._opened:
                self._opened = True
                self._watch.follow(self._offer)
                threading.Thread(target=self._keep_up, name="enrolment index", daemon=True).start()

    def current(self) -> tuple[TemplateIndex, int]:
        self.open()
        change = self._watch.settle()
        self._apply()
        return self._recogniser.templates, change

    def latest(self) -> TemplateIndex:
        """Without waiting to be sure that it is up to date."""
        self._apply()
        return self._recogniser.templates

    def _offer(self, changes: Changes) -> None:
        if changes.removed:
            self._on_removal(set(changes.removed) - changes.people.keys())
        self._pending.put(changes)
        self._woken.set()

    def _keep_up(self) -> None:
        while self._woken.wait():
            self._woken.clear()
            self._apply()

    def _apply(self) -> None:
        with self.lock:
            while not self._pending.empty():
                changes = self._pending.get()
                templates.update(self._recogniser, changes.templates, changes.removed)
