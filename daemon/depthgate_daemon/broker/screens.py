"""What the person at each door is shown. It never says who they are, or why they in particular were refused."""

import time
from dataclasses import dataclass, replace
from typing import Literal

from depthgate.tracking import Phase
from depthgate_daemon.broker.access_policy import SHOW_CARD
from depthgate_daemon.broker.live import LiveStream
from depthgate_daemon.records import Record

SHOWN_S = 3.0
"""An outcome is shown for this long, and for as long as its person stays."""

ScreenOutcome = Literal["recognised", "granted", "refused"]


@dataclass(frozen=True)
class Screen:
    state: Literal["down", "idle", "looking", "enrolling", "decided"]
    hint: str | None = None
    outcome: ScreenOutcome | None = None


@dataclass(frozen=True)
class _Shown:
    screen: Screen
    decision: str | None
    until_s: float


class Screens:
    def __init__(self) -> None:
        self._shown: dict[str, _Shown] = {}

    def note(self, record: Record) -> None:
        """Any record of the daemon's, on any thread."""
        sensor, until_s = record["source"], time.monotonic() + SHOWN_S
        match record:
            case {"type": "decision", "outcome": outcome, "hint": hint}:
                screen = Screen("decided", hint, "recognised" if outcome == "match" else "refused")
                self._shown[sensor] = _Shown(
                    Screen("looking", hint) if hint == SHOW_CARD else screen, record["id"], until_s
                )
            case {"type": "alert", "alert": "unknown_card"}:
                self._shown[sensor] = _Shown(Screen("decided", None, "refused"), None, until_s)
            case {"type": "panel", "outcome": "granted" | "denied" | "not_sent" as outcome}:
                if (shown := self._shown.get(sensor)) is not None and shown.decision == record["decision"]:
                    screen = Screen("decided", None, "granted" if outcome == "granted" else "refused")
                    self._shown[sensor] = replace(shown, screen=screen, until_s=until_s)

    def screen(self, stream: LiveStream | None) -> Screen:
        """For the main loop. One person's outcome is never shown to the next."""
        if stream is None or not stream.up:
            return Screen("down")
        hint = None if stream.view is None else stream.view.hint
        if stream.mode == "enrolling":
            return Screen("enrolling", hint)
        if stream.phase is not Phase.IDLE and stream.decision is None:
            return Screen("looking", hint)
        shown = self._shown.get(stream.name)
        if shown is not None and stream.mode == "identifying":
            stays = stream.decision is not None and stream.decision["id"] == shown.decision
            if stays or time.monotonic() < shown.until_s:
                return shown.screen
        return Screen("looking", hint) if hint or stream.mode == "verifying" else Screen("idle")
