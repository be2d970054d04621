"""What the daemon holds for each sensor, and the stream that gives a result for every scan of a replay."""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from depthgate.arrays import Arrays
from depthgate.results import Result
from depthgate_daemon.broker.access_policy import AccessPolicy
from depthgate_daemon.errors import failure
from depthgate_daemon.metrics import Metrics
from depthgate_daemon.records import Record, record_of
from depthgate_daemon.wire.messages import Captured, SensorHello, WorkState
from depthgate_daemon.wire.work import under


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


class Stream(ABC):
    """The records that it publishes hold ids."""

    def __init__(
        self, hello: SensorHello, policy: AccessPolicy, metrics: Metrics, publish: Callable[[Record], None]
    ) -> None:
        self.name, self.kind = hello.name, hello.kind
        self.up = False
        """It delivers frames."""
        self._fresh = WorkState(zone=policy.rules(hello).zone, tracked=hello.kind != "ordered")
        self._policy, self._metrics, self._publish = policy, metrics, publish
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

    def _publish_result(self, task: Task) -> None:
        assert task.state.result is not None
        self._publish(record_of(self._policy.current(task.state.result), task.source, task.number))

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

    def __init__(
        self, hello: SensorHello, policy: AccessPolicy, metrics: Metrics, publish: Callable[[Record], None]
    ) -> None:
        super().__init__(hello, policy, metrics, publish)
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
            self._publish_result(self._unpublished.popleft())

    def wants_retry(self, task: Task) -> bool:
        return True

    def drained(self) -> bool:
        return not self._unpublished

    def close(self, *, broken: bool) -> None:
        """Each scan stands alone, so nothing is left open."""
