"""Follows the face in one stream, and decides once for each approach. Every time is the stream's own."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from random import Random, SystemRandom

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.recogniser import Work
from depthgate.results import Outcome, Result
from depthgate.stages import Face
from depthgate.tracking.challenge import Challenge
from depthgate.tracking.events import Decision, Patience, RefusedStay, Tailgating, TrackEvent
from depthgate.tracking.hints import LOOK
from depthgate.tracking.observation import FrameObservation, out_of_reach

STEP_MM = 100.0
"""Someone who has come this much closer is still walking up, and better frames will follow."""
GLITCH_S = 0.15
"""One odd frame this soon after a good one is more likely a bad fit than another person."""
POSE_HINT_S = 0.25
GATHERING_FRAMES = 4
"""Fewer frames than this say little, so until an approach has them, each frame is matched and searched in full."""
RENEW_FRAMES, RENEW_S = 5, 0.4
"""After a decision the evidence begins anew this often. A long stay would otherwise outweigh the next person."""
SCALE_FRAMES = (3, 8)
"""The frames of an approach at which the sensor's scale is read."""
SECOND_FACE_EVERY_S = 0.25
MATCH_EVERY_S, MATCH_DECIDED_EVERY_S = 0.06, 0.09
"""Frames closer together are near copies, so those between are only followed."""
SHORTEST_VISIT_S = 0.4
"""Whatever is in the zone for less than this, and shows no face, was passing by."""
BLIND_S = 4.0
"""With no frame at all for this long, nothing is known about who is there."""


class Phase(Enum):
    IDLE = auto()
    """No face is followed."""
    GATHERING = auto()
    """The first frames of an approach."""
    WAITING = auto()
    """Enough frames, and no match: more are fused until one comes, or patience runs out."""
    CONFIRMING = auto()
    """The last frame named someone. It is a match if the next names them too."""
    CHALLENGING = auto()
    """Someone has been recognised. It is a match if they pass the movement challenge."""
    DECIDED = auto()
    """The face is still matched, but only to notice when it is someone else's."""


@dataclass(eq=False)
class _Approach:
    began_s: float
    waiting_since_s: float
    """When they last came closer, or were last refused."""
    still_at_mm: float
    claim: str | None
    last: FrameObservation | None = None
    """None until a frame has been judged on this approach's evidence alone."""
    frames: int = 0
    doubted: bool = False
    decided: Result | None = None
    follows: str | None = None
    """Who was recognised in the approach that this one broke off from."""
    second_face_mm: Array | None = None
    second_face_frames: int = 0
    tailgating_told: bool = False
    evidence: Arrays | None = None
    decided_evidence: Arrays | None = None
    evidence_frames: int = 0
    evidence_since_s: float = 0.0
    challenge: Challenge | None = None
    """While it runs, `last` stays the frame at which they were recognised."""

    @property
    def followed(self) -> bool:
        return self.second_face_frames >= 2  # one frame may be a mistake

    @property
    def phase(self) -> Phase:
        if self.decided is not None:
            return Phase.DECIDED
        if self.challenge is not None:
            return Phase.CHALLENGING
        if self.last is not None and self.last.result.person is not None:
            return Phase.CONFIRMING
        return Phase.GATHERING if self.frames < GATHERING_FRAMES else Phase.WAITING

    def count(self, observation: FrameObservation) -> None:
        self.frames, self.doubted = self.frames + 1, False
        if observation.second_face_mm is not None or observation.sought_second_face:
            self.second_face_mm = observation.second_face_mm
        self.second_face_frames += observation.second_face_mm is not None


@dataclass(eq=False)
class _Visit:
    """An unbroken stretch with someone in the zone."""

    began_s: float
    seen_s: float
    had_face: bool = False


