"""A scan as its file gives it: points in unknown units, on unknown axes, with no camera."""

from dataclasses import dataclass

import numpy as np

from depthgate.arrays import Array
from depthgate.errors import InputError

MAX_POINTS = 6_000_000
MAX_TRIANGLES = 2 * MAX_POINTS


def check_point_count(count: int) -> None:
    """For a header's claim, before anything is allocated."""
    if not 0 < count <= MAX_POINTS:
        raise InputError(f"it claims {count:,} points; the limit is {MAX_POINTS:,}" if count else "it has no points")


@dataclass(frozen=True, eq=False)
class Surface:
    """A mesh, a grid or, with neither `triangles` nor `grid`, an unordered cloud."""

    points: Array
    """N x 3. A point with any coordinate that is not finite is no reading."""
    triangles: Array | None = None
    grid: tuple[int, int] | None = None
    """Rows and columns, if the points are a row-major range image."""
    texture: Array | None = None
    """2 x rows x columns: where each point of a grid lies across, and down, its colour picture, 0 to 1."""

    def __post_init__(self) -> None:
        check_point_count(len(self.points))
        if self.triangles is not None and (self.triangles.min() < 0 or self.triangles.max() >= len(self.points)):
            raise InputError(f"it is damaged: a face uses a vertex that is not among its {len(self.points):,}")


def joined(parts: list[Surface]) -> Surface:
    """Several meshes or clouds as one."""
    starts = np.cumsum([0, *(len(part.points) for part in parts)]).tolist()
    meshes = [part.triangles + at for part, at in zip(parts, starts, strict=False) if part.triangles is not None]
    return Surface(np.concatenate([part.points for part in parts]), np.concatenate(meshes) if meshes else None)


def fan_triangles(corners: Array, starts: Array, sizes: Array, stride: int = 1) -> Array | None:
    """Polygons as triangles, or None if there are none. Polygon i is every `stride`th corner from `starts[i]`."""
    counts = np.maximum(sizes - 2, 0)
    total = int(counts.sum())
    if total > MAX_TRIANGLES:
        raise InputError(f"it has {total:,} triangles; the limit is {MAX_TRIANGLES:,}")
    if not total:
        return None
    if (counts == 1).all():
        first, second = starts, starts + stride
    else:
        first = np.repeat(starts, counts)
        second = first + stride * (np.arange(1, total + 1) - np.repeat(np.cumsum(counts) - counts, counts))
    return triangles_from([corners[at] for at in (first, second, second + stride)])


def triangles_from(columns: list[Array]) -> Array:
    """From the first, second and third corners, in whatever type the file has them."""
    triangles = np.empty((len(columns[0]), 3), np.int32)
    for column, values in enumerate(columns):
        exact = np.can_cast(values.dtype, np.int32)  # then Surface's own check is enough
        if not (exact or (values.min() >= 0 and values.max() < MAX_TRIANGLES * 3)):
            raise InputError("it is damaged: a face uses a vertex that it does not have")
        triangles[:, column] = values
    return triangles
