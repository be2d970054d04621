"""Follows the face in one stream. It has no clock: every time is the stream's own."""

from dataclasses import dataclass, replace

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.results import Outcome, Result
from depthgate.stages import Face
from depthgate.tracking.hints import LOOK
from depthgate.tracking.observation import FrameObservation, out_of_reach

STEP_MM = 100.0
"""Someone who has come this much closer is still walking up, and better frames will follow."""
GLITCH_S = 0.15
"""One odd frame this soon after a good one is more likely a bad fit than another person."""
POSE_HINT_S = 0.25
RENEW_FRAMES, RENEW_S, TELLING_FRAMES = 5, 0.4, 4
"""After a decision the evidence begins anew this often. A long stay would otherwise drown out the next person."""
GLANCE_S = 0.25
"""How often to look for a second face, once an approach has TELLING_FRAMES or a decision."""
MATCH_EVERY_S, MATCH_DECIDED_EVERY_S = 0.06, 0.09
"""Frames closer together are near copies. Once an approach has TELLING_FRAMES, those between are only followed."""
SHORTEST_VISIT_S = 0.4
"""Whatever is in the zone for less than this, and shows no face, was passing by."""
BLIND_S = 4.0
"""With no frame at all for this long, nothing is known about who is there."""


@dataclass(frozen=True)
class Patience:
    gap_s: float = 0.6
    """An approach ends when its face has been out of view this long."""
    unknown_after_s: float = 2.0
    """How long a good view of nobody enrolled goes on, once they stand still, before that is the decision."""
    unsure_after_s: float = 5.0
    """The same for any other view."""


@dataclass(frozen=True)
class Decision:
    result: Result
    began_s: float
    seen_s: float
    """The time of the last frame that it rests on."""
    frames: int
    hint: str | None = None
    claim: str | None = None
    follower: bool = False


@dataclass(eq=False)
class _Approach:
    began_s: float
    still_since_s: float
    still_at_mm: float
    claim: str | None
    last: FrameObservation | None = None
    """None until a frame has been judged on this approach's evidence alone."""
    frames: int = 0
    doubted: bool = False
    decided: Result | None = None
    follows: str | None = None
    """Who was recognised in the approach that this one broke off from."""
    company_mm: Array | None = None
    company_frames: int = 0
    follower_told: bool = False
    evidence: Arrays | None = None
    deciding_evidence: Arrays | None = None
    evidence_frames: int = 0
    evidence_since_s: float = 0.0

    @property
    def followed(self) -> bool:
        return self.company_frames >= 2  # one frame may be a mistake


@dataclass(eq=False)
class _Visit:
    """An unbroken stretch with someone in the zone."""

    began_s: float
    seen_s: float
    had_face: bool = False


