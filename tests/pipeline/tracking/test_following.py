"""Following a face from the last frame, which must never see less than finding it afresh."""

import numpy as np
import pytest

from depthgate import Outcome
from depthgate.default.registration.finder import Finder
from depthgate.geometry.rigid import angle_between_deg
from depthgate.recogniser import Work
from depthgate.second_face import ABREAST_MM
from depthgate.simulation import props, scenery
from depthgate.simulation.heads import load_heads
from depthgate.simulation.people import draw_person
from depthgate.simulation.scene import dress, facing_camera, render_scene
from depthgate.simulation.sensors import SENSORS
from depthgate.stages import Zone

PLACE = (0, 0, 800)


def frame_of(people, yaw_deg=0, occluders=(), things=()):
    """People are given as {number: place}."""
    figures = [
        (dress(draw_person(load_heads(), 5, number), np.random.default_rng(1), occluders=occluders), pose)
        for number, place in people.items()
        for pose in [facing_camera(np.array(place, float), yaw_deg)]
    ]
    return render_scene(figures, SENSORS["tof"], np.random.default_rng(yaw_deg), things)[0]


@pytest.fixture(scope="module")
def start(six_enrolled):
    return six_enrolled.observe(frame_of({0: PLACE})).in_brief()


def after(recogniser, start, frame, **how):
    recogniser.run(work := Work(frame, start=start, **how))
    return work


def test_a_face_that_has_moved_a_little_is_followed_without_the_finder(six_enrolled, start, monkeypatch):
    frame = frame_of({0: (3, -2, 765)}, yaw_deg=2)
    fresh = after(six_enrolled, None, frame)
    monkeypatch.delattr(Finder, "estimate_pose")
    followed = after(six_enrolled, start, frame)
    assert followed.face.nose_mm == pytest.approx(fresh.face.nose_mm, abs=1)
    assert angle_between_deg(followed.face.pose, fresh.face.pose) < 1
    assert followed.result.person == fresh.result.person == "0"


@pytest.mark.parametrize("place", [(25, 0, 800), (60, 30, 800), (300, 0, 900)])
def test_a_face_that_has_jumped_is_found_again(six_enrolled, start, place):
    work = after(six_enrolled, start, frame_of({0: place}))
    assert work.face.pose[:3, 3] == pytest.approx(place, abs=6)


@pytest.mark.parametrize(("number", "name"), [(1, "1"), *((number, None) for number in range(20, 26))])
def test_whoever_takes_the_place_inherits_nothing_from_the_fit(six_enrolled, start, number, name):
    assert after(six_enrolled, start, frame_of({number: PLACE})).result.person == name


def test_a_cover_that_comes_up_is_masked_at_once(six_enrolled, start):
    frame = frame_of({0: PLACE}, occluders=["mask"])
    assert after(six_enrolled, start, frame).face.occluded == pytest.approx(
        six_enrolled.observe(frame).occluded, abs=0.03
    )


@pytest.mark.parametrize("thing", [props.photograph, scenery.decoy])
def test_a_thing_in_the_place_of_the_face_is_no_face(six_enrolled, start, thing):
    for seed in range(5):
        frame = frame_of({}, things=[thing(np.random.default_rng(seed)).moved(start.pose)])
        assert after(six_enrolled, start, frame).result.outcome == Outcome.NO_FACE


@pytest.mark.parametrize("depth_mm", [600, 760, 840, 900, 1200])
def test_a_second_face_takes_over_only_if_it_is_clearly_nearer(six_enrolled, start, depth_mm):
    frame = frame_of({0: PLACE, 1: (230, 0, depth_mm)})
    work = after(six_enrolled, start, frame, find_second_face=True)
    depths = work.face.pose[2, 3], work.second_face_mm[2]
    assert depths == pytest.approx((depth_mm, 800) if depth_mm < 800 - ABREAST_MM else (800, depth_mm), abs=8)


@pytest.mark.parametrize("place", [(4, 0, 780), (200, 0, 780)])
def test_a_frame_that_is_only_followed_places_the_face_and_names_nobody(six_enrolled, start, place):
    work = after(six_enrolled, start, frame_of({0: place}), follow_only=True)
    assert work.face.pose[:3, 3] == pytest.approx(place, abs=4)
    assert (work.result.person, work.result.candidates, work.evidence) == (None, (), None)


def test_a_face_is_not_followed_out_of_the_zone(six_enrolled, start):
    for follow_only in (False, True):
        work = after(six_enrolled, start, frame_of({0: (0, 0, 830)}), zone=Zone(far_mm=790), follow_only=follow_only)
        assert work.result.outcome == Outcome.NO_FACE


def test_most_clutter_never_reaches_the_finder(six_enrolled, monkeypatch):
    looks, rng = [], np.random.default_rng(0)
    monkeypatch.setattr(Finder, "estimate_pose", lambda _, window: looks.append(window))
    for _ in range(10):
        six_enrolled.identify(frame_of({}, things=[scenery.room(np.array([0, 0, 1000]), rng)]))
    assert len(looks) < 30  # of about 150 places


def test_the_stages_list_all_that_they_give_and_the_masks_time_is_the_occlusion_stages(six_enrolled, start):
    method, frame = six_enrolled.method, frame_of({0: PLACE})
    for earlier in (None, start):
        face = method.registration.register(frame, Zone(), earlier)
        assert face.layers.keys() == method.registration.gives
        assert method.occlusion.mask(face).layers.keys() == method.registration.gives | method.occlusion.gives
        work = after(six_enrolled, earlier, frame)
        assert work.result.timings_ms["occlusion"] >= work.face.occlusion_ms > 0
