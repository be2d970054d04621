"""The age of results when four live sensors offer one worker three times what it can take. The default method.

python benchmarks/operations/overload.py [SECONDS]
"""

from trial import simulated_frames, trial  # isort: skip

import sys
import time
from functools import partial

from PIL import Image
from rig import Rig, wait_for

from depthgate_daemon.metrics import LATENCY_BUCKETS_S

SENSORS, OVERLOAD = 4, 3


def measure(rig: Rig, fps: float, seconds: float) -> dict[object, float]:
    """How much each count rose, once all sensors were flowing."""
    daemon = rig.start("run", *["--replay", rig.folder / "frames"] * SENSORS, "--fps", fps, "--loop")
    names = [f"replay-{number + 1}" for number in range(SENSORS)]

    def counts() -> dict[object, float]:
        metric = partial(daemon.metric, scraped=daemon.page("/metrics")[1])
        return (
            {"offered": metric("frames_in_total"), "busy_s": metric("stage_latency_seconds_sum")}
            | {name: metric("results_total", sensor=name) for name in names}
            | {age: metric("end_to_end_latency_seconds_bucket", le=str(float(age))) for age in LATENCY_BUCKETS_S}
            | {"done": metric("end_to_end_latency_seconds_count")}
        )

    wait_for(lambda: all(daemon.metric("results_total", sensor=name) > 20 for name in names))
    before = counts()
    time.sleep(seconds)
    risen = {key: value - before[key] for key, value in counts().items()}
    daemon.process.terminate()
    daemon.wait()
    print(f"{fps:.0f} fps each: {risen['offered'] / risen['done']:.1f} times what was done; by sensor", end=" ")
    print([round(risen[name]) for name in names])
    return risen


def main(seconds: float = 30) -> None:
    with trial("default") as rig:
        for file in simulated_frames(rig).rglob("*.png"):  # or decompressing would take the worker's share of the CPU
            Image.open(file).copy().save(file, compress_level=0)
        first = measure(rig, 10, seconds / 5)
        capacity_fps = first["done"] / first["busy_s"]
        risen = measure(rig, OVERLOAD * capacity_fps / SENSORS, seconds)
        print(f"a job takes {1000 * risen['busy_s'] / risen['done']:.1f} ms")
        for age_s in LATENCY_BUCKETS_S[6:]:
            print(f"at most {1000 * age_s:4.0f} ms old: {risen[age_s] / risen['done']:.2%}")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
