"""Meshes, grids and clouds seen through a virtual camera, so that they become frames like any other."""

import numpy as np

from depthgate.arrays import Array
from depthgate.compiled import compiled
from depthgate.errors import InputError
from depthgate.frame import FOCAL_RANGE_PX, Camera, Frame
from depthgate.geometry.raster import NEAREST_MM, projected, rasterise
from depthgate.geometry.rigid import compose, invert
from depthgate.geometry.splat import Discs, splat
from depthgate.geometry.surface import Surface

MIN_POINTS = 100
SAMPLE_POINTS = 4000
PIXEL_RANGE_MM = (0.6, 2.0)
MAX_SIDE_PX = 1400
DISTANCE_MM = 1000.0
DISTANCE_RANGE_MM = (550.0, 1400.0)
CLOSE_UP_RADIUS_MM = 220.0
MAX_SLOPE = 1.5
"""Half the widest field of view, as a tangent."""
GRID_BREAK = 8.0
"""Neighbours in a grid that are this many times further apart than usual are on different surfaces."""
FAR_OUT = 1e9
"""A coordinate as large as this is some program's mark for no reading."""


class Scene:
    """A surface made ready to be looked at from several sides. Its own lengths are in the file's unit."""

    def __init__(self, surface: Surface) -> None:
        points = np.empty((len(surface.points), 3))
        with np.errstate(invalid="ignore"):
            for axis in range(3):  # files hold planes, and NumPy copies those fastest one at a time
                points[:, axis] = surface.points[:, axis]
        valid = _blank_invalid(points, surface.triangles is None)
        if (count := len(valid)) < MIN_POINTS:
            raise InputError(f"the scan is empty or nearly so: it has {count} valid points, and needs {MIN_POINTS}")
        self.grid, self.points, self._triangles = surface.grid, points, surface.triangles
        self._discs: Discs | None = None
        self._near_and_middle: dict[bytes, Array] = {}
        self.grid_steps: Array | None = None
        """Of a range image, the usual step to the next column, and to the next row."""
        self._sampled = np.random.default_rng(0).choice(valid, SAMPLE_POINTS)
        self.sample = points.take(self._sampled, axis=0)
        low, high = percentiles(self.sample, 1, 99)
        self.extent = float((high - low).max())
        if not self.extent > 0:
            raise InputError("the scan is empty: all its points are in one place")
        if self._triangles is not None:
            self.spacing = _typical_edge(points, self._triangles)
        elif self.grid is not None and (steps := self._grid_steps()) is not None:
            self.grid_steps, self.spacing = steps, float(np.linalg.norm(steps, axis=1).mean())
        else:  # also a cloud that was only stored in rows
            self.grid, self._discs = None, Discs.around(points, valid)
            self.points, self.spacing = self._discs.points, self._discs.usual_radius / 1.5

    def _grid_steps(self) -> Array | None:
        """None if the points are not a range image."""
        assert self.grid is not None
        steps = []
        for offset in (1, self.grid[1]):
            moves = self.points.take(self._sampled + offset, axis=0, mode="clip") - self.sample
            moves = moves.compress(np.isfinite(moves[:, 0]), axis=0)
            if len(moves) < SAMPLE_POINTS // 2:
                return None
            steps.append(percentiles(moves, 50)[0])
            if not np.linalg.norm(steps[-1]) > 0.2 * percentiles(np.sqrt(np.square(moves) @ np.ones(3)), 50)[0]:
                return None
        return np.array(steps)

    def own_view(self, turn: Array, unit_mm: float) -> Frame | None:
        """The grid as it stands, if it is the image of a pinhole camera at the origin whose axes are `turn`'s rows."""
        if self.grid is None or (sample := self.sample @ turn.T)[:, 2].min() <= 0:
            return None
        lines = []
        for slopes, pixels in zip(
            (sample[:, :2] / sample[:, 2:]).T, np.divmod(self._sampled, self.grid[1])[::-1], strict=True
        ):
            design = np.column_stack([slopes, np.ones(len(slopes))])
            line = np.linalg.lstsq(design, pixels)[0]
            if np.abs(design @ line - pixels).max() > 0.1 or not FOCAL_RANGE_PX[0] < line[0] < FOCAL_RANGE_PX[1]:
                return None
            lines.append(line.tolist())
        (fx, cx), (fy, cy) = lines
        depth = (self.points @ turn[2] * unit_mm).astype(np.float32).reshape(self.grid)
        return Frame(depth, Camera(fx, fy, cx, cy), to_input=compose(turn.T, (0, 0, 0)))

    def seen_from_origin(self, turn: Array, unit_mm: float) -> bool:
        """Whether the origin can be the scanner's place, for a camera whose axes are `turn`'s rows."""
        if (key := turn.tobytes()) not in self._near_and_middle:
            self._near_and_middle[key] = percentiles(self.sample @ turn.T, 2, 50)
        low, middle = self._near_and_middle[key]
        return bool(low[2] * unit_mm > 150 and np.abs(middle[:2]).max() < 0.7 * middle[2])

    def view(self, turn: Array, unit_mm: float) -> Frame:
        """All of it, through a camera whose axes are `turn`'s rows. From the scanner's place, nothing is hidden."""
        sample = self.sample @ turn.T * unit_mm
        low = percentiles(sample, 1)[0]
        if self.seen_from_origin(turn, unit_mm):
            shift = np.array([0, 0, np.clip(low[2], *DISTANCE_RANGE_MM) - low[2]])
        else:
            foreground = sample.compress(sample[:, 2] < low[2] + CLOSE_UP_RADIUS_MM, axis=0)
            middle = percentiles(foreground, 50)[0]
            shift = np.array([-middle[0], -middle[1], DISTANCE_MM - low[2]])
        sample = sample.compress(sample[:, 2] + shift[2] > NEAREST_MM, axis=0) + shift
        low, high = percentiles(sample[:, :2] / sample[:, 2:], 0.1, 99.9)
        window = np.array([low - 0.05 * (high - low), high + 0.05 * (high - low)]).clip(-MAX_SLOPE, MAX_SLOPE)
        return self._render(compose(turn, shift), unit_mm, window, float(percentiles(sample[:, 2], 10)[0]))

    def close_up(self, turn: Array, unit_mm: float, centre_mm: Array) -> Frame:
        """The head-sized region round a point on the file's axes, straight ahead of the camera."""
        window = np.array([[-1, -1], [1, 1]]) * CLOSE_UP_RADIUS_MM / DISTANCE_MM
        return self._render(compose(turn, (0, 0, DISTANCE_MM) - turn @ centre_mm), unit_mm, window, DISTANCE_MM)

    def _render(self, to_camera: Array, unit_mm: float, window: Array, distance_mm: float) -> Frame:
        """`window` has the least and the greatest (x / z, y / z) to show."""
        span = np.maximum(window[1] - window[0], 1e-3)
        focal = float(min(distance_mm / np.clip(self.spacing * unit_mm, *PIXEL_RANGE_MM), MAX_SIDE_PX / span.max()))
        camera = Camera(focal, focal, *(-window[0] * focal).tolist())
        columns, rows = np.ceil(span * focal + 1).astype(int).tolist()
        corners = projected(self.points, to_camera * (unit_mm, unit_mm, unit_mm, 1), camera)
        if self._discs is not None:
            depth = splat(corners, self._discs, focal, unit_mm, (rows, columns))
        else:
            depth = -1 / rasterise(corners, self._mesh(), (rows, columns))[0]
        return Frame(depth, camera, to_input=invert(to_camera))

    def _mesh(self) -> Array:
        if self._triangles is None:
            assert self.grid is not None
            self._triangles = mesh_of_grid(self.points.reshape(*self.grid, 3), GRID_BREAK * self.spacing)
        return self._triangles

    def scatter(self, spacing: float, most: int) -> Array:
        """Points strewn over the surface about `spacing` apart, or as near to that as a cloud and `most` allow."""
        rng = np.random.default_rng(0)
        if self._discs is not None:
            chances = (self._discs.radii / 1.5 / spacing) ** 2
            return self.points[rng.random(len(chances)) < chances * min(1, most / np.minimum(chances, 1).sum())]
        triangles = self._mesh()
        if (share := min(1, most / max(len(triangles), 1))) < 1:
            triangles = triangles[rng.integers(len(triangles), size=most)]
        a, b, c = self.points[triangles.T]
        areas = np.nan_to_num(np.linalg.norm(np.cross(b - a, c - a), axis=1)) / (2 * share * spacing**2)
        counts = (areas * min(1, most / max(areas.sum(), 1)) + rng.random(len(areas))).astype(int)
        a, b, c = (np.repeat(corner, counts, axis=0) for corner in (a, b, c))
        low, high = np.sort(rng.random((2, len(a), 1)), axis=0)
        return low * a + (high - low) * b + (1 - high) * c


