"""An unordered cloud as a closed surface: each point is a disc that reaches its neighbours."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from depthgate.arrays import Array
from depthgate.compiled import compiled
from depthgate.frame import Camera
from depthgate.geometry.raster import NEAREST_MM

NEIGHBOURS = 8
MEASURED_POINTS = 20_000
MAX_RADIUS_PX = 12.0
THICKNESS = 3.0
"""Points more than this many radii behind a pixel's nearest point belong to a hidden surface."""


@dataclass(frozen=True, eq=False)
class Discs:
    points: Array
    """In an order that keeps neighbours together."""
    radii: Array
    """Far enough to take in the points that a plane is fitted to."""
    opaque: float
    """The share of a radius that hides what is behind: enough to leave no gaps, without thickening a finger."""

    @classmethod
    def around(cls, points: Array) -> "Discs":
        tree = cKDTree(points, balanced_tree=False, compact_nodes=False)
        points = points[tree.indices]
        step = -(-len(points) // MEASURED_POINTS)
        distances = tree.query(points[::step], k=min(NEIGHBOURS + 1, len(points)))[0]
        usual = ndimage.median_filter(distances[:, -1], 9, mode="mirror")
        radii = np.repeat(np.minimum(distances[:, -1], 1.5 * usual), step)[: len(points)]  # a stray point stays small
        if np.median(distances[:, 1]) < 0.45 * np.median(usual):  # scattered, so with wider gaps than a lattice has
            return cls(points, 1.35 * radii, 1.0)
        return cls(points, radii, 0.6)


def splat(points_mm: Array, radii_mm: Array, opaque: float, camera: Camera, shape: tuple[int, int]) -> Array:
    """Depth (NaN where empty) of a plane fitted, at each pixel, to the front layer of the discs that cover it."""
    seen = points_mm[:, 2] > NEAREST_MM
    points_mm, z = points_mm[seen], points_mm[seen, 2]
    radii_px = np.clip(radii_mm[seen] * camera.fx / z, 1.5, MAX_RADIUS_PX)
    discs = np.column_stack([camera.project(points_mm), z, radii_px, THICKNESS * radii_px * z / camera.fx])
    depth, reach_px = _fit_planes(discs, _front_limit(discs, shape, opaque))
    inside_px = ndimage.distance_transform_cdt(np.pad(reach_px > 0, 1), "taxicab")[1:-1, 1:-1]
    depth[inside_px < 0.8 * opaque * reach_px] = np.nan  # discs overhang the surface's edge
    return depth


@compiled
def _cover(centre: float, radius: float, size: int) -> tuple[int, int]:
    return int(min(max(np.ceil(centre - radius), 0.0), size)), int(max(min(np.floor(centre + radius) + 1, size), 0.0))


@compiled
def _front_limit(discs: Array, shape: tuple[int, int], opaque: float) -> Array:
    """For each pixel, the depth beyond which points are hidden. A disc is (column, row, depth, radius, thickness)."""
    limit = np.full(shape, np.inf, np.float32)
    for i in range(len(discs)):
        u, v, behind, radius = discs[i, 0], discs[i, 1], discs[i, 2] + discs[i, 4], opaque * discs[i, 3]
        (top, bottom), (left, right) = _cover(v, radius, shape[0]), _cover(u, radius, shape[1])
        for row in range(top, bottom):
            for column in range(left, right):
                if (u - column) ** 2 + (v - row) ** 2 < radius**2 and behind < limit[row, column]:
                    limit[row, column] = behind
    return limit


@compiled
def _fit_planes(discs: Array, limit: Array) -> tuple[Array, Array]:
    """Each pixel's depth, and the mean radius of the discs that gave it."""
    rows, columns = limit.shape
    sums = np.zeros((rows, columns, 10), np.float32)
    for i in range(len(discs)):
        u, v, depth, radius = discs[i, 0], discs[i, 1], discs[i, 2], discs[i, 3]
        (top, bottom), (left, right) = _cover(v, radius, rows), _cover(u, radius, columns)
        for row in range(top, bottom):
            for column in range(left, right):
                x, y, z = (u - column) / radius, (v - row) / radius, depth - limit[row, column]
                if x * x + y * y < 1 and -2 * discs[i, 4] < z < 0:
                    w = (1 - x * x - y * y) ** 6 + 1e-4
                    x, y = x * radius, y * radius
                    for k, term in enumerate((1.0, x, y, z, x * x, x * y, y * y, x * z, y * z, radius)):
                        sums[row, column, k] += w * term
    fitted, reach = np.full((rows, columns), np.nan, np.float32), np.zeros((rows, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            s = sums[row, column]
            if s[0] > 0:
                scale = 1 / np.float64(s[0])
                x, y, z, reach[row, column] = s[1] * scale, s[2] * scale, s[3] * scale, s[9] * scale
                ridge = (0.02 * reach[row, column]) ** 2  # too few points for a plane give their mean
                xx, xy, yy = s[4] * scale - x * x + ridge, s[5] * scale - x * y, s[6] * scale - y * y + ridge
                xz, yz = s[7] * scale - x * z, s[8] * scale - y * z
                tilt = (x * (yy * xz - xy * yz) + y * (xx * yz - xy * xz)) / (xx * yy - xy * xy)
                fitted[row, column] = limit[row, column] + z - tilt
    return fitted, reach
