"""The workers' side of the broker: one job each, under a lease, and the templates that they match against."""

import logging
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from depthgate.arrays import Arrays
from depthgate.recogniser import STAGES, Stage
from depthgate_daemon.broker.streams import Stream, Task
from depthgate_daemon.config import WorkersConfig
from depthgate_daemon.errors import WireError, failure
from depthgate_daemon.metrics import Metrics
from depthgate_daemon.runtime.children import Children
from depthgate_daemon.runtime.clock import Clock
from depthgate_daemon.wire.messages import (
    WORKER_PROTOCOL,
    Compiling,
    Done,
    Job,
    Message,
    Setup,
    Templates,
    WorkerHello,
    WorkState,
)
from depthgate_daemon.wire.ports import Port, Sent
from depthgate_daemon.wire.sockets import HELLO_INTERVAL_S
from depthgate_daemon.wire.templates import joined

log = logging.getLogger(__name__)

COMPILE_LEASE_S = 300.0
TEMPLATE_BATCH_PEOPLE, TEMPLATE_BATCH_BYTES = 8192, 4 << 20
LEASE_S_PER_TEMPLATE = 0.001
"""After a change a matcher may index the whole gallery again, which is not held against the job that waits for it."""
ANSWER_SHAPES = {"face/pose": (4, 4), "face/nose_mm": (3,), "face/occluded": (1,), "second_face_mm": (3,)}


@dataclass(eq=False)
class _Worker:
    peer: bytes
    stages: tuple[Stage, ...]
    deadline_s: float
    task: Task | None = None
    token: int = 0
    unindexed: bool = True
    owed: deque[str] = field(default_factory=deque)
    """The people whose changes it has not been sent. It gets a batch at each hello, and no job until it has all."""
    filled: bool = False
    """It has been sent the gallery as it was when it joined."""


