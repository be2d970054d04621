"""A frame with its labels: what simulation yields, and what training and evaluation take."""

from dataclasses import dataclass, field

from depthgate.arrays import Array
from depthgate.frame import Frame

LANDMARKS = (
    "brow_left", "brow_right",
    "eye_outer_left", "eye_inner_left", "eye_inner_right", "eye_outer_right",
    "nose_bridge", "nose_tip", "nose_wing_left", "nose_wing_right", "nose_base",
    "mouth_left", "lip_upper", "mouth_right", "lip_lower", "chin",
)  # fmt: skip
"""Left and right are as the camera sees them: left has the smaller x."""


@dataclass(frozen=True, eq=False)
class Truth:
    """What is known about a scan. A simulated one has everything, a real one perhaps landmarks or a mask."""

    pose: Array | None = None
    """4 x 4, face frame to camera frame. A frontal, upright face has no rotation."""
    landmarks_mm: dict[str, Array] = field(default_factory=dict)
    """By name from LANDMARKS, in the camera frame, hidden or not."""
    occluder: Array | None = None
    """The frame's pixels that show something other than the person's bare head: hand, cloth, hair and so on."""
    skin: Array | None = None
    """The frame's pixels that show the bare face."""
    occluded: float | None = None
    """The share of the face that is covered, 0 to 1."""


@dataclass(frozen=True, eq=False)
class Scan:
    frame: Frame
    person: str
    role: str = "probe"
    """`train`, `gallery` or `probe`."""
    condition: str = ""
    truth: Truth = field(default_factory=Truth)
