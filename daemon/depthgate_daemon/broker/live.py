"""A camera, or a replay posing as one: one job in flight, one frame waiting, one decision for each approach."""

import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from depthgate.frame import Frame
from depthgate.results import Outcome, Result
from depthgate.stages import Face, Zone
from depthgate.tracking import Decision, FrameObservation, Patience, Tracker
from depthgate.tracking.enrolment_capture import EnrolmentCapture
from depthgate.tracking.hints import LOOK, hint_for
from depthgate.tracking.presence import Presence
from depthgate_daemon.broker.streams import Event, Stream, Task
from depthgate_daemon.config import ApproachConfig
from depthgate_daemon.errors import Conflict
from depthgate_daemon.metrics import Metrics
from depthgate_daemon.wire.messages import SensorHello
from depthgate_daemon.wire.work import under, within

LIVE_CREDIT = 4
OVERDUE_S, OVERDUE_FACTOR = 0.5, 10
"""A live job that takes this long, and this many times the last one, is given up without waiting for its lease."""


@dataclass(frozen=True, eq=False)
class LatestFrame:
    """The last frame that was worked on. Other threads may read it."""

    frame: Frame
    face: Face | None
    hint: str | None
    arrived_s: float
    latency_s: float


@dataclass(frozen=True)
class _Card:
    request: str
    until_s: float


@dataclass(frozen=True, eq=False)
class EnrolmentSession:
    """A sensor lent to an enrolment on another thread. Until it is released, the sensor decides nothing."""

    until_s: float
    capture: EnrolmentCapture = field(default_factory=EnrolmentCapture)
    gathered: threading.Event = field(default_factory=threading.Event)
    """The capture is complete or has a refusal, and will not change again."""
    released: threading.Event = field(default_factory=threading.Event)

    def end(self, refusal: str | None) -> None:
        if not self.gathered.is_set():
            self.capture.refusal = refusal
            self.gathered.set()


