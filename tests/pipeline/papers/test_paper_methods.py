import stat
import sys
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np
import pytest

from depthgate import Outcome, Recogniser, load_method
from depthgate.errors import ModelError
from depthgate.frame import Camera, Frame
from depthgate.geometry.grid import OUTLINE
from depthgate.methods import method_provider
from depthgate.papers import thesis
from depthgate.papers.geometry.range_image import FACE, resample_face
from depthgate.papers.registration.icp import require_open3d
from depthgate.scan import Truth
from depthgate.simulation.dataset import Plan, Shot, simulate, take
from depthgate.simulation.heads import load_heads
from depthgate.simulation.people import draw_person
from depthgate.simulation.sensors import SENSORS
from depthgate.simulation.sites import DEVELOPMENT
from depthgate.stages import Zone
from depthgate_adapters.datasets import find_scans, open_dataset
from depthgate_adapters.formats import read_frame
from depthgate_evaluation.observation import Help, observe

METHODS = ("thesis", "parts", "rcm")
heads = cache(load_heads)


@cache
def scan(person, shot=0, occluder=None, expression="neutral", sensor="laser", whole_frame=False):
    worn, angles = (occluder,) if occluder else (), (8.0 * shot, -4.0 * shot, 2.0)
    rng = np.random.default_rng([person, shot])
    return take(draw_person(heads(), 77, person), Shot(SENSORS[sensor], expression, worn, angles, whole_frame), rng)


@cache
def gate(name):
    recogniser = Recogniser(name)
    for person in range(4):
        recogniser.enroll(f"sim-{person}", [scan(person).frame])
    return recogniser


@pytest.mark.parametrize("name", METHODS)
def test_the_enrolled_are_let_in_and_strangers_are_not(name):
    assert [gate(name).identify(scan(person, 1).frame).person for person in range(4)] == [f"sim-{i}" for i in range(4)]
    assert [gate(name).identify(scan(person, 1).frame).person for person in range(4, 8)] == [None] * 4


@pytest.mark.parametrize(("name", "change"), [
    ("thesis", {"occluder": "hat"}), ("thesis", {"occluder": "scarf"}), ("rcm", {"occluder": "glasses"}),
    ("parts", {"expression": "laugh"}),
])  # fmt: skip
def test_each_method_copes_with_what_it_was_made_for(name, change):
    firsts = [gate(name).identify(scan(person, 1, **change).frame).candidates[0].person for person in range(3)]
    assert firsts == ["sim-0", "sim-1", "sim-2"]


@pytest.mark.parametrize("name", METHODS)
def test_an_approach_fuses_one_person_and_refuses_two(name):
    assert gate(name).identify(scan(0, 1).frame, scan(0, 2).frame).person == "sim-0"
    assert gate(name).identify(scan(0, 1).frame, scan(5, 1).frame).outcome == Outcome.UNSURE


@pytest.mark.parametrize("name", METHODS)
def test_a_face_is_found_in_a_room_but_not_outside_the_zone(name):
    seen, registration = scan(0, 1, sensor="tof", whole_frame=True), gate(name).method.registration
    tip = seen.truth.landmarks_mm["nose_tip"]
    assert np.linalg.norm(registration.register(seen.frame, Zone()).nose_mm - tip) < 11.5
    assert registration.register(seen.frame, Zone(far_mm=tip[2] - 60)) is None


@pytest.mark.parametrize("name", METHODS)
def test_frames_without_a_face(name):
    rows, columns = np.indices((120, 160))
    ball = 800 - np.sqrt(np.maximum(95**2 - 4 * ((rows - 60) ** 2 + (columns - 80) ** 2), 0))
    noise = np.random.default_rng(0).uniform(300, 900, rows.shape)
    for depth in (
        0 * rows,
        700 + rows,
        np.where(ball < 800, ball, 0),
        noise,
        np.full((1, 1), 500),
        np.full((1, 900), 500),
    ):
        frame = Frame(depth.astype(np.uint16), Camera(400, 400, 80, 60))
        assert gate(name).identify(frame).outcome == Outcome.NO_FACE


@pytest.mark.parametrize("name", METHODS)
def test_no_real_stranger_gets_in_with_one_person_enrolled(name, test_data):
    gallery, probes = open_dataset(test_data / "real-faces").split()
    method = gate(name).method
    faces = [(entry.person, Recogniser(method).observe(entry.load().frame)) for entry in (*gallery, *probes[5::27])]
    evidence = [(person, method.matcher.describe(face)) for person, face in faces if face is not None]
    assert len(evidence) >= 15
    for owner, enrolled in evidence[: len(gallery)]:
        index = method.matcher.index([method.matcher.enrol(enrolled)])
        strangers = [method.matcher.score(seen, index).surprise[0] for person, seen in evidence if person != owner]
        assert max(strangers) < np.log(1000)


def test_real_rooms_have_no_face(test_data):
    assert [gate("thesis").observe(read_frame(path)) for path in find_scans(test_data / "no-faces")] == [None] * 6


def test_heavily_covered_faces_of_an_unfamiliar_population_are_found():
    visits = (DEVELOPMENT["dev-sculpted"].visit(number, "tof", "occluded") for number in range(200, 300))
    scans = list(islice((s for s in map(next, visits) if 0.4 < s.truth.occluded < 0.65), 12))
    faces = [gate("rcm").observe(seen.frame) for seen in scans]
    errors = [
        np.linalg.norm(f.nose_mm - s.truth.landmarks_mm["nose_tip"]) for f, s in zip(faces, scans, strict=True) if f
    ]
    assert len(scans) == 12 and sum(error < 11.5 for error in errors) >= 10


