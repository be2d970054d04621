"""Streams of frames: files, folders and recordings replayed, and live cameras."""

import math
import time
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path

from depthgate.errors import InputError
from depthgate.frame import quarter_turns
from depthgate_adapters.cameras import CameraError, open_camera
from depthgate_adapters.capture import Capture
from depthgate_adapters.datasets import find_scans
from depthgate_adapters.formats import read_scan
from depthgate_adapters.formats.suffixes import is_recording
from depthgate_adapters.recordings import read_recording

__all__ = ["CameraError", "Capture", "on_one_clock", "open_camera", "paced", "replay"]

UNTIMED_FPS = 30.0
"""The recorded speed of scans that have no timestamps."""
MAX_PAUSE_S = 10.0
"""A longer gap in a recording's clock is shortened to this."""


def replay(
    path: Path | str,
    fps: float | None = None,
    loop: bool = False,
    recorded_speed: bool = False,
    topic: str | None = None,
    rotate: int = 0,
) -> Generator[Capture, None, None]:
    """Every frame of a scan file, a recording, or a folder of either, in order.

    Frames come as fast as they are taken, or at `fps`, or at `recorded_speed`. None is ever dropped: a slow consumer
    gets them late. When paced, `timestamp_s` is the time on the replay's own clock, which never runs backwards.
    A bad file gives one Capture with an error, and the rest go on. `topic` chooses among a bag's depth streams.
    `rotate` turns depth images and recordings that many degrees clockwise. Meshes and clouds are set upright anyway.
    """
    if fps is not None and recorded_speed:
        raise InputError("choose a frame rate or the recorded speed, not both")
    if fps is not None and not 0 < fps < math.inf:
        raise InputError(f"the frame rate must be above 0, not {fps:g}")
    quarter_turns(rotate)
    captures = _passes(Path(path), loop, topic, rotate)
    return paced(captures, fps) if fps is not None or recorded_speed else captures


def _passes(path: Path, loop: bool, topic: str | None, rotate: int) -> Generator[Capture, None, None]:
    while True:
        any_frame = False
        for capture in _captures(path, topic, rotate):
            any_frame |= capture.frame is not None
            yield capture
        if not (loop and any_frame):
            return


def _captures(path: Path, topic: str | None, rotate: int) -> Iterator[Capture]:
    file = None
    try:
        for file in find_scans(path, recordings=True):
            try:
                if is_recording(file):
                    yield from (capture.rotated(rotate) for capture in read_recording(file, topic))
                else:
                    scan = read_scan(file)
                    unit_mm = scan.unit_mm if scan.surface else None
                    yield Capture(str(file), scan.frame, file_unit_mm=unit_mm).rotated(0 if unit_mm else rotate)
            except InputError as error:
                yield Capture(str(file), None, str(error))
        if file is None:
            raise InputError(f"{path}: there are no scans or recordings in this folder")
    except InputError as error:
        yield Capture(str(path), None, str(error))


def on_one_clock(captures: Iterator[Capture], fps: float | None) -> Iterator[Capture]:
    """Timed from zero and never backwards: at `fps` or, with None, as the captures' own timestamps tell."""
    last, clock_s, step_s = None, 0.0, 1 / (fps or UNTIMED_FPS)
    for capture in captures:
        if last is not None:
            if fps is None and capture.timestamp_s is not None and last.timestamp_s is not None:
                gap_s = capture.timestamp_s - last.timestamp_s
                step_s = min(gap_s, MAX_PAUSE_S) if gap_s > 0 and capture.source == last.source else step_s
            clock_s += step_s
        last = capture
        yield replace(capture, timestamp_s=clock_s)


def paced(captures: Iterator[Capture], fps: float | None) -> Generator[Capture, None, None]:
    """The captures `on_one_clock`, each when it is due. After a stall there is no burst to catch up."""
    last_s, due = 0.0, -math.inf
    for capture in on_one_clock(captures, fps):
        assert capture.timestamp_s is not None
        step_s, last_s = capture.timestamp_s - last_s, capture.timestamp_s
        due = max(due + step_s, time.monotonic() - step_s)
        time.sleep(max(0.0, due - time.monotonic()))
        yield capture