class LiveStream(Stream):
    def __init__(
        self, hello: SensorHello, metrics: Metrics, publish: Callable[[Event], None], config: ApproachConfig
    ) -> None:
        super().__init__(hello, metrics, publish)
        self._config = config
        self._tracker = Tracker(Patience(config.gap_s, config.unknown_after_s, config.unsure_after_s))
        self._presence = Presence(Zone(**hello.zone.model_dump()))
        self._newest: Task | None = None
        self._in_flight: Task | None = None
        self._frame: Frame | None = None
        """That of the job in flight."""
        self._job_s = float("inf")
        self._seen_s = self._time_s = 0.0
        """When the last frame that the tracker saw had arrived, and its time on the stream's clock."""
        self._outcome = Outcome.NO_FACE
        """Of the last frame. One that is only followed is counted under the same."""
        self._faceless_visitor = False
        self._card: _Card | None = None
        self._session: EnrolmentSession | None = None
        self.view: LatestFrame | None = None

    @property
    def mode(self) -> str:
        return "enrolling" if self._session else "verifying" if self._card else "identifying"

    def verify(self, person: str) -> str:
        """The next decision is 1:1 against this person, and carries the id that is returned."""
        if self._session is not None:
            raise Conflict(f"sensor {self.name} is enrolling someone")
        self._drop_card(Outcome.NO_FACE, "another card was shown first")
        self._card, self._in_flight = _Card(uuid.uuid4().hex, time.monotonic() + self._config.card_wait_s), None
        self._tracker.expect(person)
        return self._card.request

    def lend(self) -> EnrolmentSession:
        if self._session is not None or self._card is not None:
            raise Conflict(f"sensor {self.name} is {self.mode} someone; try again in a moment")
        self._announce(self._tracker.abandon())
        self._session, self._in_flight = EnrolmentSession(time.monotonic() + self._config.enrolment_wait_s), None
        return self._session

    def tick(self) -> None:
        now_s = time.monotonic()
        busy = self._tracker.following and now_s - self._seen_s < self._config.expires_after_s
        if self._card is not None and now_s > self._card.until_s and not busy:
            self._drop_card(Outcome.NO_FACE, "a card was shown, but no face")
        if (session := self._session) is not None:
            if session.released.is_set():
                self._session = self._in_flight = None
            elif now_s > session.until_s:
                session.end(f"there were too few good views: {session.capture.hint}")

    def _add(self, task: Task) -> None:
        if task.state.result is not None:
            self._count(task)
            self._publish(task.event())
            return
        self._drop(self._newest)
        self._newest = task

    def room(self, workers: int) -> int:
        return LIVE_CREDIT

    def take(self) -> Task | None:
        now_s, patience_s = time.monotonic(), max(OVERDUE_S, OVERDUE_FACTOR * self._job_s)
        if self._newest is None or (self._in_flight is not None and now_s - self._in_flight.taken_s < patience_s):
            return None
        task, self._in_flight, self._newest = self._newest, self._newest, None
        task.taken_s, self._frame = now_s, Frame.from_arrays(within("frame", task.arrays))
        (start, evidence), follow_only = self._tracker.hints(task.time_s), self._tracker.only_follows(task.time_s)
        task.state = task.state.model_copy(update={"claim": self._tracker.claim, "follow_only": follow_only})
        task.arrays |= under("start", start.to_arrays() if start else None)
        if not follow_only:
            task.arrays |= under("evidence", self._session.capture.evidence if self._session else evidence)
            task.arrays |= under("decided", self._tracker.deciding_evidence)
            if self._tracker.looks_behind(task.time_s):
                task.arrays["look_behind"] = np.ones(1, bool)
            if self._faceless_visitor:
                task.arrays["thorough"] = np.ones(1, bool)
        return task

    def complete(self, task: Task) -> None:
        if task.state.follow_only and (seen := task.state.result) and seen.outcome is Outcome.UNSURE:
            task.state = task.state.model_copy(update={"result": replace(seen, outcome=self._outcome)})
        result = self._count(task)
        self._job_s = time.monotonic() - task.taken_s
        if task is not self._in_flight or (frame := self._frame) is None:
            return  # it was overdue, or the stream has broken off or changed its mode since
        self._in_flight = None
        if result.outcome is Outcome.ERROR:
            self._fail(task, result)
            return
        self._seen_s, self._time_s, self._outcome = task.arrived_s, task.time_s, result.outcome
        face = Face.from_arrays(arrays) if (arrays := within("face", task.arrays)) else None
        present = self._presence.sees(task.time_s, frame)
        self._faceless_visitor = present and face is None
        observation = FrameObservation(
            task.time_s,
            result,
            face,
            within("evidence", task.arrays) or None,
            task.state.restarted,
            task.state.claim,
            task.arrays.get("company_mm"),
            present,
            hint_for(face) if face else LOOK if present else None,
            "estranged" in task.arrays,
            task.state.follow_only,
        )
        self.view = LatestFrame(frame, face, observation.hint, task.arrived_s, time.monotonic() - task.arrived_s)
        if (session := self._session) is not None:
            if not session.gathered.is_set():
                session.capture.observe(observation, frame)
                if session.capture.complete or session.capture.refusal:
                    session.end(session.capture.refusal)
            return
        self._announce(self._tracker.observe(observation))
        if self._tracker.follower_is_news():
            self._publish(alert(self.name, "follower", "someone is close behind a person who was recognised"))

    def wants_retry(self, task: Task) -> bool:
        if task is self._in_flight and self._newest is None:
            return True
        self._drop(task)  # a newer frame is worth more
        self._in_flight = None if task is self._in_flight else self._in_flight
        return False

    def drained(self) -> bool:
        return self._newest is None and self._in_flight is None

    def close(self, *, broken: bool) -> None:
        self._drop(self._newest)
        self._newest = self._in_flight = self._frame = self.view = None
        self._announce(self._tracker.abandon() if broken else self._tracker.finish())
        self._drop_card(Outcome.NO_FACE, "the sensor stopped")
        if self._session is not None:
            self._session.end("the sensor stopped")

    def _drop(self, task: Task | None) -> None:
        if task is not None:
            self._metrics.frames_dropped.labels(self.name).inc()

    def _fail(self, task: Task, result: Result) -> None:
        """The error of a job with a claim may be that the person has been removed, and would then never stop."""
        if task.state.claim is None:
            self._publish(task.event())
        else:
            self._drop_card(Outcome.ERROR, result.reason)
            self._tracker.expect(None)

    def _drop_card(self, outcome: Outcome, reason: str) -> None:
        if self._card is not None:
            result, claim = Result(outcome, reason, timings_ms={"total": 0.0}), self._tracker.expected
            self._tracker.expect(None)
            self._seen_s, self._in_flight = time.monotonic(), None
            self._announce([Decision(result, self._time_s, self._time_s, 0, LOOK, claim)])

    def _announce(self, decisions: list[Decision]) -> None:
        for decision in decisions:
            # From the frame's arrival, so that time lost to a hung worker does not make a decision look fresh.
            age_s = time.monotonic() - self._seen_s + max(0.0, self._time_s - decision.seen_s)
            expires = datetime.now(UTC) + timedelta(seconds=self._config.expires_after_s - age_s)
            request = None
            if decision.claim is not None and self._card is not None:
                request, self._card = self._card.request, None
            extra = _stamp() | {
                "expires": expires.isoformat(timespec="milliseconds"),
                "replayed": self.kind != "camera",
                "hint": decision.hint,
                "follower": decision.follower,
                "claimed": decision.claim,
                "request": request,
                "began_s": round(decision.began_s, 3),
                "seen_s": round(decision.seen_s, 3),
                "frames": decision.frames,
            }
            self._publish(Event("decision", self.name, decision.result, extra))


def alert(sensor: str, kind: str, reason: str) -> Event:
    return Event("alert", sensor, None, _stamp() | {"alert": kind, "reason": reason})


def _stamp() -> dict[str, Any]:
    return {"id": uuid.uuid4().hex, "time": datetime.now(UTC).isoformat(timespec="milliseconds")}