def percentiles(values: Array, *percents: float) -> Array:
    """As np.percentile down the first axis, which takes ten times as long on a few thousand values."""
    ordered = np.sort(np.ascontiguousarray(values.T))
    whole, part = np.divmod(np.array(percents) / 100 * (len(values) - 1), 1)
    below, above = (ordered.take(whole.astype(int) + step, axis=-1, mode="clip") for step in (0, 1))
    return (below + (above - below) * part).T


def mesh_of_grid(grid: Array, longest: float) -> Array:
    """The triangles between a range image's points, without those that touch a gap or have a side over `longest`."""
    points = np.require(grid, np.float64, ("C", "W")).reshape(-1, 3)
    return _grid_mesh(points, grid.shape[1], float(longest) ** 2, np.empty((2 * len(points), 3), np.int32))


@compiled
def _grid_mesh(points: Array, columns: int, limit: float, triangles: Array) -> Array:
    def joined(a: int, b: int) -> bool:
        x, y, z = points[a, 0] - points[b, 0], points[a, 1] - points[b, 1], points[a, 2] - points[b, 2]
        return x * x + y * y + z * z < limit

    count = 0
    for start in range(0, len(points) - columns, columns):
        for here in range(start, start + columns - 1):
            right, below = here + 1, here + columns
            if joined(right, below):
                if joined(here, right) and joined(here, below):
                    triangles[count, 0], triangles[count, 1], triangles[count, 2] = here, below, right
                    count += 1
                if joined(below, below + 1) and joined(right, below + 1):
                    triangles[count, 0], triangles[count, 1], triangles[count, 2] = right, below, below + 1
                    count += 1
    return triangles[:count]


@compiled
def _blank_invalid(points: Array, origin_too: bool) -> Array:
    """Make NaN what is no reading, and give the indices of the rest. Cameras put empty pixels at the origin."""
    valid, count = np.empty(len(points), np.int32), 0
    for i in range(len(points)):
        size = abs(points[i, 0]) + abs(points[i, 1]) + abs(points[i, 2])
        if size < FAR_OUT and (size > 0 or not origin_too):
            valid[count], count = i, count + 1
        else:
            points[i, 0] = points[i, 1] = points[i, 2] = np.nan
    return valid[:count]


def _typical_edge(points: Array, triangles: Array) -> float:
    """The lower quartile: a mesh is finest on the face."""
    some = triangles[:: max(1, len(triangles) // SAMPLE_POINTS)]
    lengths = np.linalg.norm(points[some] - points[np.roll(some, 1, axis=1)], axis=-1)
    if not (lengths > 0).any():
        raise InputError("the scan is empty: none of its faces has any area")
    return float(np.percentile(lengths[lengths > 0], 25))
