"""Where in a frame a head might be, and what a camera aimed at that place would see."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from depthgate.arrays import Array
from depthgate.compiled import compiled
from depthgate.frame import Frame
from depthgate.geometry.rigid import compose
from depthgate.stages import Zone

SIZE, PIXEL_MM = 64, 5.0
MISSING_MM = 1000.0
MAX_WINDOWS = 48
COARSEST_PIXEL_MM = 4.5
"""Farther off than this, a face has too few pixels to be told from another."""

_HALF_HEAD_MM, _STANDS_OUT_MM, _LEAST_AREA_MM2 = 125.0, 25.0, 2500.0
_SAMPLES_ACROSS = 72


@dataclass(frozen=True, eq=False)
class Window:
    """A small image of the same scale wherever it is aimed, so that one net serves every camera and distance."""

    pose: Array
    """From the aimed camera's frame to the real one's."""
    distance_mm: float
    relief_mm: Array
    """Depth beyond `distance_mm`, or MISSING_MM."""

    def locate(self, points_mm: Array) -> Array:
        """Camera points as (x, y) in millimetres from the window's centre, and depth beyond its distance."""
        aimed = points_mm @ self.pose[:3, :3]
        depth = aimed[..., 2:]
        return np.concatenate([aimed[..., :2] * self.distance_mm / depth, depth - self.distance_mm], axis=-1)

    def place(self, located_mm: Array) -> Array:
        """The inverse of `locate`, for one point."""
        x, y, beyond = located_mm
        return self.pose[:3, :3] @ (x, y, self.distance_mm) * (1 + beyond / self.distance_mm)


def window_at(frame: Frame, centre_mm: Array) -> Window:
    distance = float(np.linalg.norm(centre_mm))
    x, y, z = centre_mm / distance
    level = np.hypot(x, z)
    turn = np.array([[z / level, -x * y / level, x], [0, level, y], [-x / level, -y * z / level, z]])
    relief = _sample(*frame.for_loops(), turn, distance)
    return Window(compose(turn, (0, 0, 0)), distance, relief)


def likely_windows(frame: Frame, zone: Zone) -> Iterator[Window]:
    """Windows on whatever is narrow enough for a head and stands out from both its sides, nearest first."""
    far = min(zone.far_mm + 100, COARSEST_PIXEL_MM * min(frame.camera.fx, frame.camera.fy))
    limits = np.array([max(zone.near_mm - 50, 50), far, zone.half_width_mm + 100])
    for centre in _centres(_outstanding(*frame.for_loops(), limits)):
        yield window_at(frame, centre)


@compiled
def _outstanding(depth: Array, unit_mm: float, camera: Array, limits: Array) -> Array:
    """Rows of (x, y, z, area) from a coarse scan of the frame. Walls, floors and chests give none."""
    (fx, fy, cx, cy), (near, far, half_width) = camera, limits
    rows, columns = depth.shape
    step = max(1, min(int(np.sqrt(rows * columns)) // _SAMPLES_ACROSS, int(fx * 30 / far)))
    found, count = np.empty(((rows // step + 1) * (columns // step + 1), 4)), 0
    for row in range(step // 2, rows, step):
        for column in range(step // 2, columns, step):
            z = depth[row, column] * unit_mm
            if not near <= z <= far or abs(column - cx) * z > half_width * fx:
                continue
            reach, clear = int(_HALF_HEAD_MM * fx / z), True
            for side in (column - reach, column + reach):
                if 0 <= side < columns and 0 < depth[row, side] * unit_mm < z + _STANDS_OUT_MM:
                    clear = False
            if clear:
                found[count] = (column - cx) / fx * z, (row - cy) / fy * z, z, (step * z) ** 2 / (fx * fy)
                count += 1
    return found[:count]


@compiled
def _centres(points: Array) -> Array:
    """Cover the points with windows, nearest first. Each is centred on what lies near and just behind its seed."""
    points = points[np.argsort(points[:, 2], kind="mergesort")]
    open_, centres, count = np.ones(len(points), np.bool_), np.empty((MAX_WINDOWS, 3)), 0
    for seed in range(len(points)):
        if not open_[seed]:
            continue
        x, y, z = points[seed, 0], points[seed, 1], points[seed, 2]
        end = np.searchsorted(points[:, 2], 1.25 * z + 50)
        area = new_area = sum_x = sum_y = sum_z = 0.0
        for i in range(seed, end):
            dx, dy = points[i, 0] * z / points[i, 2] - x, points[i, 1] * z / points[i, 2] - y
            if abs(dx) < 130 and abs(dy) < 130:
                weight = points[i, 3]
                area, new_area = area + weight, new_area + weight * open_[i]
                sum_x, sum_y, sum_z = sum_x + weight * dx, sum_y + weight * dy, sum_z + weight * points[i, 2]
        x, y = x + min(max(sum_x / area, -70), 70), y + min(max(sum_y / area, -70), 70)
        for i in range(seed, end):
            if abs(points[i, 0] * z / points[i, 2] - x) < 95 and abs(points[i, 1] * z / points[i, 2] - y) < 95:
                open_[i] = False
        if new_area >= _LEAST_AREA_MM2:
            centres[count] = x * sum_z / area / z, y * sum_z / area / z, sum_z / area
            count += 1
            if count == MAX_WINDOWS:
                break
    return centres[:count]


@compiled
def _sample(depth: Array, unit_mm: float, camera: Array, turn: Array, distance_mm: float) -> Array:
    """Each pixel is the mean of four readings, or of the nearer ones where they straddle an edge."""
    fx, fy, cx, cy = camera
    relief, tap = np.full((SIZE, SIZE), MISSING_MM, np.float32), PIXEL_MM / 4 * fx / distance_mm
    for i in range(SIZE):
        for j in range(SIZE):
            x, y = (j - (SIZE - 1) / 2) * PIXEL_MM, (i - (SIZE - 1) / 2) * PIXEL_MM
            forward = turn[2, 0] * x + turn[2, 1] * y + turn[2, 2] * distance_mm
            u = (turn[0, 0] * x + turn[0, 1] * y + turn[0, 2] * distance_mm) / forward * fx + cx + 0.5
            v = (turn[1, 0] * x + turn[1, 1] * y + turn[1, 2] * distance_mm) / forward * fy + cy + 0.5
            if not (forward > 0 and tap <= u < depth.shape[1] - tap and tap <= v < depth.shape[0] - tap):
                continue
            total, count = 0.0, 0
            for row in (int(v - tap), int(v + tap)):
                for column in (int(u - tap), int(u + tap)):
                    total, count = add_reading(total, count, depth[row, column] * unit_mm)
            if count:
                relief[i, j] = min(distance_mm * (total / count / forward - 1), MISSING_MM / 2)
    return relief


@compiled
def add_reading(total: float, count: int, z: float) -> tuple[float, int]:
    """Add to a running mean of depths that keeps to the nearest surface."""
    if not 0 < z < np.inf or (count and z * count > total + 15 * count):
        return total, count
    return (z, 1) if z * count < total - 15 * count else (total + z, count + 1)
