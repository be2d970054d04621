"""What the daemon holds for each sensor: every scan of an ordered replay, or the newest frame of a live one."""

import time
import uuid
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from depthgate.arrays import Arrays
from depthgate.results import Outcome, Result
from depthgate.tracking import Decision, Patience, Sighting, Tracker
from depthgate_daemon.config import ApproachConfig
from depthgate_daemon.errors import failure
from depthgate_daemon.metrics import Metrics
from depthgate_daemon.records import frame_field
from depthgate_daemon.wire.messages import Captured, SensorHello, WorkState
from depthgate_daemon.wire.work import under, within

LIVE_CREDIT = 4
OVERDUE_S, OVERDUE_FACTOR = 0.5, 10
"""A live job that takes this long, and this many times the last one, is given up without waiting for its lease."""


@dataclass(frozen=True, slots=True)
class Event:
    """A record before names are put in it: its result holds ids."""

    kind: str
    source: str
    result: Result
    extra: dict[str, Any] | None = None


@dataclass(eq=False)
class Task:
    """A frame from its arrival to its result."""

    stream: "Stream"
    source: str
    number: int | None
    time_s: float
    state: WorkState
    arrays: Arrays
    arrived_s: float = field(default_factory=time.monotonic)
    taken_s: float = 0.0
    losses: int = 0

    def event(self) -> Event:
        assert self.state.result is not None
        return Event("result", self.source, self.state.result, frame_field(self.number))


class Stream(ABC):
    def __init__(self, hello: SensorHello, metrics: Metrics, publish: Callable[[Event], None]) -> None:
        self.name, self.kind = hello.name, hello.kind
        self._fresh = WorkState(zone=hello.zone, tracked=hello.kind != "ordered")
        self._metrics = metrics
        self._publish = publish
        metrics.add_sensor(self.name)

    def accept(self, capture: Captured, arrays: Arrays) -> None:
        self._metrics.frames_in.labels(self.name).inc(1 + capture.dropped)
        self._metrics.frames_dropped.labels(self.name).inc(capture.dropped)
        time_s = time.monotonic() if capture.time_s is None else capture.time_s
        source = self.name if self.kind == "camera" else capture.source or self.name
        task = Task(self, source, capture.number, time_s, self._fresh, under("frame", arrays))
        if capture.error is not None:
            task.state = WorkState(result=failure(capture.error))
        self._add(task)

    def _count(self, task: Task) -> Result:
        assert task.state.result is not None
        self._metrics.count_result(self.name, task.state.result, time.monotonic() - task.arrived_s)
        return task.state.result

    @abstractmethod
    def _add(self, task: Task) -> None: ...

    @abstractmethod
    def room(self, workers: int) -> int:
        """How many more captures it can take now."""

    @abstractmethod
    def take(self) -> Task | None:
        """The next task for a worker."""

    @abstractmethod
    def complete(self, task: Task) -> None:
        """The task has its result."""

    @abstractmethod
    def wants_retry(self, task: Task) -> bool:
        """Its worker was lost, or never got it. If not, the stream has let go of it."""

    @abstractmethod
    def drained(self) -> bool: ...

    @abstractmethod
    def close(self, *, broken: bool) -> None:
        """No more frames will follow those so far."""


class OrderedStream(Stream):
    """Unrelated scans: a result for each, in order. Credit keeps only a few of them in memory."""

    def __init__(self, hello: SensorHello, metrics: Metrics, publish: Callable[[Event], None]) -> None:
        super().__init__(hello, metrics, publish)
        self._unpublished: deque[Task] = deque()
        self._waiting: deque[Task] = deque()

    def _add(self, task: Task) -> None:
        self._unpublished.append(task)
        if task.state.result is None:
            self._waiting.append(task)
        else:
            self.complete(task)

    def room(self, workers: int) -> int:
        return 4 + 3 * workers - len(self._unpublished)

    def take(self) -> Task | None:
        return self._waiting.popleft() if self._waiting else None

    def complete(self, task: Task) -> None:
        self._count(task)
        while self._unpublished and self._unpublished[0].state.result is not None:
            self._publish(self._unpublished.popleft().event())

    def wants_retry(self, task: Task) -> bool:
        return True

    def drained(self) -> bool:
        return not self._unpublished

    def close(self, *, broken: bool) -> None:
        """Each scan stands alone, so nothing is left open."""


class LiveStream(Stream):
    """A camera, or a replay posing as one: one job in flight, one frame waiting, one decision for each approach."""

    def __init__(
        self, hello: SensorHello, metrics: Metrics, publish: Callable[[Event], None], config: ApproachConfig
    ) -> None:
        super().__init__(hello, metrics, publish)
        self._tracker = Tracker(Patience(config.gap_s, config.unknown_after_s, config.unsure_after_s))
        self._valid_s = config.expires_after_s
        self._newest: Task | None = None
        self._in_flight: Task | None = None
        self._job_s = float("inf")
        self._seen_s = 0.0
        """When the last frame that the tracker saw had arrived."""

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
        task.taken_s = now_s
        start, evidence = self._tracker.hints(task.time_s)
        task.arrays |= under("evidence", evidence) | ({} if start is None else {"start": start})
        return task

    def complete(self, task: Task) -> None:
        result = self._count(task)
        self._job_s = time.monotonic() - task.taken_s
        if task is not self._in_flight:
            return  # it was overdue, or the stream has broken off since
        self._in_flight = None
        if result.outcome is Outcome.ERROR:
            self._publish(task.event())
            return
        self._seen_s = task.arrived_s
        pose, evidence = task.arrays.get("face/pose"), within("evidence", task.arrays) or None
        self._announce(self._tracker.observe(Sighting(task.time_s, result, pose, evidence, task.state.restarted)))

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
        self._newest = self._in_flight = None
        self._announce(self._tracker.abandon() if broken else self._tracker.finish())

    def _drop(self, task: Task | None) -> None:
        if task is not None:
            self._metrics.frames_dropped.labels(self.name).inc()

    def _announce(self, decisions: list[Decision]) -> None:
        for decision in decisions:
            now = datetime.now(UTC)
            # From the frame's arrival, so that time lost to a hung worker does not make a decision look fresh.
            expires = now + timedelta(seconds=self._valid_s - (time.monotonic() - self._seen_s))
            extra = {
                "id": uuid.uuid4().hex,
                "time": now.isoformat(timespec="milliseconds"),
                "expires": expires.isoformat(timespec="milliseconds") if self.kind == "camera" else None,
                "began_s": round(decision.began_s, 3),
                "seen_s": round(decision.seen_s, 3),
                "frames": decision.frames,
            }
            self._metrics.decisions.labels(self.name, decision.result.outcome).inc()
            self._publish(Event("decision", self.name, decision.result, extra))
