"""The daemon's own workers and sensors: started, replaced and ended."""

import json
import logging
import os
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from depthgate_daemon.errors import DaemonError
from depthgate_daemon.metrics import Metrics
from depthgate_daemon.runtime.clock import Clock
from depthgate_daemon.runtime.threads import ONE_THREAD

log = logging.getLogger(__name__)

START_TIMEOUT_S = 600.0
"""Long enough for a worker's first run, in which it compiles."""
EXIT_TIMEOUT_S = 3.0
STABLE_AFTER_S = 10.0
FIRST_BACK_OFF_S = 0.25
LONGEST_BACK_OFF_S = 10.0
FAILED_STARTS = 4
"""A child that exits by itself this often, without once joining, never will."""


@dataclass(eq=False)
class _Child:
    role: str
    label: str
    orders: dict[str, Any]
    process: subprocess.Popen[bytes] | None = None
    peer: bytes = b""
    """New for each process, so that a dead one's messages are not taken for its successor's."""
    started_s: float = 0.0
    deadline_s: float | None = None
    """When it is to be started or, if it is running, killed."""
    failures: int = 0
    joined: bool = False
    retired: bool = False


class Children:
    def __init__(self, clock: Clock, metrics: Metrics, standing_orders: dict[str, Any]) -> None:
        self._clock, self._metrics, self._standing_orders = clock, metrics, standing_orders
        self._children: list[_Child] = []

    def add(self, role: str, label: str, orders: dict[str, Any]) -> None:
        self._children.append(child := _Child(role, label, self._standing_orders | orders))
        self._start(child)

    def owns(self, peer: bytes) -> bool:
        return bool(self._find(peer))

    def joined(self, peer: bytes, *, healthy: bool) -> None:
        """It has reached the broker, which watches it from here on. A healthy one is replaced without delay."""
        for child in self._find(peer):
            child.joined, child.deadline_s = True, None
            child.failures = 0 if healthy else child.failures

    def expect_exit(self, peer: bytes) -> None:
        for child in self._find(peer):
            child.deadline_s = self._clock.now_s + EXIT_TIMEOUT_S

    def retire(self, peer: bytes) -> None:
        """Its work is done, so it is not to be replaced."""
        self.expect_exit(peer)
        for child in self._find(peer):
            child.retired = True

    def kill(self, peer: bytes) -> None:
        for child in self._find(peer):
            _signal(child, signal.SIGKILL)

    def tick(self) -> Iterator[bytes]:
        """Start those that are due, and yield the peer of each that has exited."""
        for child in list(self._children):
            due = child.deadline_s is not None and self._clock.now_s >= child.deadline_s
            if child.process is None:
                if due:
                    self._metrics.restarts.labels(child.role).inc()
                    self._start(child)
            elif (status := child.process.poll()) is not None:
                self._bury(child, status)
                yield child.peer
            elif due:
                _signal(child, signal.SIGKILL)

    def stop(self) -> None:
        """Sensors get a moment to release their cameras. Workers hold nothing."""
        for child in self._children:
            _signal(child, signal.SIGTERM if child.role == "sensor" else signal.SIGKILL)
            _signal(child, signal.SIGCONT)
        deadline_s = time.monotonic() + EXIT_TIMEOUT_S
        for child in self._children:
            if child.process is not None:
                with suppress(subprocess.TimeoutExpired):
                    child.process.wait(max(0.0, deadline_s - time.monotonic()))
                _signal(child, signal.SIGKILL)
                _reap(child.process)
        self._children.clear()

    def _find(self, peer: bytes) -> list[_Child]:
        return [child for child in self._children if child.peer == peer and child.process is not None]

    def _start(self, child: _Child) -> None:
        child.peer = secrets.token_hex(8).encode()
        child.started_s, child.deadline_s = self._clock.now_s, self._clock.now_s + START_TIMEOUT_S
        try:
            child.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "depthgate_daemon.supervision.child", child.role, str(os.getpid())],
                stdin=subprocess.PIPE,
                stdout=sys.__stderr__,  # whatever a camera's library prints stays out of the JSON
                env=os.environ | ONE_THREAD,
                process_group=0,  # Ctrl-C goes to the supervisor alone
                bufsize=0,
            )
        except OSError as error:
            log.warning("cannot start %s: %s", child.label, error)
            child.deadline_s = self._clock.now_s + LONGEST_BACK_OFF_S
            return
        assert child.process.stdin is not None
        with suppress(BrokenPipeError):  # not on the command line, where other users could read a camera's options
            child.process.stdin.write(json.dumps(child.orders | {"peer": child.peer.decode()}).encode() + b"\n")

    def _bury(self, child: _Child, status: int) -> None:
        assert child.process is not None
        _reap(child.process)
        child.process = None
        if child.retired:
            self._children.remove(child)
            return
        if child.joined and self._clock.now_s - child.started_s >= STABLE_AFTER_S:
            child.failures = 0
        child.failures += 1
        how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
        if not child.joined and child.failures >= FAILED_STARTS and status != -signal.SIGKILL:
            raise DaemonError(f"{child.label} cannot start: it {how}")
        delay_s = min(FIRST_BACK_OFF_S * (2 ** min(child.failures - 1, 10) - 1), LONGEST_BACK_OFF_S)
        log.warning("%s %s; starting it again in %.1f s", child.label, how, delay_s)
        child.deadline_s = self._clock.now_s + delay_s


def _signal(child: _Child, number: int) -> None:
    """To its whole group, for any process that a plug-in has started."""
    if child.process is not None and child.process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.process.pid, number)


def _reap(process: subprocess.Popen[bytes]) -> None:
    process.wait()
    if process.stdin is not None:
        process.stdin.close()
