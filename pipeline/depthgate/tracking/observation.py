"""What came of one frame of a stream."""

from dataclasses import dataclass

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.results import Result
from depthgate.stages import Face

SWAY_MM = 120.0
TOP_SPEED_MM_PER_S = 2000.0


@dataclass(frozen=True, eq=False)
class FrameObservation:
    time_s: float
    result: Result
    """For all the evidence so far."""
    face: Face | None = None
    evidence: Arrays | None = None
    restarted: bool = False
    claim: str | None = None
    """Whom it was verified against."""
    second_face_mm: Array | None = None
    present: bool = False
    """Someone is in the zone, whether or not their face shows."""
    hint: str | None = None
    differs_from_decided: bool = False
    """The evidence cannot be of the person of `Work.decided_evidence`."""
    follow_only: bool = False
    """The face was not matched, so this says only where it is."""
    sought_second_face: bool = False

    @property
    def pose(self) -> Array | None:
        return None if self.face is None else self.face.pose


def out_of_reach(place_mm: Array, earlier_mm: Array, elapsed_s: float) -> bool:
    """A face that has moved further than a head can is another face."""
    return bool(np.linalg.norm(place_mm - earlier_mm) > SWAY_MM + TOP_SPEED_MM_PER_S * elapsed_s)
