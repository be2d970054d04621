import os
import tracemalloc
from itertools import islice

import numpy as np
import pytest

from adapters.scan_bytes import picture
from depthgate_adapters import sources
from depthgate_adapters.sources import Capture, paced, replay

CAMERA = '{"unit_mm": 1, "fx": 500, "fy": 500}'


def flat(depth_mm, side=4):
    return picture(np.full((side, side), depth_mm, np.uint16))


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only when something sleeps."""

    class Clock:
        now = 100.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds

    monkeypatch.setattr(sources, "time", Clock())
    return sources.time


def test_a_bad_file_gives_an_error_in_its_place(save, tmp_path):
    (
        save("camera.json", CAMERA),
        save("1.png", flat(801)),
        save("2.png", b"junk"),
        save("3.bag"),
        save("10.png", flat(810)),
    )
    captures = list(replay(tmp_path))
    assert [c.frame and c.frame.depth[0, 0] for c in captures] == [801, None, None, 810]
    assert all(c.error.startswith(c.source) for c in captures[1:3])


def test_looping_goes_round_but_not_on_nothing(save, tmp_path, clock):
    assert "no scans" in "".join(c.error for c in replay(tmp_path, loop=True))
    save("camera.json", CAMERA), save("1.png", flat(801)), save("2.png", flat(802))
    seen = [(c.frame.depth[0, 0], c.timestamp_s, clock.now) for c in islice(replay(tmp_path, fps=4, loop=True), 4)]
    assert seen == [(801, 0, 100), (802, 0.25, 100.25), (801, 0.5, 100.5), (802, 0.75, 100.75)]


def test_recorded_speed_follows_the_stream_over_a_restart_of_its_clock(clock):
    stream = (Capture("a", None, timestamp_s=time_s) for time_s in (50, 50.5, 52.5, 0, 1, 5000))
    assert [clock.now - 100 for _ in paced(stream, None)] == [0, 0.5, 2.5, 4.5, 5.5, 15.5]


def test_a_stall_drops_nothing_and_causes_no_burst(clock):
    times = []
    for i, _ in enumerate(paced((Capture("a", None) for _ in range(5)), 1)):
        times.append(clock.now)
        clock.sleep(30 * (i == 0))
    assert times == [100, 130, 130, 131, 132]


def test_five_thousand_scans_replay_in_constant_memory(save, tmp_path):
    save("camera.json", CAMERA)
    first = save("0.png", flat(900, side=48))  # 5,000 of these, if kept, would take 23 MB
    for number in range(1, 5000):
        os.link(first, tmp_path / f"{number}.png")
    captures = replay(tmp_path)
    assert all(capture.frame is not None for capture in islice(captures, 4000))
    tracemalloc.start()
    try:
        held = [tracemalloc.get_traced_memory()[0] for i, _ in enumerate(captures) if i % 333 == 0]
    finally:
        tracemalloc.stop()
    # A leak grows in every stretch. Python's table of interned path names may be rebuilt, at megabytes, in one.
    assert len(held) == 4 and np.median(np.diff(held)) < 100_000
