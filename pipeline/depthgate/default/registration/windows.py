"""Where in a frame a head might be, and what a camera aimed at that place would see."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from depthgate.arrays import Array
from depthgate.compiled import compiled
from depthgate.frame import Frame
from depthgate.geometry.resolution import face_range_mm
from depthgate.geometry.rigid import compose
from depthgate.stages import Zone

SIZE, PIXEL_MM = 64, 5.0
MISSING_MM = 1000.0
MAX_WINDOWS = 48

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


def likely_places(frame: Frame, zone: Zone) -> Array:
    """The middle of whatever is narrow enough for a head and stands out from both its sides, nearest first."""
    far = min(zone.far_mm + 100, face_range_mm(frame))
    limits = np.array([max(zone.near_mm - 50, 50), far, zone.half_width_mm + 100])
    points = _outstanding(*frame.for_loops(), limits)
    across, down, depths, areas = points.take(points[2].argsort(kind="stable"), axis=1)
    return _centres(across, down, depths, areas, depths.searchsorted(1.25 * depths + 50))


def likely_windows(frame: Frame, zone: Zone) -> Iterator[Window]:
    return (window_at(frame, place) for place in likely_places(frame, zone))


@compiled
def _outstanding(depth: Array, unit_mm: float, camera: Array, limits: Array) -> Array:
    """Columns of (x / z, y / z, z, area) from a coarse scan of the frame. Walls, floors and chests give none."""
    (fx, fy, cx, cy), (near, far, half_width) = camera, limits
    rows, columns = depth.shape
    step = max(1, min(int(np.sqrt(rows * columns)) // _SAMPLES_ACROSS, int(fx * 30 / far)))
    found, count = np.empty((4, (rows // step + 1) * (columns // step + 1)), np.float32), 0
    for row in range(step // 2, rows, step):
        line = depth[row]
        for column in range(step // 2, columns, step):
            z = line[column] * unit_mm
            if not near <= z <= far or abs(column - cx) * z > half_width * fx:
                continue
            reach = int(_HALF_HEAD_MM * fx / z)
            if column >= reach and 0 < line[column - reach] * unit_mm < z + _STANDS_OUT_MM:
                continue
            if column + reach < columns and 0 < line[column + reach] * unit_mm < z + _STANDS_OUT_MM:
                continue
            found[0, count], found[1, count], found[2, count] = (column - cx) / fx, (row - cy) / fy, z
            found[3, count] = (step * z) ** 2 / (fx * fy)
            count += 1
    return found[:, :count].copy()


@compiled
def _centres(across: Array, down: Array, depths: Array, areas: Array, ends: Array) -> Array:
    """Cover the points with windows, nearest first. Each is centred on what lies near its seed, up to its end.

    The inner loops are in single precision and have no branches, so that they run eight points at a time.
    """
    open_areas, centres, count, zero = areas.copy(), np.empty((MAX_WINDOWS, 3)), 0, np.float32(0)
    for seed in range(len(depths)):
        if not open_areas[seed]:
            continue
        z = depths[seed]
        near = slice(seed, ends[seed])
        xs, ys, zs, weights, open_weights = across[near], down[near], depths[near], areas[near], open_areas[near]
        x, y = xs[0] * z, ys[0] * z
        area = new_area = sum_x = sum_y = sum_z = zero
        for i in range(len(zs)):
            dx, dy = xs[i] * z - x, ys[i] * z - y
            inside = np.float32((abs(dx) < np.float32(130)) & (abs(dy) < np.float32(130)))
            weight = weights[i] * inside
            area, new_area = area + weight, new_area + open_weights[i] * inside
            sum_x, sum_y, sum_z = sum_x + weight * dx, sum_y + weight * dy, sum_z + weight * zs[i]
        x, y = np.float32(x + min(max(sum_x / area, -70), 70)), np.float32(y + min(max(sum_y / area, -70), 70))
        for i in range(len(zs)):
            open_weights[i] *= np.float32(
                (abs(xs[i] * z - x) >= np.float32(95)) | (abs(ys[i] * z - y) >= np.float32(95))
            )
        if new_area >= _LEAST_AREA_MM2:
            centres[count, 2] = depth = sum_z / area
            centres[count, 0], centres[count, 1] = x * depth / z, y * depth / z
            count += 1
            if count == MAX_WINDOWS:
                break
    return centres[:count]


@compiled
def _sample(depth: Array, unit_mm: float, camera: Array, turn: Array, distance_mm: float) -> Array:
    """Each pixel is the mean of four readings, or of the nearer ones where they straddle an edge."""
    fx, fy, cx, cy = camera
    relief, tap = np.empty((SIZE, SIZE), np.float32), PIXEL_MM / 4 * fx / distance_mm
    forward, us, vs, taps = np.empty(SIZE), np.empty(SIZE), np.empty(SIZE), np.empty((4, SIZE), np.float32)
    (ux, uy, uz), (vx, vy, vz), (wx, wy, wz) = turn[0], turn[1], turn[2]
    for i in range(SIZE):
        for j in range(SIZE):
            x, y = (j - (SIZE - 1) / 2) * PIXEL_MM, (i - (SIZE - 1) / 2) * PIXEL_MM
            forward[j] = wx * x + wy * y + wz * distance_mm
            us[j] = (ux * x + uy * y + uz * distance_mm) / forward[j] * fx + cx + 0.5
            vs[j] = (vx * x + vy * y + vz * distance_mm) / forward[j] * fy + cy + 0.5
        taps[:] = 0
        for j in range(SIZE):
            u, v = us[j], vs[j]
            if forward[j] > 0 and tap <= u < depth.shape[1] - tap and tap <= v < depth.shape[0] - tap:
                left, right, top, bottom = (
                    np.uint32(u - tap),
                    np.uint32(u + tap),
                    np.uint32(v - tap),
                    np.uint32(v + tap),
                )
                taps[0, j], taps[1, j] = depth[top, left], depth[top, right]
                taps[2, j], taps[3, j] = depth[bottom, left], depth[bottom, right]
        for j in range(SIZE):
            total = count = np.float32(0)
            for k in range(4):
                total, count = add_reading(total, count, taps[k, j] * np.float32(unit_mm))
            beyond = min(distance_mm * (total / count / forward[j] - 1), MISSING_MM / 2)
            relief[i, j] = beyond if count else MISSING_MM
    return relief


@compiled
def add_reading(total: np.float32, count: np.float32, z: np.float32) -> tuple[np.float32, np.float32]:
    """Add to a running mean of depths that keeps to the nearest surface."""
    excess, allowed = z * count - total, np.float32(15) * count
    counts = (z > 0) & (z < np.inf) & (excess <= allowed)
    keep = np.float32(not (counts & (excess < -allowed)))
    return total * keep + (z if counts else np.float32(0)), count * keep + np.float32(counts)