class Tracker:
    """Run one frame at a time: take its `hints`, then `observe` what came of it."""

    def __init__(self, patience: Patience | None = None) -> None:
        self.patience = patience or Patience()
        self._approach: _Approach | None = None
        self._frame_s = 0.0
        self._face_s = 0.0
        self._face: Face | None = None
        self._visit: _Visit | None = None
        self._looked_s = 0.0
        self.expected: str | None = None
        """Whom the next decision verifies."""

    @property
    def claim(self) -> str | None:
        """`Work.claim` for the next frame."""
        return self.expected if self._approach is None else self._approach.claim

    @property
    def following(self) -> bool:
        return self._approach is not None

    @property
    def deciding_evidence(self) -> Arrays | None:
        """That of the decision for whoever is there. Later evidence that will not fuse with it is `estranged`."""
        approach = self._approach
        return (
            None if approach is None or approach.evidence is approach.deciding_evidence else approach.deciding_evidence
        )

    def expect(self, person: str | None) -> None:
        """Verify whoever is there, or comes next, on frames from now on."""
        self.expected, self._approach = person, None

    def hints(self, time_s: float) -> tuple[Face | None, Arrays | None]:
        """`Work.start` and `Work.evidence` for the frame taken at this time."""
        approach = self._approach
        if approach is None or approach.last is None or self._was_blind(time_s):
            return None, None
        steady = not approach.doubted and self._face_s == self._frame_s and time_s - self._face_s <= POSE_HINT_S
        return self._face if steady else None, approach.evidence

    def only_follows(self, time_s: float) -> bool:
        """`Work.follow_only` for the frame taken at this time. Such a frame can neither give nor confirm a match."""
        approach = self._approach
        if approach is None or approach.last is None or self.hints(time_s)[0] is None:
            return False
        if approach.decided is not None:
            agrees = approach.last.result.person == approach.decided.person
            return agrees and time_s - approach.last.time_s < MATCH_DECIDED_EVERY_S
        undecided = approach.frames >= TELLING_FRAMES and approach.last.result.person is None
        return undecided and time_s - approach.last.time_s < MATCH_EVERY_S

    def looks_behind(self, time_s: float) -> bool:
        """Whether to search this frame for a second face, which takes longer."""
        approach = self._approach
        settled = approach is not None and (approach.decided is not None or approach.frames >= TELLING_FRAMES)
        unconfirmed = approach is not None and approach.company_mm is not None and not approach.followed
        if (
            settled
            and not unconfirmed
            and self.hints(time_s)[0] is not None
            and 0 <= time_s - self._looked_s < GLANCE_S
        ):
            return False
        self._looked_s = time_s
        return True

    def follower_is_news(self) -> bool:
        """True once for each person who is recognised and has someone close behind, then or later."""
        approach = self._approach
        if approach is None or approach.follower_told or approach.decided is None:
            return False
        approach.follower_told = approach.followed and approach.decided.person is not None
        return approach.follower_told

    def observe(self, observation: FrameObservation) -> list[Decision]:
        decisions = self.abandon() if self._was_blind(observation.time_s) else []
        self._frame_s = observation.time_s
        decisions += self._watch_zone(observation)
        lost = observation.time_s - self._face_s >= self.patience.gap_s
        if observation.pose is None or (not lost and self._is_the_follower(observation.pose)):
            return decisions + (self._end_approach() if lost else [])

        if observation.follow_only:
            if not out_of_reach(observation.pose[:3, 3], self._place_mm, observation.time_s - self._face_s):
                self._face_s, self._face = observation.time_s, observation.face  # or else the next frame is matched
            return decisions

        approach, depth_mm = self._approach, float(observation.pose[2, 3])
        usable, follows = True, None
        if approach is not None and self._is_someone_else(approach, observation, observation.pose):
            if not approach.doubted and observation.time_s - self._face_s <= GLITCH_S:
                approach.doubted = True  # the frame is left out, and the next one settles it
                return decisions
            decisions += self._end_approach()
            follows = None if approach.decided is None else approach.decided.person
            usable = observation.restarted or approach.evidence is None  # or else it includes the other person's
            approach = None
        if approach is None:
            approach = _Approach(observation.time_s, observation.time_s, depth_mm, self.expected, follows=follows)
        self._approach, self._face_s, self._face = approach, observation.time_s, observation.face
        usable &= observation.claim == approach.claim
        return decisions + (self._add(approach, observation, depth_mm) if usable else [])

    def finish(self) -> list[Decision]:
        """The stream has ended. Decide on what was seen, unless that has been done."""
        return self._end_approach() + self._end_visit()

    def abandon(self) -> list[Decision]:
        """End the approach because the stream broke off. Whoever is there by now must not be let in on it."""
        decisions = self.finish()
        if decisions and decisions[0].result.outcome is Outcome.MATCH:
            unsure = replace(decisions[0].result, outcome=Outcome.UNSURE, reason="the stream broke off", person=None)
            return [replace(decisions[0], result=unsure)]
        return decisions

    @property
    def _place_mm(self) -> Array:
        assert self._face is not None
        return self._face.pose[:3, 3]

    def _end_approach(self) -> list[Decision]:
        approach, self._approach = self._approach, None
        if approach is None or approach.last is None or approach.decided is not None:
            return []
        return self._decide(approach, approach.last)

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
        if self._approach is None or self._approach.company_mm is None:
            return False
        place_mm, own_mm = pose[:3, 3], self._place_mm
        return bool(np.linalg.norm(place_mm - self._approach.company_mm) < np.linalg.norm(place_mm - own_mm))

    def _was_blind(self, time_s: float) -> bool:
        return not 0 <= time_s - self._frame_s <= BLIND_S

    def _is_someone_else(self, approach: _Approach, observation: FrameObservation, pose: Array) -> bool:
        if approach.last is None:
            return False
        jumped = out_of_reach(pose[:3, 3], self._place_mm, observation.time_s - self._face_s)
        return (
            observation.restarted
            or observation.estranged
            or jumped
            or _contradicts(approach, approach.last, observation)
        )

    def _add(self, approach: _Approach, observation: FrameObservation, depth_mm: float) -> list[Decision]:
        earlier, approach.last = approach.last, observation
        approach.frames += 1
        approach.doubted = False
        if observation.company_mm is not None or observation.time_s == self._looked_s:
            approach.company_mm = observation.company_mm
        approach.company_frames += observation.company_mm is not None
        if depth_mm < approach.still_at_mm - STEP_MM:
            approach.still_since_s, approach.still_at_mm = observation.time_s, depth_mm
        if not approach.evidence_frames:
            approach.evidence_since_s = observation.time_s
        approach.evidence, approach.evidence_frames = observation.evidence, approach.evidence_frames + 1
        if approach.decided is not None:
            if approach.evidence_frames >= RENEW_FRAMES and observation.time_s - approach.evidence_since_s >= RENEW_S:
                approach.evidence, approach.evidence_frames = None, 0
            return []
        result = observation.result
        if result.outcome is Outcome.MATCH:
            # Each frame is one more chance for a stranger, so a match must hold for two in a row.
            due = earlier is not None and earlier.result.person == result.person
        else:
            unknown = result.outcome is Outcome.UNKNOWN
            patience_s = self.patience.unknown_after_s if unknown else self.patience.unsure_after_s
            due = observation.time_s - approach.still_since_s >= patience_s
        return self._decide(approach, observation) if due else []

    def _decide(self, approach: _Approach, last: FrameObservation) -> list[Decision]:
        approach.decided, approach.deciding_evidence, self.expected = last.result, last.evidence, None
        if last.result.person is not None and last.result.person == approach.follows:
            return []  # the same person after all, who never left and has had their decision
        hint = None if last.result.outcome is Outcome.MATCH else last.hint
        if hint is None and last.result.outcome is Outcome.UNSURE:
            hint = "step closer and look at the camera"
        seen = approach.began_s, last.time_s, approach.frames
        return [Decision(last.result, *seen, hint, approach.claim, approach.followed)]


def _contradicts(approach: _Approach, last: FrameObservation, observation: FrameObservation) -> bool:
    """Where the matcher fuses two people unawares, their evidence soon stops supporting what was said of the first."""
    result, said = observation.result, approach.decided or last.result
    likeliest = said.candidates[0].person if said.candidates else None
    outranked = bool(result.candidates) and result.candidates[0].person != likeliest
    if approach.decided is None:
        return said.person is not None and outranked
    if result.person is not None:
        return outranked or _rules_out(said)
    if said.person is None or approach.evidence_frames + 1 < TELLING_FRAMES:
        return False
    return _rules_out(result) and (observation.hint is None or outranked or not result.candidates)


def _rules_out(result: Result) -> bool:
    """More than a failure to match, which a grimace can cause: a stranger is likelier than anyone enrolled."""
    return result.outcome is Outcome.UNKNOWN and all(candidate.score < 0 for candidate in result.candidates)
