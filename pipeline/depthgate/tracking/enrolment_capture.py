"""Guided enrolment: good views of one person, gathered from a stream."""

from depthgate.arrays import Array, Arrays
from depthgate.frame import Frame
from depthgate.recogniser import CROP_RADIUS_MM
from depthgate.tracking.hints import LOOK
from depthgate.tracking.observation import FrameObservation, out_of_reach

SCANS = 8
SPACING_S = 0.25
"""Frames closer together than this are near copies, and add little."""
GAP_S = 1.0


class EnrolmentCapture:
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

    def observe(self, observation: FrameObservation, frame: Frame) -> None:
        if self.crops and not 0 <= observation.time_s - self._seen_s <= GAP_S:
            self.crops, self.evidence = [], None  # they left, and whoever comes next starts afresh
            return
        if observation.pose is None:
            self.hint = LOOK
            return
        place_mm, elapsed_s = observation.pose[:3, 3], observation.time_s - self._seen_s
        jumped = self._place_mm is not None and out_of_reach(place_mm, self._place_mm, elapsed_s)
        if self.crops and (jumped or (observation.restarted and observation.hint is None)):
            self.refusal = "the captures show more than one person" if self._doubted else None
            self._doubted = True  # one odd frame is more likely a bad fit
            return
        self._place_mm, self._seen_s, self._doubted = place_mm, observation.time_s, False
        trouble = observation.hint if observation.second_face_mm is None else "one person at a time"
        self.hint = trouble or "turn your head a little, slowly"
        if trouble is None and (not self.crops or observation.time_s - self._kept_s >= SPACING_S):
            self.crops.append(frame.crop_around(place_mm, CROP_RADIUS_MM))
            self.evidence, self._kept_s = observation.evidence, observation.time_s
