"""Guided enrolment: good views of one person, gathered from a stream."""

from depthgate.arrays import Array, Arrays
from depthgate.frame import Frame
from depthgate.recogniser import CROP_RADIUS_MM
from depthgate.tracking.hints import LOOK
from depthgate.tracking.sighting import Sighting, out_of_reach

SCANS = 8
SPACING_S = 0.25
"""Frames closer together than this are near copies, and add little."""
GAP_S = 1.0


class Sitting:
    """Run each frame with its `evidence`, then `observe` what came of it, until it is `complete` or has a `refusal`."""

    def __init__(self) -> None:
        self.crops: list[Frame] = []
        self.evidence: Arrays | None = None
        """That of the crops."""
        self.hint = LOOK
        self.refusal: str | None = None
        self._kept_s = self._seen_s = 0.0
        self._place_mm: Array | None = None
        self._doubted = False

    @property
    def complete(self) -> bool:
        return len(self.crops) >= SCANS

    def observe(self, sighting: Sighting, frame: Frame) -> None:
        if self.crops and not 0 <= sighting.time_s - self._seen_s <= GAP_S:
            self.crops, self.evidence = [], None  # they left, and whoever comes next starts afresh
            return
        if sighting.pose is None:
            self.hint = LOOK
            return
        place_mm, elapsed_s = sighting.pose[:3, 3], sighting.time_s - self._seen_s
        jumped = self._place_mm is not None and out_of_reach(place_mm, self._place_mm, elapsed_s)
        if self.crops and (jumped or (sighting.restarted and sighting.hint is None)):
            self.refusal = "the captures show more than one person" if self._doubted else None
            self._doubted = True  # one odd frame is more likely a bad fit
            return
        self._place_mm, self._seen_s, self._doubted = place_mm, sighting.time_s, False
        trouble = sighting.hint if sighting.company_mm is None else "one person at a time"
        self.hint = trouble or "turn your head a little, slowly"
        if trouble is None and (not self.crops or sighting.time_s - self._kept_s >= SPACING_S):
            self.crops.append(frame.crop_around(place_mm, CROP_RADIUS_MM))
            self.evidence, self._kept_s = sighting.evidence, sighting.time_s
