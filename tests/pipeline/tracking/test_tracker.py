from dataclasses import replace
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st
from relief import frame_of, load

from depthgate.recogniser import Recogniser, Work
from depthgate.tracking import FrameObservation, Tracker

ENROLLED = (1, 2, 3)


class Door:
    def __init__(self, fps=30):
        self.recogniser, self.tracker = Recogniser(load(None)), Tracker()
        for person in ENROLLED:
            self.recogniser.enroll(str(person), [frame_of(person, 9999)])
        self.step_s, self.time_s, self.decisions = 1 / fps, 0.0, []
        self.matched = 0

    def show(self, person, frames, left=26):
        for shot in range(frames):
            self.time_s += self.step_s
            start, evidence = self.tracker.hints(self.time_s)
            work = Work(frame_of(person, shot, left), start=start, evidence=evidence)
            work.follow_only = self.tracker.only_follows(self.time_s)
            result = self.recogniser.run(work)
            self.matched += "matching" in result.timings_ms
            decided = self.tracker.deciding_evidence
            apart = bool(
                work.evidence and decided and self.recogniser.method.matcher.fuse(decided, work.evidence) is None
            )
            seen = FrameObservation(self.time_s, result, work.face, work.evidence, work.restarted, estranged=apart)
            seen = replace(seen, follow_only=work.follow_only)
            self.decisions += self.tracker.observe(seen)
        return self

    @property
    def named(self):
        return [decision.result.person for decision in self.decisions]

    def end(self):
        self.decisions += self.tracker.finish()
        return self.named


@given(st.lists(st.tuples(st.sampled_from([*ENROLLED, 7, 8, None]), st.integers(2, 12))), st.sampled_from([1, 5, 30]))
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
        assert [hint is None for hint in door.tracker.hints(door.time_s)] == [True, True]
        assert door.show(7, 3).end() == [None, None]
        assert [decision.result.outcome for decision in door.decisions] == ["unsure", "unknown"]
