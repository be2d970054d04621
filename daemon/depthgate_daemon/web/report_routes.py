"""The routes for the report of expected rates, which a process of its own works out so that no frame waits for it."""

import os
import subprocess
import sys
import threading
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import TypeAdapter

from depthgate_daemon.broker.control import Control
from depthgate_daemon.errors import DaemonError, explain
from depthgate_daemon.gallery.rates import DEFAULT_SECONDS, RatesReport
from depthgate_daemon.runtime.threads import ONE_THREAD

LONGEST_S = 3600.0


@dataclass(frozen=True)
class ReportState:
    state: Literal["none", "running", "done", "failed"] = "none"
    reason: str | None = None
    report: RatesReport | None = None
    """The last that was finished."""


class _Reports:
    def __init__(self, control: Control) -> None:
        self._control, self._lock, self._latest = control, threading.Lock(), ReportState()

    def begin(self, seconds: float) -> None:
        with self._lock:
            if self._latest.state != "running":
                self._latest = ReportState("running", None, self._latest.report)
                threading.Thread(target=self._run, args=[seconds], name="report", daemon=True).start()

    def latest(self) -> ReportState:
        """With people's present names, and the sensors' present scales."""
        if (report := (latest := self._latest).report) is None:
            return latest
        names = {person.id: person.name for person in self._control.people()}
        again = [replace(each, person=names[each.id]) for each in report.enrol_again if each.id in names]
        scales = {each["name"]: each["scale_error"] for each in self._control.status()["sensors"] if each["up"]}
        sensors = [replace(each, scale_error=scales.get(each.name, each.scale_error)) for each in report.sensors]
        return replace(latest, report=replace(report, enrol_again=again, sensors=sensors))

    def _run(self, seconds: float) -> None:
        try:
            done = subprocess.run(
                [sys.executable, "-m", "depthgate_daemon.report_process", str(seconds)],
                input=self._control.config.model_dump_json(
                    include={"gallery", "key_file", "method", "model", "stranger_rate"}
                ),
                env=os.environ | ONE_THREAD,
                capture_output=True,
                text=True,
                timeout=2 * LONGEST_S,
                check=False,
            )
            if done.returncode:
                raise DaemonError(done.stderr.strip().rpartition("\n")[2] or "the report's process was killed")
            report = TypeAdapter(RatesReport).validate_json(done.stdout.strip().rpartition("\n")[2])
            again = [replace(each, person="") for each in report.enrol_again]  # no name may outlast an erasure
            self._latest = ReportState("done", None, replace(report, enrol_again=again))
        except Exception as error:  # the caller is waiting to be told, whatever it was
            self._latest = ReportState("failed", explain(error), self._latest.report)


def add_report(api: APIRouter, control: Control) -> None:
    reports = _Reports(control)

    @api.post("/report", status_code=202)
    def begin_report(seconds: Annotated[float, Query(ge=1, le=LONGEST_S)] = DEFAULT_SECONDS) -> ReportState:
        """Begin to work out the expected rates, unless that is under way. Ask for them until they are `done`."""
        reports.begin(seconds)
        return reports.latest()

    @api.get("/report")
    def report() -> ReportState:
        """The last report since the daemon started."""
        return reports.latest()
