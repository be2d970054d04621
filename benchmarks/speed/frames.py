"""One frame, from depth to decision against 1,000 people, in processor time on one thread."""

from checkpoint import SEED, templates  # isort: skip

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from line import Line

from depthgate import Camera, Frame, Recogniser
from depthgate.simulation import scenery
from depthgate.simulation.dataset import Plan, planned_shot, take
from depthgate.simulation.heads import load_heads
from depthgate.simulation.people import draw_person
from depthgate.simulation.scene import render_scene
from depthgate.simulation.sensors import SENSORS, Sensor
from depthgate.simulation.walkup import Checkpoint
from depthgate.tracking import FrameStream
from yardstick import times_ms

FRAMES, VISITS, FPS, FIRST_STRANGER = 60, 8, 30, 900
CAMERAS = {
    "640 x 480": (SENSORS["tof"], 1.0),
    "1280 x 720": (replace(SENSORS["stereo"], camera=Camera(900, 900, 639.5, 359.5), shape=(720, 1280)), 1.3),
    "2048 x 1536": (replace(SENSORS["tof"], camera=Camera(1440, 1440, 1023.5, 767.5), shape=(1536, 2048)), None),
}
"""Each with what it may take, as a multiple of the targets for the first."""


def measure(unit_ms: float) -> Iterator[Line]:
    recogniser = Recogniser()
    recogniser.update(dict(templates(1000)))
    for name, (sensor, allowance) in CAMERAS.items():
        count = FRAMES if allowance else FRAMES // 4
        for what, target, frames in (
            ("a face", 0.35, _faces(sensor, count)),
            ("nobody, a bare room", 0.06, _rooms(sensor, count, things=0)),
            ("nobody, a cluttered room", 0.06, _rooms(sensor, count, things=8)),
        ):
            recogniser.identify(frames[0])
            spent = times_ms(partial(recogniser.identify, frame) for frame in 2 * frames) / unit_ms
            yield Line(f"{name}, {what}: median", np.median(spent), "Y", allowance and allowance * target)
            yield Line(f"{name}, {what}: 95th percentile", np.percentile(spent, 95), "Y")
        if allowance:
            spent_ms, matched = map(np.array, zip(*_tracked(recogniser, sensor), strict=True))
            yield Line(f"{name}, tracked at {FPS} a second: mean", spent_ms.mean() / unit_ms, "Y", allowance * 0.25)
            what = f"{name}, tracked: median of the {matched.mean():.0%} that were matched as well as followed"
            yield Line(what, np.median(spent_ms[matched]) / unit_ms, "Y")


def _faces(sensor: Sensor, count: int) -> list[Frame]:
    """With a room behind. Half are covered, and half are strangers."""
    heads, rng, plan = load_heads(), np.random.default_rng(SEED), Plan(whole_frames=True)
    people = (draw_person(heads, SEED, number + number % 2 * FIRST_STRANGER) for number in range(count))
    return [take(person, replace(planned_shot(plan, 1, rng), sensor=sensor), rng).frame for person in people]


def _rooms(sensor: Sensor, count: int, things: int) -> list[Frame]:
    rng = np.random.default_rng(SEED)
    return [render_scene([], sensor, rng, [scenery.room(np.array([0, 0, 1000]), rng, things)])[0] for _ in range(count)]


def _tracked(recogniser: Recogniser, sensor: Sensor) -> Iterator[tuple[float, bool]]:
    """A worker's milliseconds on each frame of a walk-up after its first, and whether it matched that frame.

    The visitors include strangers, covered faces, followers and swaps.
    """
    stream = FrameStream()
    for time_s, frame in Checkpoint(load_heads(), SEED, 200, sensor, eventful=True).frames(FPS, VISITS):
        work, began_s = stream.plan(time_s, frame), time.process_time()
        recogniser.run(work)
        if work.start is not None:
            yield 1000 * (time.process_time() - began_s), not work.follow_only
        stream.tracker.observe(stream.read(time_s, work, frame))
