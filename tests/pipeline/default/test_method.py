from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthgate import Camera, Frame, Outcome, Recogniser
from depthgate.default.matching.blocks import blocks_of
from depthgate.default.matching.likelihood import IDENTITIES
from depthgate.default.net import Net
from depthgate.errors import EnrolmentError, ModelError
from depthgate.geometry.rigid import angle_between_deg
from depthgate.models import read_model
from depthgate.simulation import props, scenery
from depthgate.simulation.heads import load_heads
from depthgate.simulation.people import draw_person
from depthgate.simulation.scene import OCCLUDERS, dress, facing_camera, render_scene
from depthgate.simulation.sensors import SENSORS
from depthgate.stages import Face, Zone


@pytest.mark.parametrize("sensor", SENSORS)
def test_the_right_person_is_first_on_every_sensor(six_enrolled, scan_of, sensor):
    scan = scan_of(2, sensor=sensor, angles_deg=(20, 5, 0), whole_frame=True)
    result = six_enrolled.identify(scan.frame)
    assert result.candidates[0].person == "2"
    assert np.linalg.norm(scan.truth.landmarks_mm["nose_tip"] - result.nose_mm) < 11.5
    assert set(result.timings_ms) == {"registration", "occlusion", "matching", "total"}


@pytest.mark.parametrize("occluder", OCCLUDERS)
def test_a_covered_face_is_posed_masked_and_ranked(six_enrolled, scan_of, occluder):
    scan = scan_of(3, occluders=(occluder,))
    face = six_enrolled.observe(scan.frame)
    assert angle_between_deg(face.pose, scan.truth.pose) < 8
    assert face.occluded == pytest.approx(scan.truth.occluded, abs=0.12)
    assert six_enrolled.identify(scan.frame).candidates[0].person == "3"


def test_the_enrolled_are_let_in_and_strangers_are_not(six_enrolled, scan_of):
    named = [six_enrolled.identify(scan_of(number).frame).person for number in range(30)]
    assert named == [*"012345", *[None] * 24]
    assert six_enrolled.verify("1", scan_of(1).frame).outcome == Outcome.MATCH
    assert six_enrolled.verify("1", scan_of(2).frame).outcome == Outcome.UNKNOWN
    assert six_enrolled.verify("nobody", scan_of(2).frame).outcome == Outcome.ERROR


def test_evidence_is_the_model_with_its_nuisances_integrated_out(six_enrolled, scan_of):
    face = six_enrolled.observe(scan_of(0, occluders=("hand",)).frame)
    rows, prior = (a.astype(float) for a in Net(read_model("default").part("matcher")["onnx"])(blocks_of(face.layers)))
    columns, identity, depth = rows[:, :-1], rows[:, -1 - IDENTITIES : -1], rows[:, -1]
    weighted = np.linalg.solve(np.eye(len(rows)) + columns / prior @ columns.T, identity)
    evidence = six_enrolled.method.matcher.describe(face)
    assert np.triu(evidence["A"]) == pytest.approx(np.triu(identity.T @ weighted), abs=0.02)
    assert evidence["b"] == pytest.approx(depth @ weighted, abs=0.05)


def test_copies_of_a_frame_count_as_one(six_enrolled, scan_of):
    matcher = six_enrolled.method.matcher
    one = many = matcher.describe(six_enrolled.observe(scan_of(0).frame))
    for _ in range(50):
        many = matcher.fuse(many, one)
    index = matcher.index([matcher.enrol(one)])
    assert matcher.score(many, index).values == pytest.approx(matcher.score(one, index).values, abs=0.01)
    assert matcher.score(many, index).surprise < matcher.score(one, index).surprise


def test_two_people_are_neither_one_approach_nor_one_enrolment(six_enrolled, scan_of):
    frames = [scan_of(0).frame, scan_of(1).frame]
    result = six_enrolled.identify(*frames)
    assert (result.outcome, result.person) == (Outcome.UNSURE, None)
    with pytest.raises(EnrolmentError, match="not of the same person"):
        six_enrolled.prepare(frames)


