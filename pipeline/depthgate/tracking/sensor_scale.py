"""A sensor's error of scale against the gallery, estimated from the enrolled people who come to it.

No two cameras agree exactly, and size is a strong cue to identity: a few percent locks everyone out. Size is therefore
not freed for each probe. It is freed only to take a reading, and a reading needs a face that is far surer to be an
enrolled person's than a match does, so strangers give none. No one person counts for more than a few readings.
"""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from depthgate.frame import Frame
from depthgate.results import ScaleReading

READINGS, READINGS_EACH, FEWEST_READINGS = 24, 4, 3
LIKELY_ERROR = 0.03
"""The deviation of the prior on either error."""
LEAST_ERROR, MOST_ERROR = 0.008, 0.08
"""A smaller error does no harm, and may be the readings' own. No larger one is corrected."""
RESTORED_ERROR = 0.003
SIGNIFICANCE = 3.0
"""In standard errors."""


@dataclass(frozen=True)
class ScaleError:
    """By how much the sensor's stated focal length, and the depths that it reports, are too large: 0.03 for 3%."""

    focal_length: float = 0.0
    depth: float = 0.0
    readings: int = 0


class SensorScale:
    def __init__(self, estimate: ScaleError | None = None) -> None:
        self.estimate = estimate or ScaleError()
        self._readings: deque[ScaleReading] = deque(maxlen=READINGS)
        if estimate is not None:  # one from an earlier run counts as a good reading, until newer ones push it out
            errors, precision = (estimate.focal_length, estimate.depth), RESTORED_ERROR**-2
            self._readings.append(ScaleReading("", errors, (precision, 0, 0, precision)))

    def corrected(self, frame: Frame) -> Frame:
        if not (self.estimate.focal_length or self.estimate.depth):
            return frame
        focal, camera = 1 + self.estimate.focal_length, frame.camera
        camera = replace(camera, fx=camera.fx / focal, fy=camera.fy / focal)
        return replace(frame, camera=camera, unit_mm=frame.unit_mm / (1 + self.estimate.depth))

    def add(self, reading: ScaleReading) -> None:
        """From a frame as `corrected` now gives it."""
        own = [each for each in self._readings if each.person == reading.person]
        if len(own) >= READINGS_EACH:
            self._readings.remove(own[0])
        focal_length, depth = np.add(reading.errors, (self.estimate.focal_length, self.estimate.depth)).tolist()
        self._readings.append(replace(reading, errors=(focal_length, depth)))
        if len(self._readings) < FEWEST_READINGS:
            return
        precisions = np.reshape([each.precision for each in self._readings], (-1, 2, 2))
        precision = precisions.sum(axis=0) + np.eye(2) / LIKELY_ERROR**2
        errors = np.linalg.solve(precision, np.einsum("nij,nj->i", precisions, [e.errors for e in self._readings]))
        shown = errors @ precision @ errors > SIGNIFICANCE**2 and np.abs(errors).max() > LEAST_ERROR
        focal_length, depth = (errors.clip(-MOST_ERROR, MOST_ERROR) * shown).round(4).tolist()
        self.estimate = ScaleError(focal_length, depth, len(self._readings))
