"""A whole frame, from depth to decision, in units of the yardstick. One thread, simulated faces.

python benchmarks/speed.py [PEOPLE...]
"""

from yardstick import times_ms, yardstick_ms  # isort: skip

import sys
from dataclasses import replace
from functools import partial

import numpy as np

from depthgate import Camera, Frame, Recogniser
from depthgate.recogniser import STAGES
from depthgate.simulation import scenery
from depthgate.simulation.dataset import Plan, planned_shot, simulate, take
from depthgate.simulation.heads import load_heads
from depthgate.simulation.people import draw_person
from depthgate.simulation.scene import render_scene
from depthgate.simulation.sensors import SENSORS, Sensor

SEED, FACES = 77, 60
CAMERAS = {
    "640 x 480": SENSORS["tof"],
    "1280 x 720": replace(SENSORS["stereo"], camera=Camera(900, 900, 639.5, 359.5), shape=(720, 1280)),
}


def probes(sensor: Sensor) -> list[Frame]:
    """Whole frames with a room behind; half of the faces are covered."""
    heads, rng, plan = load_heads(), np.random.default_rng(SEED), Plan(whole_frames=True)
    shots = [replace(planned_shot(plan, 1, rng), sensor=sensor) for _ in range(FACES)]
    return [take(draw_person(heads, SEED, number), shot, rng).frame for number, shot in enumerate(shots)]


def empty_rooms(sensor: Sensor) -> list[Frame]:
    rng = np.random.default_rng(SEED)
    return [render_scene([], sensor, rng, [scenery.room(np.array([0, 0, 1000]), rng)])[0] for _ in range(FACES)]


def with_gallery(people: int) -> Recogniser:
    """Up to 1,000 people are enrolled from scans. Past that their templates repeat, which costs the same to search."""
    recogniser, templates = Recogniser(), []
    for scan in simulate(load_heads(), Plan(min(people, 1000), probes=0, seed=SEED)):
        if face := recogniser.observe(scan.frame):
            templates.append(recogniser.method.matcher.enrol(recogniser.method.matcher.describe(face)))
    recogniser.update({f"{number:06d}": templates[number % len(templates)] for number in range(people)})
    return recogniser


def main(sizes: list[int]) -> None:
    cases = {name: probes(sensor) for name, sensor in CAMERAS.items()}
    cases["640 x 480, nobody"] = empty_rooms(CAMERAS["640 x 480"])
    print(f"{'people':>7}  {'frame':18} {'Y ms':>5} {'median':>8} {'p95':>8}   median ms of {', '.join(STAGES)}")
    for people in sizes:
        recogniser = with_gallery(people)
        for name, frames in cases.items():
            results = [recogniser.identify(frame) for frame in frames]
            unit = yardstick_ms()
            median, slow = np.percentile(times_ms(partial(recogniser.identify, f) for f in 2 * frames), [50, 95]) / unit
            stages = ", ".join(f"{np.median([r.timings_ms.get(stage, 0) for r in results]):.1f}" for stage in STAGES)
            print(f"{people:7,}  {name:18} {unit:5.1f} {median:6.2f} Y {slow:6.2f} Y   {stages}", flush=True)


if __name__ == "__main__":
    main([int(argument) for argument in sys.argv[1:]] or [1000])