def test_a_much_covered_face_is_neither_enrolled_nor_called_unknown(six_enrolled, scan_of):
    frame = scan_of(20, occluders=("scarf", "hat")).frame
    assert six_enrolled.identify(frame).outcome == Outcome.UNSURE
    with pytest.raises(EnrolmentError, match="covered"):
        six_enrolled.prepare([frame])


def test_the_kept_crop_rebuilds_the_template(six_enrolled, scan_of):
    frame = scan_of(0, whole_frame=True).frame
    enrolment = six_enrolled.prepare([frame])
    assert enrolment.crops[0].depth.size < frame.depth.size / 3
    assert six_enrolled.prepare(enrolment.crops).template["mean"] == pytest.approx(enrolment.template["mean"], abs=0.15)


def test_a_removed_person_is_no_longer_a_candidate(default_method, scan_of):
    recogniser, frame = Recogniser(default_method), scan_of(0).frame
    recogniser.enroll("only", [frame])
    assert recogniser.identify(frame).person == "only"
    recogniser.update({}, removed=["only"])
    assert recogniser.identify(frame).candidates == ()


def test_the_nearest_face_in_the_zone_is_taken(default_method):
    rng, places = np.random.default_rng(0), [np.array([150.0, 0, 1100]), np.array([-120.0, 0, 650])]
    figures = [(dress(draw_person(load_heads(), 5, i), rng), facing_camera(place)) for i, place in enumerate(places)]
    frame, register = render_scene(figures, SENSORS["tof"], rng)[0], default_method.registration.register
    assert register(frame, Zone()).pose[:3, 3] == pytest.approx(places[1], abs=8)
    assert register(frame, Zone(near_mm=900)).pose[:3, 3] == pytest.approx(places[0], abs=8)
    assert register(frame, Zone(far_mm=500)) is None


@pytest.mark.parametrize("thing", [props.photograph, props.hand_shape, props.object_shape, scenery.decoy])
def test_photographs_hands_and_objects_are_never_matched(six_enrolled, thing):
    rng, place, outcomes = np.random.default_rng(0), np.array([0, 0, 700.0]), []
    for _ in range(15):
        pose = facing_camera(place, *rng.normal(0, 8, 3))
        held = [thing(rng).moved(pose), scenery.body(facing_camera(place * 1.1), rng)]
        outcomes.append(
            six_enrolled.identify(render_scene([], SENSORS["tof"].window(place, 200), rng, held)[0]).outcome
        )
    assert Outcome.MATCH not in outcomes
    assert outcomes.count(Outcome.NO_FACE) >= 14


@given(st.integers(1, 60), st.integers(1, 60), st.floats(20, 3000), st.floats(-1e4, 1e4), st.integers(0, 99))
def test_junk_of_any_size_has_no_face(six_enrolled, rows, columns, focal, centre, seed):
    rng = np.random.default_rng(seed)
    depth = rng.choice([0, np.nan, np.inf, -5, 1e30, *rng.uniform(100, 900, 9)], (rows, columns)).astype(np.float32)
    assert six_enrolled.identify(Frame(depth, Camera(focal, focal, centre, 0))).outcome == Outcome.NO_FACE


def test_the_unit_and_type_of_depth_do_not_matter(six_enrolled, scan_of):
    frame = scan_of(4).frame
    metres = replace(frame, depth=np.asfortranarray(frame.depth_mm() / 1000), unit_mm=1000)
    one, other = (six_enrolled.identify(f).candidates[0] for f in (frame, metres))
    assert (one.person, one.score) == (other.person, pytest.approx(other.score, abs=0.5))


def test_a_face_survives_the_trip_between_workers(six_enrolled, scan_of):
    face, describe = six_enrolled.observe(scan_of(0).frame), six_enrolled.method.matcher.describe
    assert np.array_equal(describe(Face.from_arrays(face.to_arrays()))["b"], describe(face)["b"])


def test_an_impossible_mix_of_stages_is_refused(default_method):
    with pytest.raises(ModelError, match="matcher needs visible"):
        replace(default_method, occlusion=None)
