import pickle
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st
from relief import frame_of, load

from depthgate.recogniser import Recogniser
from depthgate.tracking import Decision, FrameStream, Phase, track, track_faces

ENROLLED = (1, 2, 3)


class Door:
    def __init__(self, fps=30):
        self.recogniser, self.stream = Recogniser(load(None)), FrameStream()
        self.tracker = self.stream.tracker
        for person in ENROLLED:
            self.recogniser.enroll(str(person), [frame_of(person, 9999)])
        self.step_s, self.time_s, self.decisions = 1 / fps, 0.0, []
        self.matched = 0

    def show(self, person, frames, left=26):
        for shot in range(frames):
            self.time_s += self.step_s
            events = self.stream.feed(self.recogniser, self.time_s, frame_of(person, shot, left))
            self.matched += "matching" in self.stream.latest.result.timings_ms
            self.decisions += [event for event in events if isinstance(event, Decision)]
        return self

    @property
    def named(self):
        return [decision.result.person for decision in self.decisions]

    def end(self):
        self.decisions += self.tracker.finish()
        return self.named


@given(st.lists(st.tuples(st.sampled_from([*ENROLLED, 7, 8, None]), st.integers(3, 12))), st.sampled_from([1, 5, 30]))
def test_everyone_who_comes_gets_one_decision_and_it_is_their_own(visits, fps):
    door = Door(fps)
    for person, frames in visits:
        door.show(person, frames + (fps if person is None else 0))
    came = [person for person, _ in groupby(person for person, _ in visits) if person is not None]
    assert door.end() == [str(person) if person in ENROLLED else None for person in came]


def test_a_match_is_decided_on_its_second_frame_and_not_again():
    door = Door().show(1, 1)
    assert door.named == []
    assert door.show(1, 1).named == ["1"]
    assert door.show(1, 300).end() == ["1"]


@pytest.mark.parametrize("fps", [2, 30])
def test_a_stranger_who_stays_is_refused_after_the_same_time_at_any_frame_rate(fps):
    (decision,) = Door(fps).show(7, 10 * fps).decisions
    assert decision.result.outcome == "unknown"
    assert decision.seen_s - decision.began_s == pytest.approx(2, abs=0.04)


@pytest.mark.parametrize(("fps", "matched"), [(10, 60), (30, 21)])
def test_a_fast_camera_has_only_some_frames_matched_after_the_decision(fps, matched):
    door = Door(fps).show(1, 60)
    assert (door.matched, door.end()) == (matched, ["1"])


def test_a_short_loss_or_one_odd_frame_does_not_split_an_approach():
    assert Door().show(1, 5).show(None, 10).show(1, 5).show(7, 1).show(1, 5).end() == ["1"]


def test_a_track_that_breaks_does_not_let_the_same_person_in_twice():
    assert Door().show(1, 5, left=2).show(1, 5, left=50).end() == ["1"]


def test_a_face_elsewhere_inherits_nothing_even_if_the_matcher_cannot_tell_them_apart():
    door = Door()
    door.recogniser.method.matcher.fuse = lambda earlier, later: earlier
    assert door.show(1, 5, left=2).show(7, 5, left=50).end() == ["1", None]


def test_a_swap_in_place_is_noticed_even_if_the_matcher_fuses_both_faces():
    door = Door()
    door.recogniser.method.matcher.fuse = lambda one, other: one | {"mean": 0.9 * one["mean"] + 0.1 * other["mean"]}
    assert door.show(1, 20).show(2, 20).show(7, 20).end() == ["1", "2", None]


def test_a_long_stay_does_not_hide_whoever_swaps_in():
    def mean(one, other):
        count = one["count"] + 1
        return {"mean": one["mean"] + (other["mean"] - one["mean"]) / count, "count": count}

    door = Door()
    door.recogniser.method.matcher.fuse = mean
    assert door.show(1, 300).show(7, 300).show(2, 30).end() == ["1", None, "2"]


def test_no_evidence_crosses_a_break_in_the_stream_and_no_match_comes_late():
    for jump_s in (60, -60):
        door = Door().show(1, 1)
        door.time_s += jump_s
        assert (work := door.tracker.plan(door.time_s)).start is None and work.evidence is None
        assert door.show(7, 3).end() == [None, None]
        assert [decision.result.outcome for decision in door.decisions] == ["unsure", "unknown"]


@pytest.mark.parametrize("fps", [3, 30])
@pytest.mark.parametrize("claim", [None, "1"])
@pytest.mark.parametrize("then", [7, None])
def test_one_frame_of_someone_enrolled_opens_nothing_for_whoever_comes_next(fps, claim, then):
    door = Door(fps)
    door.tracker.expect(claim)
    assert not any(door.show(1, 1).show(then, 3 * fps).end())
    assert door.decisions[0].result.outcome == "unsure" and door.decisions[0].claim == claim


def test_a_stranger_does_not_confirm_a_match_even_if_the_matcher_fuses_both_faces():
    door = Door()
    door.recogniser.method.matcher.fuse = lambda earlier, later: earlier | {}
    assert door.show(1, 1).show(7, 30).end() == [None]


def test_the_two_frames_of_a_match_are_in_a_row():
    door = Door().show(1, 1).show(None, 1).show(1, 1).show(7, 1).show(1, 1)
    door.tracker.skip()
    assert door.show(1, 1).named == []
    assert door.show(1, 1).named == ["1"]


def test_the_phases_follow_an_approach_and_planning_changes_nothing():
    door, phases = Door(), []
    for person, frames in ((None, 1), (7, 1), (7, 5), (None, 30), (1, 1), (1, 1)):
        before = pickle.dumps(door.show(person, frames).stream)
        door.stream.plan(door.time_s + 1, frame_of(1))
        phases.append(door.tracker.phase)
        assert pickle.dumps(door.stream) == before
    assert phases == [Phase.IDLE, Phase.GATHERING, Phase.WAITING, Phase.IDLE, Phase.CONFIRMING, Phase.DECIDED]


def test_frames_and_faces_from_an_earlier_run_give_the_same_decisions():
    recogniser = Door().recogniser
    frames = [(n / 30, frame_of(person, n)) for n, person in enumerate([1] * 20 + [None] * 30 + [7] * 20 + [2] * 9)]
    faces = [(time_s, recogniser.observe(frame)) for time_s, frame in frames]
    described = [(time_s, face, face and recogniser.method.matcher.describe(face)) for time_s, face in faces]
    told = [
        [(decision.result.person, decision.seen_s, decision.frames) for decision in decisions]
        for decisions in (track(recogniser, frames), track_faces(recogniser, described))
    ]
    assert told[0] == told[1] and [person for person, *_ in told[0]] == ["1", None, "2"]
