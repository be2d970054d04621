"""What every source of frames yields."""

from dataclasses import dataclass, replace

from depthgate.frame import Frame


@dataclass(frozen=True, eq=False)
class Capture:
    """A frame, or the reason why there is none."""

    source: str
    """The file's path, or the sensor's name."""
    frame: Frame | None
    error: str | None = None
    timestamp_s: float | None = None
    """On the stream's own clock, whose zero is arbitrary. Unrelated scans have none."""
    number: int | None = None
    """The frame's number in its stream, as the camera counted it where that is known."""
    nearest_mm: float | None = None
    """The camera sees nothing nearer than this in its present mode, where that is known."""
    file_unit_mm: float | None = None
    """The unit that a mesh, range scan or cloud was found to be in."""

    def rotated(self, clockwise_deg: int) -> "Capture":
        return replace(self, frame=self.frame.rotated(clockwise_deg)) if self.frame and clockwise_deg else self