def test_skin_that_the_camera_saw_is_not_hidden_by_turning_the_scan():
    average = gate("rcm").method.registration.average
    hand = FACE.points_mm(np.full(FACE.shape, -90.0))[20:40]
    scene = np.vstack([average.points_mm, np.full_like(hand[:1], np.nan), hand])
    assert np.abs(FACE.resample(scene) - average.z_mm)[25:35].min() > 50
    assert np.nanmax(np.abs(resample_face(scene, np.eye(4), average.z_mm) - average.z_mm)[OUTLINE]) < 1


VARIANTS = [
    f"thesis:regions=1,{key}={value}"
    for key in ("registration", "occlusion", "matcher")
    for value in thesis.CHOICES[key][1:]
]
VARIANTS += ["parts:registration=landmarks"]
VARIANTS += [f"parts:matcher=depth,fusion={rule}" for rule in thesis.CHOICES["fusion"]]


@pytest.mark.parametrize("name", [*VARIANTS, "thesis:training=regional", "thesis:training=masked,regions=1"])
def test_every_variant_ranks_the_right_person_first(name):
    assert gate(name).identify(scan(2, 1).frame).candidates[0].person == "sim-2"


@pytest.mark.parametrize(("name", "message"), [
    ("thesis:colour=red", "no option 'colour'"), ("thesis:fusion=mean", "choose from product"),
    ("thesis:matcher=depth,training=masked", "needs matcher=masked"), ("rcm:features=curvatures", "depthgate train"),
])  # fmt: skip
def test_a_bad_variant_is_refused_with_the_fix(name, message):
    with pytest.raises(ModelError, match=message):
        load_method(name)


def test_a_missing_system_library_is_named(tmp_path, monkeypatch):
    (tmp_path / "open3d.py").write_text("raise OSError('libusb-1.0.so.0: cannot open shared object file')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "open3d", raising=False)
    with pytest.raises(ModelError, match=r"Open3D.*libusb-1\.0\.so\.0"):
        require_open3d.__wrapped__()


def test_three_true_landmarks_and_a_true_mask_can_stand_in():
    seen = scan(1, 1, "scarf")
    three = {name: seen.truth.landmarks_mm[name] for name in ("eye_inner_left", "eye_outer_right", "nose_tip")}
    helped = observe(
        gate("thesis").method, replace(seen, truth=replace(seen.truth, landmarks_mm=three)), Help(True, True)
    )
    assert helped.measures[0] < 11.5
    assert helped.face.occluded == pytest.approx(seen.truth.occluded, abs=0.12)


def test_a_plug_in_matcher_rides_on_a_methods_registration(tmp_path, monkeypatch):
    (tmp_path / "plain-1.dist-info").mkdir()
    (tmp_path / "plain-1.dist-info/METADATA").write_text("Name: plain\nVersion: 1\n")
    (tmp_path / "plain-1.dist-info/entry_points.txt").write_text("[depthgate.matchers]\nplain = plain_matcher:Plain\n")
    (tmp_path / "plain_matcher.py").write_text(
        "import numpy as np\nfrom depthgate.stages import Scores\n"
        "class Plain:\n"
        "    version, needs = '1', frozenset({'surface', 'visible'})\n"
        "    def describe(self, face):\n"
        "        return {'z': np.where(face.layers['visible'] > 0.5, face.layers['surface'], np.nan).ravel()}\n"
        "    def fuse(self, earlier, later): return later\n"
        "    def enrol(self, evidence): return evidence\n"
        "    def index(self, templates): return np.array([t['z'] for t in templates])\n"
        "    def score(self, evidence, index):\n"
        "        return Scores(-np.nanmedian(abs(index - evidence['z']), axis=1), np.zeros(len(index)))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    recogniser = gate("thesis:occlusion=gmm,matcher=plain")
    assert type(recogniser.method.matcher).__name__ == "Plain"
    assert recogniser.method.version.endswith("+matcher-plain-1")
    assert recogniser.identify(scan(3, 1).frame).candidates[0].person == "sim-3"


@cache
def trainees():
    return list(simulate(heads(), Plan(14, 2, sensors=("tof",), occluded_share=0, max_yaw_deg=10, seed=78)))


@pytest.mark.parametrize(("name", "labelled"), [("thesis", False), ("parts", True), ("rcm", False)])
def test_training_on_a_small_set_gives_a_working_private_model(name, labelled, tmp_path):
    scans = (s if labelled else replace(s, truth=Truth(), role="train", condition="") for s in trainees())
    method_provider(name).train(scans, tmp_path / "model.npz", lambda *_: None)
    assert stat.S_IMODE((tmp_path / "model.npz").stat().st_mode) == 0o600
    recogniser = Recogniser(load_method(name, tmp_path / "model.npz"))
    assert recogniser.method.version != gate(name).method.version
    for person in range(4):
        recogniser.enroll(f"sim-{person}", [scan(person).frame])
    assert recogniser.identify(scan(1, 1).frame).candidates[0].person == "sim-1"
    assert [recogniser.identify(scan(person, 1).frame).person for person in range(4, 8)] == [None] * 4


def test_too_few_people_are_refused(tmp_path):
    with pytest.raises(ModelError, match="at least 10 people"):
        thesis.train(trainees()[:6], tmp_path / "model.npz", lambda *_: None)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", METHODS)
def test_every_clear_real_face_can_be_enrolled(name, test_data):
    for entry in open_dataset(test_data / "real-faces").gallery():
        assert gate(name).prepare([entry.load().frame]).template
