from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from depthgate import Recogniser
from depthgate.results import ScaleReading
from depthgate.simulation import door
from depthgate.simulation.sites import Site
from depthgate.tracking import Decision, FrameStream
from depthgate.tracking.sensor_scale import MOST_ERROR, ScaleError, SensorScale

SITE, ENROLLED = Site(True, 7), 12


@pytest.fixture(scope="module")
def recogniser(default_method):
    made = Recogniser(default_method)
    for number in range(ENROLLED):
        made.enroll(str(number), islice(door.enrolment(SITE.person(number), "tof", np.random.default_rng(number)), 6))
    return made


def come(recogniser, stream, people, focal=1.0, depth=1.0):
    named = []
    for number in people:
        walk = door.walk_up(SITE.person(number), "tof", False, 10, np.random.default_rng([number, 1]))
        for time_s, frame in islice(walk, 9):
            camera = replace(frame.camera, fx=frame.camera.fx * focal, fy=frame.camera.fy * focal)
            events = stream.feed(recogniser, time_s, replace(frame, camera=camera, unit_mm=frame.unit_mm * depth))
            named += [event.result.person for event in events if isinstance(event, Decision) and event.result.person]
        stream.tracker.finish()
    return named


@pytest.mark.parametrize(("focal", "depth"), [(1, 1), (1.04, 1), (1, 0.96)])
def test_a_door_finds_its_cameras_error_from_the_enrolled(recogniser, focal, depth):
    stream = FrameStream()
    come(recogniser, stream, range(ENROLLED), focal, depth)
    estimate = stream.scale.estimate
    assert estimate.depth - estimate.focal_length == pytest.approx(depth - focal, abs=0.01)
    assert estimate.depth == pytest.approx(depth - 1, abs=0.02)
    assert len(come(recogniser, stream, range(ENROLLED), focal, depth)) >= ENROLLED - 1


def test_strangers_give_no_reading(recogniser):
    stream = FrameStream()
    assert come(recogniser, stream, range(100, 125), 1.04) == []
    assert stream.scale.estimate == ScaleError()


def test_one_person_cannot_outweigh_the_others_and_no_error_is_unbounded():
    scale, precision = SensorScale(), (1e4, 0, 0, 1e4)

    def read(person, error):
        scale.add(ScaleReading(person, (error - scale.estimate.focal_length, -scale.estimate.depth), precision))

    for person in range(20):
        read(str(person), 0.0)
    for _ in range(100):
        read("wayward", 0.03)
    assert scale.estimate.focal_length == 0
    for person in range(30):
        read(str(person), 0.5)
    assert scale.estimate.focal_length == MOST_ERROR
