"""The prompts of a guided enrolment, on scripted observations. Each frame's depth tells its number."""

from itertools import count

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from depthgate.frame import Camera, Frame
from depthgate.results import Outcome, Result
from depthgate.stages import Face
from depthgate.tracking.enrolment_capture import FEWEST_SCANS, SCANS, STEPS, EnrolmentCapture
from depthgate.tracking.observation import FrameObservation


def run(act, fps=15, good_enough=True, longest_s=30):
    """`act(step, time_s)` gives an observation's fields, with `angles` in degrees, or None for no face."""
    capture, shown = EnrolmentCapture(), []
    capture.good_enough = good_enough
    for number in count():
        time_s, face = number / fps, None
        if capture.complete or capture.refusal or time_s > longest_s:
            return capture, time_s, [shown[round(float(crop.depth_mm()[1, 1]) - 600)] for crop in capture.crops]
        if (fields := act(capture.step.name, time_s)) is not None:
            pose, angles = np.eye(4), fields.pop("angles", (0, 0))
            pose[:3, :3] = Rotation.from_euler("yx", angles, degrees=True).as_matrix()
            pose[:3, 3] = fields.pop("x_mm", 0), 0, 600 + number
            face = Face(pose, pose[:3, 3], {})
        shown.append((capture.step.name, face and angles))
        observation = FrameObservation(time_s, Result(Outcome.UNSURE, ""), face, face and {}, **fields or {})
        capture.observe(observation, Frame(np.full((3, 3), 600 + number, np.uint16), Camera(500, 500, 1, 1)))


def willing(step, time_s):
    swing = np.sin(3 * time_s)
    return {"angles": {"turn": (20 * swing, 0), "nod": (0, 12 * swing)}.get(step, (0, 0))}


@pytest.mark.parametrize("fps", [5, 15, 30])
def test_whoever_follows_the_prompts_gives_varied_views(fps):
    capture, time_s, views = run(willing, fps)
    assert capture.complete and time_s < 9 and capture.progress == SCANS
    assert [step for step, _ in views] == [step.name for step in STEPS for _ in range(step.views)]
    yaws, pitches = np.array([angles for _, angles in views]).T
    assert yaws.min() <= -15 < 15 <= yaws.max() and pitches.min() <= -9 < 9 <= pitches.max()


@pytest.mark.parametrize("fps", [2, 30])
def test_whoever_keeps_still_finishes_too_and_a_weak_template_gets_one_more_round(fps):
    capture, time_s, views = run(lambda *_: {}, fps)
    assert capture.complete and time_s < 12 and len(views) == SCANS
    weak, longer_s, more = run(lambda *_: {}, fps, good_enough=False)
    assert weak.complete and time_s < longer_s < 15 and len(more) > SCANS and more[0][0] == "closer"


def test_walking_away_ends_it_with_enough_views_and_otherwise_starts_afresh():
    capture, time_s, views = run(lambda _, time_s: {} if time_s < 2.2 or time_s > 4 else None)
    assert capture.complete and time_s < 4 and len(views) >= FEWEST_SCANS
    capture, _, views = run(lambda _, time_s: {"angles": (1, 0)} if time_s < 1 else {} if time_s > 3 else None)
    assert capture.complete and {angles for _, angles in views} == {(0, 0)}


def test_no_view_is_kept_of_another_face_or_a_covered_one():
    for swap in ({"restarted": True}, {"x_mm": 500}):
        capture, _, _ = run(lambda _, time_s, swap=swap: dict(swap) if time_s > 3 else {})
        assert "more than one person" in capture.refusal
    capture, _, views = run(lambda step, _: {"restarted": step == "smile"})
    assert capture.complete and "smile" not in {step for step, _ in views}
    capture, _, views = run(lambda _, time_s: {"hint": "uncover your face" if time_s > 0.5 else None})
    assert not (capture.complete or capture.usable) and capture.hint == "uncover your face"