class Pool:
    def __init__(
        self, config: WorkersConfig, setup: Setup, port: Port, children: Children, clock: Clock, metrics: Metrics
    ) -> None:
        self._config, self._setup, self._port = config, setup, port
        self._children, self._clock, self._metrics = children, clock, metrics
        self._workers: dict[bytes, _Worker] = {}
        self._templates: dict[str, bytes] = {}
        self._begun: deque[Task] = deque()
        """Tasks between stages, and those to be tried again. They go before new ones."""
        self._tokens = count(1)
        self._turn = 0

    def __len__(self) -> int:
        return len(self._workers)

    @property
    def people(self) -> int:
        return len(self._templates)

    @property
    def up_to_date(self) -> bool:
        """Some worker has been sent every template."""
        return any("matching" in worker.stages and not worker.owed for worker in self._workers.values())

    def serves_every_stage(self) -> bool:
        return {stage for worker in self._workers.values() if worker.filled for stage in worker.stages} == set(STAGES)

    def handle(self, peer: bytes, message: Message, arrays: Arrays) -> None:
        worker = self._workers.get(peer)
        match message:
            case WorkerHello() if worker is None:
                self._join(peer, message)
            case WorkerHello() if worker is not None and worker.task is None:
                self._rest(worker)
                self._send_owed(worker)
            case Compiling() if worker is not None and worker.task is not None:
                worker.deadline_s = self._clock.now_s + COMPILE_LEASE_S
            case Done() if worker is not None and worker.task is not None and message.token == worker.token:
                self._finish(worker, worker.task, message.state, arrays)
            case WorkerHello() | Compiling() | Done():
                pass  # it crossed with a job, or belongs to a lease that has run out
            case _:
                raise WireError(f"a worker cannot send {message.type}")

    def update(self, templates: dict[str, bytes], removed: list[str]) -> None:
        """A worker's messages arrive in order, so every job sent after this sees the change."""
        for person in removed:
            self._templates.pop(person, None)
        self._templates |= templates
        for worker in list(self._workers.values()):
            self._owe(worker, [*removed, *templates])

    def dispatch(self, streams: Sequence[Stream]) -> None:
        for worker in [worker for worker in self._workers.values() if worker.task is None and not worker.owed]:
            if (task := self._next_task(worker, streams)) is None:
                continue
            worker.token = next(self._tokens)
            if self._port.send(worker.peer, Job(token=worker.token, state=task.state), task.arrays) is Sent.QUEUED:
                allowance_s = LEASE_S_PER_TEMPLATE * len(self._templates) if worker.unindexed else 0
                worker.task, worker.deadline_s = task, self._clock.now_s + self._config.lease_s + allowance_s
            else:
                self._begun.appendleft(task)  # it never arrived, so this was not a try
                self._dismiss(worker)

    def tick(self) -> None:
        for worker in [worker for worker in self._workers.values() if self._clock.now_s > worker.deadline_s]:
            log.warning("a worker for %s has stopped answering", ", ".join(worker.stages))
            self._dismiss(worker)

    def lost(self, peer: bytes) -> None:
        if (worker := self._workers.pop(peer, None)) is None:
            return
        self._count_workers()
        if (task := worker.task) is None:
            return
        self._metrics.jobs_lost.inc()
        task.losses += 1
        if task.losses >= self._config.attempts:
            reason = f"{task.source}: set aside, as {task.losses} workers died or hung on it"
            task.state, task.arrays = WorkState(result=failure(reason)), {}
            task.stream.complete(task)
        else:
            self._begun.appendleft(task)

    def _dismiss(self, worker: _Worker) -> None:
        self._children.kill(worker.peer)
        self.lost(worker.peer)

    def _join(self, peer: bytes, hello: WorkerHello) -> None:
        if hello.protocol != WORKER_PROTOCOL:
            # A worker of any protocol exits, and says why, at a method version that is not its own.
            version = f"{self._setup.method_version} (worker protocol {WORKER_PROTOCOL})"
            self._port.send(peer, self._setup.model_copy(update={"method_version": version}))
            raise WireError(f"a worker speaks protocol {hello.protocol}, not {WORKER_PROTOCOL}; upgrade it")
        if hello.run != self._setup.run:
            self._port.send(peer, self._setup)
            return
        worker = self._workers[peer] = _Worker(peer, hello.stages, 0.0)
        self._rest(worker)
        self._children.joined(peer, healthy=True)
        self._count_workers()
        if "matching" not in worker.stages or self._send_templates(worker, Templates(reset=True), []):
            self._owe(worker, self._templates)

    def _rest(self, worker: _Worker) -> None:
        worker.task, worker.deadline_s = None, self._clock.now_s + self._config.lease_s + 3 * HELLO_INTERVAL_S

    def _finish(self, worker: _Worker, task: Task, state: WorkState, arrays: Arrays) -> None:
        if state.result is None and STAGES.index(state.stage) <= STAGES.index(task.state.stage):
            raise WireError("a worker returned a job without advancing it")
        if (flaw := _flaw(arrays)) is not None:
            state, arrays = WorkState(result=failure(f"{task.source}: {flaw}")), {}
        worker.unindexed &= "matching" not in state.timings_ms
        self._rest(worker)
        task.state, task.arrays = state, arrays
        if state.result is None:
            self._begun.append(task)
        else:
            task.stream.complete(task)
        if flaw is not None:
            raise WireError(flaw)

    def _next_task(self, worker: _Worker, streams: Sequence[Stream]) -> Task | None:
        for begun in [task for task in self._begun if task.state.stage in worker.stages]:
            self._begun.remove(begun)
            if not begun.losses or begun.stream.wants_retry(begun):
                return begun
        if STAGES[0] in worker.stages:
            for _ in streams:  # in turn, so that an overload falls on all sensors alike
                self._turn = (self._turn + 1) % len(streams)
                if (task := streams[self._turn].take()) is not None:
                    return task
        return None

    def _owe(self, worker: _Worker, people: Iterable[str]) -> None:
        behind = bool(worker.owed)
        if "matching" in worker.stages:
            worker.owed.extend(people)
        if not behind:
            self._send_owed(worker)

    def _send_owed(self, worker: _Worker) -> None:
        """One batch, so that a large gallery neither stalls the broker nor lies in a queue as a second copy."""
        batch: dict[str, bytes] = {}
        removed: list[str] = []
        size = 0
        while worker.owed and len(batch) + len(removed) < TEMPLATE_BATCH_PEOPLE and size < TEMPLATE_BATCH_BYTES:
            if (template := self._templates.get(person := worker.owed.popleft())) is None:
                removed.append(person)
            else:
                batch[person] = template
                size += len(template)
        worker.filled |= not worker.owed
        if batch or removed:
            self._send_templates(worker, Templates(removed=removed, people=list(batch)), list(batch.values()))

    def _send_templates(self, worker: _Worker, message: Templates, templates: list[bytes]) -> bool:
        worker.unindexed = True
        if not (sent := self._port.send(worker.peer, message, joined(templates)) is Sent.QUEUED):
            self._dismiss(worker)  # it must not go on matching against people who were removed
        return sent

    def _count_workers(self) -> None:
        for stage in STAGES:
            self._metrics.workers.labels(stage).set(sum(stage in worker.stages for worker in self._workers.values()))


def _flaw(arrays: Arrays) -> str | None:
    """In the arrays that the supervisor itself will compute with."""
    has_face = any(name.startswith("face/") for name in arrays)
    for name, shape in ANSWER_SHAPES.items():
        if (array := arrays.get(name)) is None:
            if has_face and name.startswith("face/"):
                return f"a worker returned a face without {name}"
        elif array.shape != shape or array.dtype == bool or not np.isfinite(array).all():
            return f"a worker returned a {name} that is not finite numbers of shape {list(shape)}"
    return None
