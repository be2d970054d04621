"""The demo in a terminal: each visitor as the camera saw them, who they really were, and what the daemon decided."""

from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np
from rich import box
from rich.color import Color
from rich.console import Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.style import Style
from rich.table import Table
from rich.text import Text

from depthgate.frame import Frame
from depthgate.simulation.walkup import Checkpoint, Visit
from depthgate_daemon.cli import output
from depthgate_daemon.records import Record
from depthgate_evaluation.shading import shade

PORTRAIT_PX = (28, 36)
"""Columns and rows. A character cell shows two rows."""
PORTRAIT_RADIUS_MM = 115.0
WIDE_ENOUGH_COLUMNS = 80
VERDICTS = {"let in": "green", "refused": "green", "missed": "yellow", "WRONG": "bold red"}
OUTCOMES = {"match": "bold green", "unknown": "bold magenta", "unsure": "bold yellow"}


class DemoView:
    def __init__(self, checkpoint: Checkpoint, as_json: bool) -> None:
        self._checkpoint, self._as_json = checkpoint, as_json
        self._rows: deque[list[Text]] = deque(maxlen=PORTRAIT_PX[1] // 2 - 4)
        self._tally: Counter[str] = Counter()
        self._portrait = Text("Waiting for the first visitor", "dim")
        self._footer = ""
        self._live: Live | None = None

    @contextmanager
    def shown(self, console_url: str, metrics_url: str | None) -> Iterator[None]:
        self._footer = f"Metrics: {metrics_url}    Ctrl-C stops"
        output.note(f"Console: {console_url}")
        try:
            if self._as_json or not output.console().is_terminal:
                output.note(f"Every face here is simulated. {self._footer}")
                yield
            else:
                with Live(self._panel(), console=output.console(), auto_refresh=False) as self._live:
                    yield
        finally:
            if self._live is None:
                output.note(self._summary())

    def add(self, record: Record) -> None:
        if record["type"] != "decision":
            output.emit(record) if self._as_json else output.complain(record["reason"])
            return
        visit = self._checkpoint.visit_at(record["began_s"])
        verdict = _verdict(visit, record["person"])
        self._tally[verdict] += 1
        who = visit.name if visit.enrolled else "stranger"
        cover = "+".join(visit.occluders) or "none"
        decided = record["person"] or record["outcome"]
        if self._as_json:
            truth = {"visit": visit.number, "person": visit.name, "enrolled": visit.enrolled}
            output.emit(record | {"simulated": truth | {"occluders": list(visit.occluders)}})
        elif self._live is None:
            output.say(f"really {who:<9}  cover: {cover:<13} decided: {decided:<9} {verdict}")
        else:
            cells = (who, ""), (cover, ""), (decided, OUTCOMES[record["outcome"]]), (verdict, VERDICTS[verdict])
            self._rows.appendleft([Text(text, style) for text, style in cells])
            frame, nose_mm = self._checkpoint.portrait(visit)
            self._portrait = _portrait(frame, nose_mm)
            self._live.update(self._panel(), refresh=True)

    def _summary(self) -> str:
        enrolled, strangers = self._tally["let in"] + self._tally["missed"], self._tally["refused"]
        return (
            f"Enrolled let in: {self._tally['let in']} of {enrolled}. Strangers refused: {strangers}. "
            f"Wrongly let in: {self._tally['WRONG']}."
        )

    def _panel(self) -> Panel:
        log = Table("Really", "Cover", "Decided", "", box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for row in self._rows:
            log.add_row(*row)
        body: RenderableType = log
        if output.console().width >= WIDE_ENOUGH_COLUMNS and output.console().color_system in ("256", "truecolor"):
            body = Table.grid(padding=(0, 2))
            body.add_column(width=PORTRAIT_PX[0])
            body.add_row(self._portrait, log)
        parts = Group(body, Text(self._summary(), "bold"), Text(self._footer, "dim"))
        return Panel(parts, title="depthgate demo: simulated people and camera, real daemon", expand=False)


def _verdict(visit: Visit, person: str | None) -> str:
    if person is None:
        return "missed" if visit.enrolled else "refused"
    return "let in" if person == visit.name else "WRONG"


def _portrait(frame: Frame, nose_mm: np.ndarray) -> Text:
    """The depth around a face, in half-height blocks."""
    columns, rows = PORTRAIT_PX
    cell_mm = 2 * PORTRAIT_RADIUS_MM / rows
    step_px = cell_mm * frame.camera.fx / nose_mm[2]
    depth = np.nan_to_num(frame.depth_mm() - nose_mm[2], nan=1000).clip(-200, 200).astype(np.float32)
    size_px = round(columns * step_px), round(rows * step_px)
    patch = cv2.getRectSubPix(depth, size_px, frame.camera.project(nose_mm).tolist())
    relief = cv2.resize(patch, PORTRAIT_PX, interpolation=cv2.INTER_AREA)
    grey = (255 * (0.15 + 0.85 * shade(relief, cell_mm)) * (1 - relief / 200).clip(0, 1)).astype(int).tolist()
    text = Text(no_wrap=True)
    for upper, lower in zip(grey[::2], grey[1::2], strict=True):
        for top, bottom in zip(upper, lower, strict=True):
            text.append("▀", Style(color=Color.from_rgb(top, top, top), bgcolor=Color.from_rgb(bottom, bottom, bottom)))
        text.append("\n")
    text.right_crop()
    return text
