"""An unordered cloud as a closed surface: each point is a disc that reaches its neighbours."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from depthgate.arrays import Array
from depthgate.compiled import compiled
from depthgate.geometry.neighbours import in_z_order, neighbour_distances

NEIGHBOURS = 8
MEASURED_POINTS = 10_000
MAX_RADIUS_PX = 12.0
MERGED_PX = 1.0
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
    usual_radius: float

    @classmethod
    def around(cls, points: Array, valid: Array) -> "Discs":
        """For the points whose indices are `valid`."""
        points = in_z_order(points, valid)
        step = -(-len(points) // MEASURED_POINTS)
        nearest, furthest = neighbour_distances(points, step, NEIGHBOURS)
        if np.mean(nearest == 0) > 0.02:  # many copies of each point would pass for a dense cloud
            points = np.unique(points, axis=0)
            return cls.around(points, np.arange(len(points), dtype=np.int32))
        usual = cv2.medianBlur(furthest[None], 5)[0]
        radii = np.minimum(furthest, 1.3 * usual)  # a stray point stays small
        scattered = np.median(nearest) < 0.45 * np.median(usual)  # so with wider gaps than a lattice has
        radii *= 1.35 if scattered else 1
        return cls(points, np.repeat(radii, step)[: len(points)], 1.0 if scattered else 0.6, float(np.median(radii)))


def splat(corners: Array, discs: Discs, focal: float, unit_mm: float, shape: tuple[int, int]) -> Array:
    """Depth (NaN where empty) of a plane fitted, at each pixel, to the front layer of the discs that cover it.

    `corners` are the discs' points, `projected`. `unit_mm` is that of the radii.
    """
    placed = _placed(corners, discs.radii, focal, float(unit_mm), shape, np.empty((len(corners), 6), np.float32))
    depth, reach_px = _fit_planes(placed, _front_limit(placed, shape, discs.opaque), np.zeros((*shape, 10), np.float32))
    covered = cv2.copyMakeBorder((reach_px > 0).view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    inside_px = cv2.distanceTransform(covered, cv2.DIST_L1, 3, dstType=cv2.CV_8U)[1:-1, 1:-1]
    depth[inside_px < np.float32(0.8 * discs.opaque) * reach_px] = np.nan  # discs overhang the surface's edge
    return depth


@compiled
def _placed(corners: Array, radii: Array, focal: float, unit_mm: float, shape: tuple[int, int], discs: Array) -> Array:
    """The discs that touch the picture, as (column, row, depth, radius in pixels, thickness, points).

    Points that follow one another within a pixel, and half a radius, become one disc: a dense cloud's work is halved.
    """
    count, i = 0, 0
    while i < len(corners):
        u, v, inverse = corners[i, 0], corners[i, 1], -corners[i, 2]
        radius = min(max(radii[i] * unit_mm * focal * inverse, 1.5), MAX_RADIUS_PX)
        sum_u, sum_v, sum_inverse, first, i = u, v, inverse, i, i + 1
        if not (-radius < u < shape[1] + radius and -radius < v < shape[0] + radius):
            continue
        near, level = min(MERGED_PX, radius / 2), radius * inverse / focal
        while i < len(corners) and (
            (abs(corners[i, 0] - u) < near) & (abs(corners[i, 1] - v) < near) & (abs(corners[i, 2] + inverse) < level)
        ):
            sum_u, sum_v, sum_inverse, i = (
                sum_u + corners[i, 0],
                sum_v + corners[i, 1],
                sum_inverse - corners[i, 2],
                i + 1,
            )
        points = i - first
        discs[count, 0], discs[count, 1], discs[count, 2] = sum_u / points, sum_v / points, points / sum_inverse
        discs[count, 3], discs[count, 4], discs[count, 5] = radius, THICKNESS * radius / (inverse * focal), points
        count += 1
    return discs[:count]


@compiled
def _cover(centre: np.float32, radius: np.float32, size: int) -> range:
    """Unsigned, which spares each index the test for being negative."""
    return range(np.uint32(max(math.ceil(centre - radius), 0)), np.uint32(max(min(int(centre + radius) + 1, size), 0)))


@compiled
def _front_limit(discs: Array, shape: tuple[int, int], opaque: float) -> Array:
    """For each pixel, the depth beyond which points are hidden."""
    limit = np.full(shape, np.inf, np.float32)
    for i in range(len(discs)):
        u, v, behind, radius = discs[i, 0], discs[i, 1], discs[i, 2] + discs[i, 4], np.float32(opaque) * discs[i, 3]
        columns = _cover(u, radius, shape[1])
        for row in _cover(v, radius, shape[0]):
            room = radius * radius - (v - np.float32(row)) ** 2
            for column in columns:
                inside = (u - np.float32(column)) ** 2 < room
                limit[row, column] = min(limit[row, column], behind if inside else np.float32(np.inf))
    return limit


@compiled
def _fit_planes(discs: Array, limit: Array, sums: Array) -> tuple[Array, Array]:
    """Each pixel's depth, and the mean radius of the discs that gave it."""
    rows, columns = limit.shape
    one = np.float32(1)
    for i in range(len(discs)):
        u, v, depth, radius, deepest = discs[i, 0], discs[i, 1], discs[i, 2], discs[i, 3], -discs[i, 4] - discs[i, 4]
        across, shrink, points = _cover(u, radius, columns), one / (radius * radius), discs[i, 5]
        for r in _cover(v, radius, rows):
            y = v - np.float32(r)
            for c in across:
                x, z = u - np.float32(c), depth - limit[r, c]
                w = one - (x * x + y * y) * shrink
                counts, w = points * np.float32((w > 0) & (deepest < z) & (z < 0)), w * w * w
                w, z = counts * (w * w + np.float32(1e-4)), max(z, deepest)
                wx, wy = w * x, w * y
                sums[r, c, 0] += w
                sums[r, c, 1] += wx
                sums[r, c, 2] += wy
                sums[r, c, 3] += w * z
                sums[r, c, 4] += wx * x
                sums[r, c, 5] += wx * y
                sums[r, c, 6] += wy * y
                sums[r, c, 7] += wx * z
                sums[r, c, 8] += wy * z
                sums[r, c, 9] += w * radius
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
