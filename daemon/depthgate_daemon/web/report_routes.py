"""The routes for the expected rates and the audit, each worked out in a process of its own so that no frame waits."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Generic, Literal, NamedTuple, TypeVar

from fastapi import APIRouter, Query
from pydantic import TypeAdapter

from depthgate_daemon.broker.control import Control
from depthgate_daemon.errors import DaemonError, explain
from depthgate_daemon.gallery.dates import now
from depthgate_daemon.gallery.rates import DEFAULT_SECONDS, RatesReport
from depthgate_daemon.runtime.threads import ONE_THREAD

T = TypeVar("T")
State = Literal["none", "running", "done", "failed"]

LONGEST_S = 3600.0


@dataclass(frozen=True)
class ReportState:
    state: State
    reason: str | None
    report: RatesReport | None
    """The last that was finished."""


@dataclass(frozen=True)
class AuditFinding:
    finding: Literal["duplicate", "mixed", "unusable"]
    id: str
    other_id: str | None
    reason: str
    person: str = ""
    other: str | None = None


@dataclass(frozen=True)
class AuditState:
    state: State
    reason: str | None
    time: str | None
    findings: list[AuditFinding] | None
    """Those of the last audit that was finished, but for people who have been erased since."""


class _Progress(NamedTuple, Generic[T]):
    state: State = "none"
    reason: str | None = None
    result: T | None = None
    time: str | None = None


class _Job(Generic[T]):
    """Runs `report_process`, one at a time. What `read` makes of its output is kept, so it must hold no name."""

    def __init__(self, control: Control, read: Callable[[str], T]) -> None:
        self._control, self._read, self._lock = control, read, threading.Lock()
        self.latest: _Progress[T] = _Progress()

    def begin(self, *arguments: str, timeout_s: float | None = None) -> None:
        with self._lock:
            if self.latest.state != "running":
                self.latest = self.latest._replace(state="running", reason=None)
                threading.Thread(target=self._run, args=[arguments, timeout_s], name="report", daemon=True).start()

    def _run(self, arguments: tuple[str, ...], timeout_s: float | None) -> None:
        try:
            done = subprocess.run(
                [sys.executable, "-m", "depthgate_daemon.report_process", *arguments],
                input=self._control.config.model_dump_json(
                    include={"gallery", "key_file", "method", "model", "stranger_rate"}
                ),
                env=os.environ | ONE_THREAD,
                capture_output=True,
                text=True,
                timeout=timeout_s,
                check=False,
            )
            if done.returncode:
                raise DaemonError(done.stderr.strip().rpartition("\n")[2] or "its process was killed")
            self.latest = _Progress("done", None, self._read(done.stdout.strip().rpartition("\n")[2]), now())
        except Exception as error:  # the caller is waiting to be told, whatever it was
            self.latest = self.latest._replace(state="failed", reason=explain(error))


def add_report(api: APIRouter, control: Control) -> None:
    def nameless(text: str) -> RatesReport:
        found = TypeAdapter(RatesReport).validate_json(text)
        return replace(found, enrol_again=[replace(each, person="") for each in found.enrol_again])

    job = _Job(control, nameless)

    @api.post("/report", status_code=202)
    def begin_report(seconds: Annotated[float, Query(ge=1, le=LONGEST_S)] = DEFAULT_SECONDS) -> ReportState:
        """Begin to work out the expected rates, unless that is under way. Ask for them until they are `done`."""
        job.begin("report", str(seconds), timeout_s=2 * LONGEST_S)
        return report()

    @api.get("/report")
    def report() -> ReportState:
        """The last report since the daemon started, with people's present names and the sensors' present scales."""
        state, reason, found, _ = job.latest
        if found is None:
            return ReportState(state, reason, None)
        names = _names(control)
        again = [replace(each, person=names[each.id]) for each in found.enrol_again if each.id in names]
        scales = {each["name"]: each["scale_error"] for each in control.status()["sensors"] if each["up"]}
        sensors = [replace(each, scale_error=scales.get(each.name, each.scale_error)) for each in found.sensors]
        return ReportState(state, reason, replace(found, enrol_again=again, sensors=sensors))


def add_audit(api: APIRouter, control: Control) -> None:
    job = _Job(control, TypeAdapter(list[AuditFinding]).validate_json)

    @api.post("/audit", status_code=202)
    def begin_audit() -> AuditState:
        """Begin to look for one face under two names and two faces under one, unless that is under way."""
        job.begin("audit")
        return audit()

    @api.get("/audit")
    def audit() -> AuditState:
        """The last audit since the daemon started, with people's present names."""
        state, reason, found, time = job.latest
        names = _names(control) if found else {}
        findings = found and [
            replace(each, person=names[each.id], other=names.get(each.other_id or ""))
            for each in found
            if each.id in names and (each.other_id or each.id) in names
        ]
        return AuditState(state, reason, time, findings)


def _names(control: Control) -> dict[str, str]:
    return {person.id: person.name for person in control.people()}
