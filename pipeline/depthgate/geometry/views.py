"""Meshes, grids and clouds seen through a virtual camera, so that they become frames like any other."""

import numpy as np

from depthgate.arrays import Array
from depthgate.errors import InputError
from depthgate.frame import FOCAL_RANGE_PX, Camera, Frame
from depthgate.geometry.raster import NEAREST_MM, grid_triangles, render
from depthgate.geometry.rigid import compose, invert, transform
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
        with np.errstate(invalid="ignore"):
            points = np.array(surface.points, np.float64, order="C")
            size = np.abs(points) @ np.ones(3)
        valid = size < FAR_OUT
        if surface.triangles is None:
            valid &= size > 0  # cameras put pixels without a reading at the origin
        if (count := int(valid.sum())) < MIN_POINTS:
            raise InputError(f"the scan is empty or nearly so: it has {count} valid points, and needs {MIN_POINTS}")
        points[~valid] = np.nan
        self.grid, self.points, self._triangles = surface.grid, points, surface.triangles
        self._discs: Discs | None = None
        self._sampled = np.random.default_rng(0).choice(np.flatnonzero(valid), SAMPLE_POINTS)
        self.sample = points[self._sampled]
        low, high = np.percentile(self.sample, [1, 99], axis=0)
        self.extent = float((high - low).max())
        if not self.extent > 0:
            raise InputError("the scan is empty: all its points are in one place")
        if self._triangles is not None:
            self.spacing = _typical_edge(points, self._triangles)
        elif self.grid is not None and (steps := self.grid_steps()) is not None:
            self.spacing = float(np.linalg.norm(steps, axis=1).mean())
        else:  # also a cloud that was only stored in rows
            self.grid, points = None, points[valid]
            if _has_repeats(points):
                points = np.unique(points, axis=0)
            self._discs = Discs.around(points)
            self.points, self.spacing = self._discs.points, float(np.median(self._discs.radii)) / 1.5

    def grid_steps(self) -> Array | None:
        """The usual step to the next column, and to the next row. None if the points are not a range image."""
        assert self.grid is not None
        steps = []
        for offset in (1, self.grid[1]):
            moves = self.points[np.minimum(self._sampled + offset, len(self.points) - 1)] - self.sample
            moves = moves[np.isfinite(moves[:, 0])]
            if len(moves) < SAMPLE_POINTS // 2:
                return None
            steps.append(np.median(moves, axis=0))
            if not np.linalg.norm(steps[-1]) > 0.2 * np.median(np.linalg.norm(moves, axis=1)):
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
        sample = self.sample @ turn.T * unit_mm
        middle = np.median(sample, axis=0)
        return bool(np.percentile(sample[:, 2], 2) > 150 and np.abs(middle[:2]).max() < 0.7 * middle[2])

    def view(self, turn: Array, unit_mm: float) -> Frame:
        """All of it, through a camera whose axes are `turn`'s rows. From the scanner's place, nothing is hidden."""
        sample = self.sample @ turn.T * unit_mm
        low = np.percentile(sample, 1, axis=0)
        if self.seen_from_origin(turn, unit_mm):
            shift = np.array([0, 0, np.clip(low[2], *DISTANCE_RANGE_MM) - low[2]])
        else:
            middle = np.median(sample[sample[:, 2] < low[2] + CLOSE_UP_RADIUS_MM], axis=0)  # of the foreground
            shift = np.array([-middle[0], -middle[1], DISTANCE_MM - low[2]])
        sample = sample[sample[:, 2] + shift[2] > NEAREST_MM] + shift
        low, high = np.percentile(sample[:, :2] / sample[:, 2:], [0.1, 99.9], axis=0)
        window = np.array([low - 0.05 * (high - low), high + 0.05 * (high - low)]).clip(-MAX_SLOPE, MAX_SLOPE)
        return self._render(compose(turn, shift), unit_mm, window, float(np.percentile(sample[:, 2], 10)))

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
        points = transform(to_camera, self.points * unit_mm)
        if self._discs is not None:
            depth = splat(points, self._discs.radii * unit_mm, self._discs.opaque, camera, (rows, columns))
        else:
            if self._triangles is None:
                assert self.grid is not None
                self._triangles = mesh_of_grid(self.points.reshape(*self.grid, 3), GRID_BREAK * self.spacing)
            depth = render(points, self._triangles, camera, (rows, columns))[0]
        return Frame(depth.astype(np.float32, copy=False), camera, to_input=invert(to_camera))


def mesh_of_grid(grid: Array, longest: float) -> Array:
    """The triangles between a range image's points, without those that touch a gap or have a side over `longest`."""

    def joined(a: Array, b: Array) -> Array:
        return np.square(a - b) @ np.ones(3) < longest**2

    across, down = joined(grid[:, 1:], grid[:, :-1]), joined(grid[1:], grid[:-1])
    diagonal = joined(grid[1:, :-1], grid[:-1, 1:])
    kept = np.stack([across[:-1] & down[:, :-1] & diagonal, across[1:] & down[:, 1:] & diagonal], axis=-1)
    return grid_triangles(*grid.shape[:2])[kept.ravel()]


def _typical_edge(points: Array, triangles: Array) -> float:
    """The lower quartile: a mesh is finest on the face."""
    some = triangles[:: max(1, len(triangles) // SAMPLE_POINTS)]
    lengths = np.linalg.norm(points[some] - points[np.roll(some, 1, axis=1)], axis=-1)
    if not (lengths > 0).any():
        raise InputError("the scan is empty: none of its faces has any area")
    return float(np.percentile(lengths[lengths > 0], 25))


def _has_repeats(points: Array) -> bool:
    """Many copies of each point would pass for a dense cloud, and make a k-d tree slow."""
    keys = np.sort(points @ np.array([1, np.e, np.pi]))
    return bool(np.mean(keys[1:] == keys[:-1]) > 0.01)
