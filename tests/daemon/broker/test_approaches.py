"""The daemon's live stream and worker in one process, so that every frame is seen."""

from dataclasses import replace

import numpy as np
import pytest
import relief
from inline_door import InlineDoor as Door
from relief import frame_of

from depthgate.default.registration import sieve
from depthgate.methods import load_method
from depthgate.simulation.heads import load_heads
from depthgate.simulation.people import draw_person
from depthgate.simulation.scene import dress, facing_camera, render_scene
from depthgate.simulation.sensors import SENSORS
from depthgate.tracking.hints import turned_deg
from depthgate_adapters.sources import replay

SENSOR = SENSORS["tof"].window(np.array([0, 0, 600.0]), 230)
FRONT, BEHIND = (0, 0, 600), (260, 0, 1100)


@pytest.fixture(scope="module")
def method():
    return load_method()


@pytest.fixture(scope="module")
def film():
    """Frames of people, given as {number: place}."""
    heads, rng = load_heads(), np.random.default_rng(0)

    def frames(count, places, covers=(), yaw_deg=0):
        figures = {n: dress(draw_person(heads, 3, n), np.random.default_rng(1), occluders=covers) for n in places}
        posed = [(figures[n], facing_camera(np.array(place, float), yaw_deg)) for n, place in places.items()]
        return [render_scene(posed, SENSOR, rng)[0] for _ in range(count)]

    return frames


def test_someone_whom_the_sieve_takes_for_clutter_is_found_all_the_same(method, film, monkeypatch):
    door = Door(method)
    door.enroll("known", film(3, {0: FRONT}))
    monkeypatch.setattr(sieve, "_LEAST_CHANCE", np.full(48, 2.0))
    assert door.recogniser.identify(*film(1, {0: FRONT})).outcome == "no_face"
    assert door.show(film(2, {}) + film(4, {0: FRONT})).end() == ["known"]


def test_two_people_abreast_do_not_take_turns_at_being_followed(method, film):
    door = Door(method)
    door.enroll("known", film(3, {0: FRONT}))
    door.show(film(3, {0: (-100, 0, 700)}))
    for other_mm in (740, 660, 740, 660):
        door.show(film(4, {0: (-100, 0, 700), 1: (130, 0, other_mm)}))
    assert door.end() == ["known", "follower"]


def test_followers_are_reported_and_their_names_open_nothing(method, film):
    door = Door(method, far_mm=900)
    door.enroll("known", film(3, {0: FRONT}))
    door.show(film(3, {0: FRONT}) + film(5, {0: FRONT, 1: BEHIND}) + film(8, {}))
    door.show(film(4, {0: FRONT, 1: BEHIND}) + film(8, {}) + film(4, {1: FRONT, 0: BEHIND}))
    assert door.end() == ["known", "follower", "known", "follower", "unknown"]
    assert [decision["follower"] for decision in door.decisions] == [False, True, True]


def test_a_swap_between_two_frames_and_two_people_abreast(method, film):
    door = Door(method)
    door.enroll("known", film(3, {0: FRONT}))
    door.show(film(4, {0: FRONT}) + film(6, {1: FRONT}) + film(4, {0: FRONT}) + film(8, {}))
    for turn in range(6):
        door.show(film(1, {1: (-120, 0, 670 + 60 * (turn % 2)), 2: (120, 0, 700)}))
    assert door.end() == ["known", "unknown", "known", "unknown"]


@pytest.mark.parametrize(
    ("place", "how", "hint"),
    [
        (FRONT, {}, None),
        ((0, 0, 1250), {}, "step closer"),
        (FRONT, {"yaw_deg": 45}, "look at the camera"),
        (FRONT, {"covers": ["scarf", "glasses"]}, "lower your scarf, mask or hand"),
    ],
)
def test_a_refusal_says_what_would_help_and_enrolment_waits_for_it(method, film, place, how, hint):
    door, frames = Door(method), film(2, {1: place}, **how)
    assert door.show(frames).end() == ["unknown"] and door.records[0]["hint"] == hint
    capture = door.stream.lend().capture
    door.show(frames)
    assert (len(capture.crops), capture.hint) == ((0, hint) if hint else (1, "look straight at the camera"))


def test_the_mannequin_is_one_track_for_as_long_as_it_faces_the_camera(method, test_data):
    door, facing = Door(method), []
    sweep = [capture.frame for capture in replay(test_data / "mannequin")]
    door.enroll("mannequin", [sweep[55]])
    for frame in sweep[25:85]:
        facing.append(turned_deg(door.show([frame]).stream.view.face.pose) <= 45)
    assert not facing[0] and not facing[-1] and sum(facing) > 45
    assert door.end() == ["mannequin"]


def back_of_head(shot):
    depth = frame_of(None, shot).depth
    depth[15:50, 15:50] = 900
    return replace(frame_of(None), depth=depth)


def test_someone_who_shows_no_face_gets_one_decision_and_furniture_or_a_passer_by_none():
    empty, body, face = (
        [make(shot) for shot in range(10)]
        for make in (lambda n: frame_of(None, n), back_of_head, lambda n: frame_of(1, n))
    )
    method = relief.load(None)
    assert Door(method).show(empty + body + empty + body[:2] + empty).end() == ["no_face"]
    assert Door(method).show(empty + body + face + body + empty).end() == ["unknown"]
    assert Door(method).show(body * 3 + empty).end() == []
    assert Door(method, far_mm=800).show(empty + body + empty).end() == []


def test_an_enrolment_refuses_two_people_and_decides_nothing_meanwhile():
    door = Door(relief.load(None))
    session = door.stream.lend()
    door.show([frame_of(person, shot) for person in (1, 2) for shot in range(8)])
    assert session.gathered.is_set() and session.capture.refusal == "the captures show more than one person"
    assert door.end() == []


def test_someone_who_is_enrolled_while_standing_refused_gets_a_new_decision():
    door = Door(relief.load(None)).show(frame_of(1, shot) for shot in range(25))
    door.enroll("new", [frame_of(1)])
    assert door.show(frame_of(1, shot) for shot in range(25)).end() == ["unknown", "new"]
