"""A live sensor: it runs the library's `FrameStream` on workers, with one job in flight and one frame waiting."""

import threading
import time
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from depthgate.frame import Frame
from depthgate.recogniser import STAGES
from depthgate.results import Outcome, Result
from depthgate.stages import Face, Zone
from depthgate.tracking import (
    Decision,
    FrameObservation,
    FrameStream,
    Patience,
    Phase,
    RefusedStay,
    Tailgating,
    TrackEvent,
)
from depthgate.tracking.enrolment_capture import EnrolmentCapture
from depthgate.tracking.hints import LOOK
from depthgate_daemon.broker.access_policy import SHOW_CARD, AccessPolicy
from depthgate_daemon.broker.scales import larger_error
from depthgate_daemon.broker.streams import Stream, Task
from depthgate_daemon.errors import Conflict
from depthgate_daemon.metrics import Metrics
from depthgate_daemon.records import Record, alert_record
from depthgate_daemon.wire.messages import SensorHello
from depthgate_daemon.wire.work import within, work_from, work_to

WAIT = "wait a moment"
LIVE_CREDIT = 4
AFTER_ENROLMENT_S = 30.0
"""Whoever stays at the sensor after a capture is taken for the person being enrolled, for this long at most."""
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
    decision: str | None = None
    """The id of the one about whoever is in the frame."""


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
        self, hello: SensorHello, policy: AccessPolicy, metrics: Metrics, publish: Callable[[Record], None]
    ) -> None:
        super().__init__(hello, policy, metrics, publish)
        self._config = config = policy.config.approach
        self._door, self._clock = policy.door(hello), policy.clock
        patience = Patience(config.gap_s, config.unknown_after_s, config.unsure_after_s)
        self._frames = FrameStream(Zone(**vars(self._door.rules.zone)), patience)
        self._tracker, self._frames.scale = self._frames.tracker, self._door.scale
        self._report_scale()
        self._newest: Task | None = None
        self._in_flight: Task | None = None
        self._frame: Frame | None = None
        """That of the job in flight."""
        self._job_s = float("inf")
        self._seen_s = self._time_s = 0.0
        """When the last frame that the tracker saw had arrived, and its time on the stream's clock."""
        self._outcome = Outcome.NO_FACE
        """Of the last frame. One that is only followed is counted under the same."""
        self._card: _Card | None = None
        self._card_wanted = False
        self._session: EnrolmentSession | None = None
        self._awaiting_until_s = self._staying_until_s = -float("inf")
        self._decision: Record | None = None
        self.view: LatestFrame | None = None
        self.fault: str | None = None
        """What is wrong with its frames, if they come but are of no use."""

    @property
    def mode(self) -> str:
        return "enrolling" if self._session else "verifying" if self._card else "identifying"

    @property
    def phase(self) -> Phase:
        return self._tracker.phase

    @property
    def decision(self) -> Record | None:
        """The one about whoever is there now."""
        return self._decision if self.phase is Phase.DECIDED else None

    @property
    def awaiting_enrolment(self) -> bool:
        """An operator is about to enrol whoever is there, or has just tried to."""
        return self._clock() < max(self._awaiting_until_s, self._staying_until_s)

    def await_enrolment(self, seconds: float) -> None:
        self._awaiting_until_s = self._clock() + seconds

    @property
    def figures(self) -> Record:
        """For the status."""
        attempts, estimate = self._door.attempts, self._door.scale.estimate
        return {
            "attempts": len(attempts),
            "accepted_share": round(sum(attempts) / len(attempts), 3) if attempts else None,
            "scale_error": larger_error(estimate),
            "focal_length_error": estimate.focal_length if estimate.readings else None,
            "depth_error": estimate.depth if estimate.readings else None,
        }

    def verify(self, person: str) -> str:
        """The next decision is 1:1 against this person, and carries the id that is returned."""
        if self._session is not None:
            raise Conflict(f"sensor {self.name} is enrolling someone")
        request = uuid.uuid4().hex
        if (refusal := self._door.refuse_card(person, request, self._time_s)) is None:  # or it pushes nobody aside
            self._drop_card(Outcome.NO_FACE, "another card was shown first")
            refusal = self._door.refuse_card(person, request, self._time_s)  # that may have been its last failure
        if refusal is not None:
            self._publish(refusal)
            return request
        self._card, self._in_flight = _Card(request, self._clock() + self._config.card_wait_s), None
        self._tracker.expect(person)
        return request

    def unknown_card(self) -> float:
        """Count and report a card that nobody holds. Gives how long the pause that it came in has yet to last."""
        self._metrics.unknown_cards.labels(self.name).inc()
        left_s = self._door.backoff.pause_left_s
        self._publish_all(self._door.unknown_card())
        return left_s

    def lend(self) -> EnrolmentSession:
        if self._session is not None or self._card is not None:
            raise Conflict(f"sensor {self.name} is {self.mode} someone; try again in a moment")
        self._tracker.abandon()  # they came to be enrolled, so their approach needs no decision
        self._session, self._in_flight = EnrolmentSession(self._clock() + self._config.enrolment_wait_s), None
        return self._session

    def tick(self) -> None:
        now_s = self._clock()
        busy = self._tracker.phase is not Phase.IDLE and time.monotonic() - self._seen_s < self._config.expires_after_s
        if self._card is not None and now_s > self._card.until_s and not busy:
            self._drop_card(Outcome.NO_FACE, "a card was shown, but no face")
        self._publish_all(self._door.unknown_card_alerts())
        self._metrics.sensor_paused.labels(self.name).set(self._door.backoff.pause_left_s > 0)
        if (session := self._session) is not None:
            if session.released.is_set():
                self._session = self._in_flight = None
                self._staying_until_s = now_s + AFTER_ENROLMENT_S
            elif now_s > session.until_s:
                session.end(
                    None if session.capture.usable else f"there were too few good views: {session.capture.hint}"
                )

    def _add(self, task: Task) -> None:
        if task.state.result is not None:
            self._count(task)
            self._tracker.skip()
            self._publish_result(task)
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
        work = self._frames.plan(task.time_s, self._frame)
        if self._session is not None:
            work.evidence = self._session.capture.evidence
        task.state, task.arrays = work_to(task.state, work, STAGES[0])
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
        observation = self._frames.read(task.time_s, work_from(task.state, task.arrays), frame)
        if task.state.scale_reading is not None:
            self._report_scale()
        self._door.backoff.advance(task.time_s)
        self._tracker.held = self._door.backoff.pause_left_s > 0
        rules = self._door.rules  # nobody is asked to smile who must then show a card and smile again
        self._tracker.challenging = rules.challenge and (self._tracker.expected is not None or not rules.card_required)
        if (session := self._session) is None:
            self._announce(self._tracker.observe(observation))
        elif not session.gathered.is_set():
            session.capture.observe(observation, self._frames.scale.corrected(frame))
            if session.capture.complete or session.capture.refusal:
                session.end(session.capture.refusal)
        if self.phase is Phase.IDLE:
            self._staying_until_s = -float("inf")
        latency_s = time.monotonic() - task.arrived_s
        hint, decision = self._hint(observation), self.decision["id"] if self.decision else None
        self.view = LatestFrame(frame, observation.face, hint, task.arrived_s, latency_s, decision)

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

    def _hint(self, observation: FrameObservation) -> str | None:
        """Someone who has been recognised needs no better view, whether or not they were let in."""
        if self._session is not None:
            return self._session.capture.hint
        if self._tracker.prompt is not None:
            return self._tracker.prompt
        if self._tracker.recognised is not None:
            return SHOW_CARD if self._card_wanted else None
        return WAIT if self._tracker.held and observation.face else observation.hint

    def _report_scale(self) -> None:
        self._policy.scales.note(self.name, self._door.scale)
        self._metrics.scale_error.labels(self.name, "focal_length").set(self._door.scale.estimate.focal_length)
        self._metrics.scale_error.labels(self.name, "depth").set(self._door.scale.estimate.depth)

    def _drop(self, task: Task | None) -> None:
        if task is not None:
            self._metrics.frames_dropped.labels(self.name).inc()

    def _fail(self, task: Task, result: Result) -> None:
        """The error of a job with a claim may be that the person has been removed, and would then never stop."""
        self._tracker.skip()
        if self._card is None:
            self._publish_result(task)
        if task.state.claim is not None:
            self._drop_card(Outcome.ERROR, result.reason)
            self._tracker.expect(None)

    def _drop_card(self, outcome: Outcome, reason: str) -> None:
        """A card whose face has been judged gets the outcome so far, so that a failed attempt counts as one."""
        if self._card is not None and outcome is not Outcome.ERROR:
            self._in_flight = None
            self._announce(self._tracker.end_approach("the card's time ended before a second frame confirmed it"))
        if self._card is not None:
            result, claim = Result(outcome, reason, timings_ms={"total": 0.0}), self._tracker.expected
            self._tracker.expect(None)
            self._seen_s, self._in_flight = time.monotonic(), None
            self._announce([Decision(result, self._time_s, self._time_s, 0, LOOK, claim)])

    def _announce(self, events: Iterable[TrackEvent]) -> None:
        for event in events:
            match event:
                case Tailgating():
                    reason = "someone is close behind a person who was recognised"
                    self._publish(alert_record(self.name, "follower", reason))
                case RefusedStay() if self.awaiting_enrolment:
                    pass
                case Decision(claim=None) if self.awaiting_enrolment and self._would_refuse(event.result):
                    self._decision, self._card_wanted = None, self._door.rules.card_required
                case RefusedStay() if self._decision is None and self._card is None:
                    self._tracker.expect(None)  # they were spared, and are still there: judge them afresh
                case RefusedStay():
                    self._publish_all(self._door.failed_without_card())
                case Decision():
                    # From the frame's arrival, so that time lost to a hung worker does not make a decision look fresh.
                    age_s = time.monotonic() - self._seen_s + max(0.0, self._time_s - event.seen_s)
                    request = None
                    if event.claim is not None and self._card is not None:
                        request, self._card = self._card.request, None
                    if (accepted := self._door.count_attempt(event)) is not None:
                        self._metrics.attempts.labels(self.name, "accepted" if accepted else "refused").inc()
                    records = self._door.decide(event, age_s, request)
                    self._card_wanted = records[0]["hint"] == SHOW_CARD
                    self._decision, self._staying_until_s = records[0], -float("inf")
                    self._publish_all(records)
                    self._offer_entry(records[0])

    def _would_refuse(self, result: Result) -> bool:
        """For want of an enrolment or a card."""
        return result.outcome is not Outcome.ERROR and (result.person is None or self._door.rules.card_required)

    def _offer_entry(self, decision: Record) -> None:
        """Only card and face together may teach a template, and only if nobody else was there."""
        verified = decision["person"] is not None and decision["person"] == decision["claimed"]
        if verified and self._frame is not None and not (decision["follower"] or decision["replayed"]):
            self._policy.on_verified_entry(self.name, decision["person"], self._frames.scale.corrected(self._frame))

    def _publish_all(self, records: list[Record]) -> None:
        for record in records:
            self._publish(record)
