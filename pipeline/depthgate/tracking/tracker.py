"""Follows the face in one stream. It has no clock: every time is the stream's own."""

from dataclasses import dataclass, replace

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.results import Outcome, Result

SWAY_MM = 120.0
TOP_SPEED_MM_PER_S = 2000.0
"""A face that moves further between two frames than sway and this speed allow is another face."""
STEP_MM = 100.0
"""Someone who has come this much closer is still walking up, and better frames will follow."""
GLITCH_S = 0.15
"""One odd frame this soon after a good one is more likely a bad fit than another person."""
POSE_HINT_S = 0.25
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


@dataclass(frozen=True, eq=False)
class Sighting:
    """What came of one frame that was run with the tracker's `hints`."""

    time_s: float
    result: Result
    """For all the evidence so far."""
    pose: Array | None = None
    """None without a face."""
    evidence: Arrays | None = None
    restarted: bool = False


@dataclass(frozen=True)
class Decision:
    result: Result
    began_s: float
    seen_s: float
    """The time of the last frame that it rests on."""
    frames: int


@dataclass(eq=False)
class _Approach:
    began_s: float
    still_since_s: float
    still_at_mm: float
    last: Sighting | None = None
    """None until a frame has been judged on this approach's evidence alone."""
    frames: int = 0
    doubted: bool = False
    decided: Result | None = None
    follows: str | None = None
    """Who was recognised in the approach that this one broke off from."""


class Tracker:
    """Run one frame at a time: take its `hints`, then `observe` what came of it."""

    def __init__(self, patience: Patience | None = None) -> None:
        self.patience = patience or Patience()
        self._approach: _Approach | None = None
        self._frame_s = 0.0
        self._face_s = 0.0
        self._pose: Array = np.eye(4)

    def hints(self, time_s: float) -> tuple[Array | None, Arrays | None]:
        """`Work.start` and `Work.evidence` for the frame taken at this time."""
        approach = self._approach
        if approach is None or approach.last is None or self._was_blind(time_s):
            return None, None
        steady = not approach.doubted and self._face_s == self._frame_s and time_s - self._face_s <= POSE_HINT_S
        return self._pose if steady else None, approach.last.evidence

    def observe(self, sighting: Sighting) -> list[Decision]:
        decisions = self.abandon() if self._was_blind(sighting.time_s) else []
        self._frame_s = sighting.time_s
        if sighting.pose is None:
            if sighting.time_s - self._face_s >= self.patience.gap_s:
                decisions += self.finish()
            return decisions

        approach, depth_mm = self._approach, float(sighting.pose[2, 3])
        usable = True
        if approach is not None and self._is_someone_else(approach, sighting, sighting.pose):
            if not approach.doubted and sighting.time_s - self._face_s <= GLITCH_S:
                approach.doubted = True  # the frame is left out, and the next one settles it
                return decisions
            decisions += self.finish()
            follows = None if approach.decided is None else approach.decided.person
            approach = _Approach(sighting.time_s, sighting.time_s, depth_mm, follows=follows)
            usable = sighting.restarted  # otherwise its evidence includes the other person's
        self._approach = approach = approach or _Approach(sighting.time_s, sighting.time_s, depth_mm)
        self._face_s, self._pose = sighting.time_s, sighting.pose
        return decisions + (self._add(approach, sighting, depth_mm) if usable else [])

    def finish(self) -> list[Decision]:
        """End the approach, and decide it on what was seen unless that has been done."""
        approach, self._approach = self._approach, None
        if approach is None or approach.last is None or approach.decided is not None:
            return []
        return self._decide(approach, approach.last)

    def abandon(self) -> list[Decision]:
        """End the approach because the stream broke off. Whoever is there by now must not be let in on it."""
        decisions = self.finish()
        if decisions and decisions[0].result.outcome is Outcome.MATCH:
            unsure = replace(decisions[0].result, outcome=Outcome.UNSURE, reason="the stream broke off", person=None)
            return [replace(decisions[0], result=unsure)]
        return decisions

    def _was_blind(self, time_s: float) -> bool:
        return not 0 <= time_s - self._frame_s <= BLIND_S

    def _is_someone_else(self, approach: _Approach, sighting: Sighting, pose: Array) -> bool:
        if approach.last is None:
            return False
        reach_mm = SWAY_MM + TOP_SPEED_MM_PER_S * (sighting.time_s - self._face_s)
        jumped = bool(np.linalg.norm(pose[:3, 3] - self._pose[:3, 3]) > reach_mm)
        # Where the matcher fuses two people unawares, their evidence soon stops supporting the first one's name.
        named, result = (approach.decided or approach.last.result).person, sighting.result
        outranked = bool(result.candidates) and result.candidates[0].person != named
        disowned = approach.decided is not None and result.outcome is Outcome.UNKNOWN
        return sighting.restarted or jumped or (named is not None and (outranked or disowned))

    def _add(self, approach: _Approach, sighting: Sighting, depth_mm: float) -> list[Decision]:
        earlier, approach.last = approach.last, sighting
        approach.frames += 1
        approach.doubted = False
        if depth_mm < approach.still_at_mm - STEP_MM:
            approach.still_since_s, approach.still_at_mm = sighting.time_s, depth_mm
        if approach.decided is not None:
            return []
        result = sighting.result
        if result.outcome is Outcome.MATCH:
            # Each frame is one more chance for a stranger, so a match must hold for two in a row.
            due = earlier is not None and earlier.result.person == result.person
        else:
            unknown = result.outcome is Outcome.UNKNOWN
            patience_s = self.patience.unknown_after_s if unknown else self.patience.unsure_after_s
            due = sighting.time_s - approach.still_since_s >= patience_s
        return self._decide(approach, sighting) if due else []

    def _decide(self, approach: _Approach, last: Sighting) -> list[Decision]:
        approach.decided = last.result
        if last.result.person is not None and last.result.person == approach.follows:
            return []  # the same person after all, who never left and has had their decision
        return [Decision(last.result, approach.began_s, last.time_s, approach.frames)]
