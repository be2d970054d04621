"""The default method on real depth frames, of people whom no model was trained on."""

import csv
from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from depthgate import Outcome, Recogniser
from depthgate.decision import decide
from depthgate.enrolment import fused_consistent
from depthgate_adapters.formats import read_frame


@pytest.mark.parametrize(("name", "rank1", "noses"), [("real-faces", 0.98, 0.98), ("real-faces-covered", 0.9, 0.9)])
def test_the_right_person_is_first_and_nobody_is_misnamed(default_method, test_data, name, rank1, noses):
    with (test_data / name / "manifest.csv").open() as file:
        rows = [(row, read_frame(test_data / name / row["file"])) for row in csv.DictReader(file)]
    recogniser, first, near = Recogniser(default_method), [], []
    for row, frame in rows:
        if row["role"] == "gallery":
            recogniser.enroll(row["person"], [frame])
    for row, frame in rows:
        if row["role"] == "probe":
            result = recogniser.identify(frame)
            assert result.person in (None, row["person"])
            first.append(bool(result.candidates) and result.candidates[0].person == row["person"])
            if result.nose_mm:
                pixels = frame.camera.project(np.array(result.nose_mm)) - (int(row["nose_u"]), int(row["nose_v"]))
                near.append(np.linalg.norm(pixels) * result.nose_mm[2] / frame.camera.fx <= 11.5)
    assert len(first) == 318
    assert np.mean(first) >= rank1
    assert sum(near) / len(first) >= noses


def test_rooms_and_bottles_have_no_face(default_method, test_data):
    paths = sorted((test_data / "no-faces").glob("*.png"))
    assert [Recogniser(default_method).identify(read_frame(path)).outcome for path in paths] == [Outcome.NO_FACE] * 6


def test_a_real_hand_is_not_taken_for_a_face(six_enrolled, test_data):
    """Behind some of these hands there is a face, and only that may be found."""
    paths = sorted((test_data / "hands").glob("*.png"))
    assert len(paths) == 19
    for frame in map(read_frame, paths):
        result = six_enrolled.identify(frame)
        assert result.person is None
        hand = np.median(frame.points_mm()[frame.depth_mm() <= np.nanpercentile(frame.depth_mm(), 3)], axis=0)
        assert result.nose_mm is None or np.linalg.norm(hand - result.nose_mm) > 150


def test_three_among_many_simulated_people_do_not_let_the_other_three_in(default_method, test_data, scan_of):
    """The six lie within the simulated people's spread, but are more like one another than those are."""
    recogniser, matcher = Recogniser(default_method), default_method.matcher
    for number in range(300):
        recogniser.enroll(f"sim-{number}", [scan_of(number).frame])
    scans = {
        person.name: [matcher.describe(recogniser.observe(read_frame(file))) for file in sorted(person.glob("*.png"))]
        for person in sorted((test_data / "real-faces").glob("person*"))
    }
    templates = {
        name: matcher.enrol(fused_consistent(matcher, [own[n] for n in (8, 20, 26, 32, 44)]))
        for name, own in scans.items()
    }
    approaches = {name: [fused_consistent(matcher, own[n::18]) for n in range(18)] for name, own in scans.items()}
    named = Counter()
    for three in combinations(scans, 3):
        recogniser.update({name: templates[name] for name in three}, removed=scans)
        for name, own in approaches.items():
            for evidence in own:
                found = decide(recogniser.templates.score(evidence), recogniser.templates.people, 0.001).person
                named["nobody" if found is None else "rightly" if found == name else "wrongly"] += 1
    assert named["wrongly"] == 0 and named["rightly"] > 500, named
