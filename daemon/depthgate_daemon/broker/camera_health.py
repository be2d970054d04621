"""Tells from its frames alone that a camera is stuck or blind, whatever process or host sends them."""

import zlib

import numpy as np

from depthgate.arrays import Array

REMEMBERED_FRAMES = 256
FAULT_AFTER_FRAMES = 15
SAMPLE_BYTES = 1 << 17
LEAST_READINGS = 0.001
"""A frame with a reading in a smaller share of its pixels is blank."""


class CameraHealth:
    """A working camera never repeats a frame, as its noise differs, unless nothing is in range and it is blank."""

    def __init__(self) -> None:
        self._recent: dict[int, bool] = {}
        """Checksums, as an ordered set with the oldest first."""
        self._repeats = self._blanks = 0
        self.has_seen = False
        """It has given a frame that is not blank."""

    @property
    def blank(self) -> bool:
        return self._blanks >= FAULT_AFTER_FRAMES

    @property
    def stuck(self) -> bool:
        return self._repeats >= FAULT_AFTER_FRAMES

    @property
    def fault(self) -> str | None:
        if self.stuck:
            return "is frozen: it repeats earlier frames"
        return "has sent only blank frames" if self.blank and not self.has_seen else None

    def is_new(self, depth: Array) -> bool:
        """Note a frame. False if it is a copy of a recent one, and so shows nobody who is there now."""
        rows = np.ascontiguousarray(depth[:: max(1, depth.nbytes // SAMPLE_BYTES)])
        if np.count_nonzero(rows > 0) <= LEAST_READINGS * rows.size:
            self._blanks += 1
            return True
        checksum = zlib.crc32(rows.data)
        repeated = self._recent.pop(checksum, False)
        self._recent[checksum] = True
        if len(self._recent) > REMEMBERED_FRAMES:
            del self._recent[next(iter(self._recent))]
        self._repeats = self._repeats + 1 if repeated else 0
        self._blanks, self.has_seen = 0, True
        return not repeated

    def reopened(self) -> None:
        """The frames that it was stuck on are kept, in case the restart has not cured it."""
        self._recent = self._recent if self._repeats else {}
        self._repeats = 0