class Tracker:
    """Run one frame at a time as `plan` says, then `observe` what came of it. `plan` and the properties change nothing.

    A match is decided only on the second of two frames in a row that name the same person, so they are there now.
    """

    def __init__(self, patience: Patience | None = None) -> None:
        self.patience = patience or Patience()
        self.expected: str | None = None
        """Whom the next decision verifies."""
        self.held = False
        """While this is set, whoever is there waits for their decision. One who leaves gets it, but never a match."""
        self.challenging = False
        """While this is set, whoever is recognised must also pass the movement challenge."""
        self.random: Random | None = None
        """For the challenge's timing, in place of the system's unpredictable source."""
        self._approach: _Approach | None = None
        self._visit: _Visit | None = None
        self._face: Face | None = None
        self._previous: FrameObservation | None = None
        """The frame before this one. None if that failed."""
        self._frame_s = self._face_s = self._searched_s = 0.0

    @property
    def phase(self) -> Phase:
        return Phase.IDLE if self._approach is None else self._approach.phase

    @property
    def recognised(self) -> str | None:
        """Who is there, once their approach has ended in a match."""
        return None if self._approach is None or self._approach.decided is None else self._approach.decided.person

    @property
    def prompt(self) -> str | None:
        """What the movement challenge asks of the person now."""
        return None if self._approach is None or self._approach.challenge is None else self._approach.challenge.prompt

    def plan(self, time_s: float) -> Work:
        """For the frame taken at this time, which is left for the caller to put in."""
        approach = self._approach
        claim = self.expected if approach is None else approach.claim
        if approach is None or approach.last is None or self._was_blind(time_s):
            return Work(None, claim=claim, find_second_face=True)
        steady = not approach.doubted and self._face_s == self._frame_s and time_s - self._face_s <= POSE_HINT_S
        work = Work(None, claim=claim, start=self._face if steady else None)
        if (challenge := approach.challenge) is not None:
            search = not (steady and 0 <= time_s - self._searched_s < SECOND_FACE_EVERY_S)
            work = replace(work, claim=challenge.person, evidence=challenge.evidence)
            return replace(work, keep_surface=True, confirm=True, find_second_face=search)
        if steady and time_s - approach.last.time_s < _match_interval_s(approach, approach.last):
            return replace(work, follow_only=True)
        unconfirmed = approach.second_face_mm is not None and not approach.followed
        settled = steady and not unconfirmed and (approach.decided is not None or approach.frames >= GATHERING_FRAMES)
        return replace(
            work,
            evidence=approach.evidence,
            measure_scale=approach.frames + 1 in SCALE_FRAMES,
            confirm=approach.decided is None,
            decided_evidence=None if approach.evidence is approach.decided_evidence else approach.decided_evidence,
            find_second_face=not (settled and 0 <= time_s - self._searched_s < SECOND_FACE_EVERY_S),
        )

    def expect(self, person: str | None) -> None:
        """Verify whoever is there, or comes next, on frames from now on."""
        self.expected, self._approach = person, None

    def observe(self, observation: FrameObservation) -> list[TrackEvent]:
        events: list[TrackEvent] = [*(self.abandon() if self._was_blind(observation.time_s) else ())]
        self._frame_s = observation.time_s
        if observation.sought_second_face:
            self._searched_s = observation.time_s
        events += [*self._watch_zone(observation), *self._follow(observation), *self._tailgating()]
        self._previous = observation
        return events

    def skip(self) -> None:
        """A frame could not be read or worked on, so those on either side of it are not in a row."""
        self._previous = None

    def finish(self) -> list[Decision]:
        """The stream has ended. Decide on what was seen, unless that has been done."""
        return self.end_approach() + self._end_visit()

    def abandon(self) -> list[Decision]:
        """The stream broke off, and may go on with anyone."""
        return self.end_approach("the stream broke off") + self._end_visit()

    def end_approach(self, unconfirmed: str = "they left before a second frame confirmed the match") -> list[Decision]:
        """Its outcome so far, but `unsure` for this reason in place of a match: someone else may be there by now."""
        approach, self._approach = self._approach, None
        if approach is None or approach.last is None or approach.decided is not None:
            return []
        if approach.challenge is not None:
            return self._end_challenge(approach, approach.challenge, "the movement challenge was not finished")
        decisions = self._decide(approach, approach.last)
        if not decisions or approach.last.result.person is None:
            return decisions
        reason = "they left during a pause after failed attempts" if self.held else unconfirmed
        approach.decided = unsure = replace(approach.last.result, outcome=Outcome.UNSURE, reason=reason, person=None)
        return [replace(decisions[0], result=unsure, hint=approach.last.hint or LOOK)]

    def _follow(self, observation: FrameObservation) -> list[TrackEvent]:
        lost = observation.time_s - self._face_s >= self.patience.gap_s
        if (approach := self._approach) is not None and approach.challenge is not None:
            return [*(self.end_approach() if lost else self._challenge(approach, approach.challenge, observation))]
        if observation.pose is None or (not lost and self._is_the_follower(observation.pose)):
            return [*self.end_approach()] if lost else []
        if observation.follow_only:
            if not self._has_jumped(observation.time_s, observation.pose):
                self._face_s, self._face = observation.time_s, observation.face  # or else the next frame is matched
            return []

        depth_mm = float(observation.pose[2, 3])
        events: list[TrackEvent] = []
        usable, follows = True, None
        if approach is not None and self._is_someone_else(approach, observation, observation.pose):
            if not approach.doubted and observation.time_s - self._face_s <= GLITCH_S:
                approach.doubted = True  # the frame is left out, and the next one settles it
                return []
            events += self.end_approach()
            follows = None if approach.decided is None else approach.decided.person
            usable = observation.restarted or approach.evidence is None  # or else it includes the other person's
            approach = None
        if approach is None:
            approach = _Approach(observation.time_s, observation.time_s, depth_mm, self.expected, follows=follows)
        self._approach, self._face_s, self._face = approach, observation.time_s, observation.face
        if usable and observation.claim == approach.claim:
            events += self._add(approach, observation, depth_mm)
        return events

    def _challenge(self, approach: _Approach, challenge: Challenge, observation: FrameObservation) -> list[Decision]:
        pose = observation.pose
        if pose is None or self._is_the_follower(pose) or self._has_jumped(observation.time_s, pose):
            observation = replace(observation, face=None)
        else:
            self._face_s, self._face = observation.time_s, observation.face
            approach.count(observation)
        challenge.observe(observation)
        if not challenge.passed and challenge.failure is None:
            return []
        return self._end_challenge(approach, challenge, challenge.failure)

    def _end_challenge(self, approach: _Approach, challenge: Challenge, failure: str | None) -> list[Decision]:
        assert approach.last is not None
        last = replace(approach.last, time_s=self._face_s, hint=challenge.trouble or "smile when you are asked to")
        if failure is not None:
            last = replace(last, result=replace(last.result, outcome=Outcome.UNSURE, reason=failure, person=None))
        approach.last, approach.challenge, approach.evidence, approach.evidence_frames = last, None, None, 0
        failed = None if failure is None else challenge.person
        return [replace(decision, failed_challenge=failed) for decision in self._decide(approach, last)]

    def _tailgating(self) -> list[Tailgating]:
        approach = self._approach
        if approach is None or approach.tailgating_told or approach.decided is None:
            return []
        approach.tailgating_told = approach.followed and approach.decided.person is not None
        return [Tailgating()] if approach.tailgating_told else []

    @property
    def _place_mm(self) -> Array:
        assert self._face is not None
        return self._face.pose[:3, 3]

    def _watch_zone(self, observation: FrameObservation) -> list[Decision]:
        if observation.present or observation.pose is not None:
            self._visit = visit = self._visit or _Visit(observation.time_s, observation.time_s)
            visit.seen_s, visit.had_face = observation.time_s, visit.had_face or observation.pose is not None
        elif self._visit is not None and observation.time_s - self._visit.seen_s >= self.patience.gap_s:
            return self._end_visit()
        return []

    def _end_visit(self) -> list[Decision]:
        visit, self._visit = self._visit, None
        if visit is None or visit.had_face or visit.seen_s - visit.began_s < SHORTEST_VISIT_S:
            return []
        claim, self.expected = self.expected, None
        result = Result(Outcome.NO_FACE, "someone came, but showed no usable face", timings_ms={"total": 0.0})
        return [Decision(result, visit.began_s, visit.seen_s, 0, LOOK, claim)]

    def _is_the_follower(self, pose: Array) -> bool:
        """The face in front was missed in this frame. It has the usual time to show again."""
        if self._approach is None or self._approach.second_face_mm is None:
            return False
        place_mm, own_mm = pose[:3, 3], self._place_mm
        return bool(np.linalg.norm(place_mm - self._approach.second_face_mm) < np.linalg.norm(place_mm - own_mm))

    def _was_blind(self, time_s: float) -> bool:
        return not 0 <= time_s - self._frame_s <= BLIND_S

    def _has_jumped(self, time_s: float, pose: Array) -> bool:
        return out_of_reach(pose[:3, 3], self._place_mm, time_s - self._face_s)

    def _is_someone_else(self, approach: _Approach, observation: FrameObservation, pose: Array) -> bool:
        return approach.last is not None and (
            observation.restarted
            or observation.differs_from_decided
            or self._has_jumped(observation.time_s, pose)
            or _contradicts(approach, approach.last, observation)
        )

    def _add(self, approach: _Approach, observation: FrameObservation, depth_mm: float) -> list[TrackEvent]:
        earlier, approach.last = approach.last, observation
        approach.count(observation)
        if not approach.evidence_frames:
            approach.evidence_since_s = observation.time_s
        approach.evidence, approach.evidence_frames = observation.evidence, approach.evidence_frames + 1
        if approach.decided is not None:
            return self._stay(approach, approach.decided, observation.time_s)
        if depth_mm < approach.still_at_mm - STEP_MM:
            approach.waiting_since_s, approach.still_at_mm = observation.time_s, depth_mm
        result = observation.result
        if result.outcome is Outcome.MATCH:
            # Each frame is one more chance for a stranger, so a match must hold for two in a row.
            due = earlier is not None and earlier is self._previous and earlier.result.person == result.person
        else:
            unknown = result.outcome is Outcome.UNKNOWN
            patience_s = self.patience.unknown_after_s if unknown else self.patience.unsure_after_s
            due = observation.time_s - approach.waiting_since_s >= patience_s
        if not due or self.held:
            return []
        if self.challenging and result.person is not None and result.person != approach.follows:
            approach.challenge = Challenge(result.person, observation.time_s, self.random or SystemRandom())
            return []
        return [*self._decide(approach, observation)]

    def _stay(self, approach: _Approach, decided: Result, time_s: float) -> list[TrackEvent]:
        if approach.evidence_frames >= RENEW_FRAMES and time_s - approach.evidence_since_s >= RENEW_S:
            approach.evidence, approach.evidence_frames = None, 0
        if decided.person is not None or time_s - approach.waiting_since_s < self.patience.unsure_after_s:
            return []
        approach.waiting_since_s = time_s
        return [RefusedStay()]

    def _decide(self, approach: _Approach, last: FrameObservation) -> list[Decision]:
        approach.decided, approach.decided_evidence, self.expected = last.result, last.evidence, None
        approach.waiting_since_s = last.time_s
        if last.result.person is not None and last.result.person == approach.follows:
            return []  # the same person after all, who never left and has had their decision
        hint = None if last.result.outcome is Outcome.MATCH else last.hint
        if hint is None and last.result.outcome is Outcome.UNSURE:
            hint = "step closer and look at the camera"
        seen = approach.began_s, last.time_s, approach.frames
        return [Decision(last.result, *seen, hint, approach.claim, approach.followed)]


def _match_interval_s(approach: _Approach, last: FrameObservation) -> float:
    """A frame sooner than this after the last matched one is only followed."""
    if approach.decided is not None:
        return MATCH_DECIDED_EVERY_S if last.result.person == approach.decided.person else 0.0
    return MATCH_EVERY_S if approach.phase is Phase.WAITING else 0.0


def _contradicts(approach: _Approach, last: FrameObservation, observation: FrameObservation) -> bool:
    """Where the matcher fuses two people unawares, their evidence soon stops supporting what was said of the first.

    `unknown` is evidence against everyone enrolled. `unsure`, which a grimace can cause, contradicts nothing.
    """
    result, said = observation.result, approach.decided or last.result
    likeliest = said.candidates[0].person if said.candidates else None
    outranked = bool(result.candidates) and result.candidates[0].person != likeliest
    if approach.decided is None:
        return said.person is not None and outranked
    if result.person is not None:
        return outranked or said.outcome is Outcome.UNKNOWN
    if said.person is None or approach.evidence_frames + 1 < GATHERING_FRAMES:
        return False
    return result.outcome is Outcome.UNKNOWN and (observation.hint is None or outranked or not result.candidates)
