"""The first step of a detection cascade: a tiny net that rejects most clutter, at a fiftieth of the finder's cost."""

from collections.abc import Iterator

import numpy as np

from depthgate.arrays import Array
from depthgate.compiled import compiled
from depthgate.default.net import Net
from depthgate.default.registration.windows import MAX_WINDOWS
from depthgate.frame import Frame

SIZE, PIXEL_MM = 32, 10.0
REACH_MM = 200.0
"""Whatever lies further before or behind a thumbnail's centre is held at this. No reading counts as far behind."""
_LEAST_CHANCE = np.minimum(0.05 * np.arange(1, MAX_WINDOWS + 1), 0.3)
"""By a place's turn, nearest first. Whoever is at a door is among the nearest, so their threshold is lowest."""
_FIRST_FEW = 3


class Sieve:
    def __init__(self, onnx: Array) -> None:
        self._net = Net(onnx)

    def sift(self, frame: Frame, places_mm: Array) -> Iterator[tuple[Array, float]]:
        """Each place with its score: from 1 up, the finder should run there. Farther ones are scored lazily."""
        for turns in (slice(_FIRST_FEW), slice(_FIRST_FEW, len(places_mm))):
            if len(some := places_mm[turns]):
                promises = self._net.batch(thumbnails(frame, some))[0] / _LEAST_CHANCE[turns][: len(some)]
                yield from zip(some, promises.tolist(), strict=True)


def thumbnails(frame: Frame, places_mm: Array) -> Array:
    """Roughly what a camera aimed at each place would see, as depth beyond it in shares of REACH_MM."""
    return _glance(*frame.for_loops(), np.ascontiguousarray(places_mm, np.float64))


@compiled
def _glance(depth: Array, unit_mm: float, camera: Array, places_mm: Array) -> Array:
    fx, fy, cx, cy = camera
    reliefs = np.ones((len(places_mm), SIZE, SIZE), np.float32)
    columns, slants, readings = np.empty(SIZE, np.uint32), np.empty(SIZE, np.float32), np.empty(SIZE, np.float32)
    for number in range(len(places_mm)):
        relief, (x, y, z) = reliefs[number], places_mm[number]
        distance = np.sqrt(x * x + y * y + z * z)
        across, down = PIXEL_MM * np.hypot(x, z) / z**2, PIXEL_MM * np.hypot(y, z) / z**2
        scale, offset = unit_mm / distance / REACH_MM, np.float32(distance / REACH_MM)
        for j in range(SIZE):
            ray = x / z + (j - (SIZE - 1) / 2) * across
            column = ray * fx + cx + 0.5
            inside = 0 <= column < depth.shape[1]
            columns[j], slants[j] = (int(column), ray * x * scale) if inside else (0, np.nan)
        for i in range(SIZE):
            ray = y / z + (i - (SIZE - 1) / 2) * down
            row = ray * fy + cy + 0.5
            if not 0 <= row < depth.shape[0]:
                continue
            line, slant = depth[int(row)], np.float32((ray * y + z) * scale)
            for j in range(SIZE):
                readings[j] = line[columns[j]]
            for j in range(SIZE):
                beyond = readings[j] * (slants[j] + slant) - offset
                relief[i, j] = max(beyond, np.float32(-1)) if (readings[j] > 0) & (beyond < 1) else np.float32(1)
    return reliefs
