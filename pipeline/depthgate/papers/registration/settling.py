"""The hot loops of the face search, which try the face model at many places in a range image.

An image's cells are z and a normal, and `corner` is the x and y of its first cell and the cell's size. `xy_mm`, `mean`,
`modes` and a relief are as in `face_model.Samples`.
"""

import numpy as np

from depthgate.arrays import Array
from depthgate.compiled import compiled

SHAPE_STIFFNESS = 25.0
_LEVER_MM = 50.0
"""A turn is measured by how far it moves a point this far from the origin."""


@compiled
def measure(pose: Array, xy_mm: Array, relief: Array, image: Array, corner: Array) -> tuple[Array, Array]:
    """Three rows, with a column for each point of the model: how far the image lies behind it, the cosine between
    their normals (both NaN without a reading), and how squarely it faces the view. Then the first row's Jacobian."""
    found, jacobian = np.full((3, xy_mm.shape[1]), np.nan, np.float32), np.empty((6, xy_mm.shape[1]), np.float32)
    for k in range(xy_mm.shape[1]):
        px, py, pz = xy_mm[0, k], xy_mm[1, k], relief[0, k]
        mz = 1 / np.sqrt(1 + relief[1, k] ** 2 + relief[2, k] ** 2)
        mx, my = -relief[1, k] * mz, -relief[2, k] * mz
        jacobian[0, k] = (py * mz - pz * my) / _LEVER_MM
        jacobian[1, k] = (pz * mx - px * mz) / _LEVER_MM
        jacobian[2, k] = (px * my - py * mx) / _LEVER_MM
        jacobian[3, k], jacobian[4, k], jacobian[5, k] = mx, my, mz
        (x, y, z), (nx, ny, nz) = _turned(pose, px, py, pz), _turned(pose, mx, my, mz)
        u, v = (x + pose[0, 3] - corner[0]) / corner[2], (y + pose[1, 3] - corner[1]) / corner[2]
        found[2, k] = nz
        if nz > 0.2 and 0 <= u < image.shape[1] - 1 and 0 <= v < image.shape[0] - 1:
            i, j = int(v + 0.5), int(u + 0.5)
            found[0, k] = (image[i, j, 0] - z - pose[2, 3]) * nz + ((j - u) * nx + (i - v) * ny) * corner[2]
            found[1, k] = nx * image[i, j, 1] + ny * image[i, j, 2] + nz * image[i, j, 3]
    return found, jacobian


@compiled
def _turned(pose: Array, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z,
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z,
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z,
    )


@compiled
def improve(
    pose: Array, shape: Array, modes: Array, gaps: Array, jacobian: Array, weights: Array, stiffness: float
) -> None:
    """One Gauss-Newton step, in place, on what `measure` gave. `stiffness` holds the shape to the average."""
    used = np.flatnonzero(weights > 1e-4)
    rows = np.zeros((7 + len(shape), len(used) + 1), np.float32)
    for column, k in enumerate(used):
        root = np.sqrt(weights[k])
        for a in range(6):
            rows[a, column] = root * jacobian[a, k]
        for a in range(len(shape)):
            rows[6 + a, column] = rows[5, column] * modes[a, 0, k]
        rows[-1, column] = root * gaps[k]
    products = (rows @ rows.T).astype(np.float64)
    normal, gradient = products[:-1, :-1].copy(), products[-1, :-1].copy()
    gradient[6:] -= stiffness * shape
    for a in range(len(gradient)):
        normal[a, a] += stiffness if a >= 6 else 0.2
    step = np.linalg.solve(normal, gradient)
    x, y, z = step[0] / (2 * _LEVER_MM), step[1] / (2 * _LEVER_MM), step[2] / (2 * _LEVER_MM)
    half = np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])
    before = np.ascontiguousarray(pose[:3, :3])
    pose[:3, 3] += before @ step[3:6]
    pose[:3, :3] = before @ (np.eye(3) + 2 * (half + half @ half) / (1 + x * x + y * y + z * z))
    shape += step[6:]


@compiled
def bent(mean: Array, modes: Array, shape: Array) -> Array:
    """The relief for those weights of the first modes."""
    flat = modes.reshape(len(modes), -1)[: len(shape)]
    return mean + (shape.astype(np.float32) @ flat).reshape(mean.shape)


@compiled
def settle(
    pose: Array, xy_mm: Array, mean: Array, modes: Array, salience: Array, image: Array, corner: Array, scales_mm: Array
) -> float:
    """Move the pose in place until the model lies on the image, and return how well it does, up to 1.

    What stands in front of the model may be an occluder and costs nothing, but nothing can be seen behind it.
    """
    fit, shape = 0.0, np.zeros(len(modes))
    for scale in scales_mm:
        found, jacobian = measure(pose, xy_mm, bent(mean, modes, shape), image, corner)
        fit, weights = 0.0, np.zeros(len(salience), np.float32)
        for k in range(len(salience)):
            gap, agreement = found[0, k], found[1, k]
            if gap > 10:
                fit -= 0.6 * salience[k]
            if abs(gap) < scale and agreement > 0.5:
                weight = salience[k] * (1 - (gap / scale) ** 2) ** 2
                fit += weight * np.exp(25 * (agreement - 1))
                weights[k] = 200 * weight * agreement**4
        improve(pose, shape, modes, found[0], jacobian, weights, SHAPE_STIFFNESS * (scale / 7) ** 2)
    return fit


@compiled
def votes(model: Array, image: Array, corner: Array, stride: int) -> tuple[Array, Array]:
    """For the model with its origin over each `stride`th cell: the most weight that agrees on a z, and that z.

    The model's rows are a point, its normal and its weight.
    """
    shape = (image.shape[0] // stride + 1, image.shape[1] // stride + 1)
    weights, depths = np.zeros(shape, np.float32), np.zeros(shape)
    bins = np.zeros(1024)
    offsets, hit = np.rint(model[:, :2] / corner[2]).astype(np.int64), np.zeros(len(model), np.int64)
    for row in range(shape[0]):
        for column in range(shape[1]):
            readings = 0  # most of a room's layer is empty
            for k in range(0, len(model), 11):
                i, j = row * stride + offsets[k, 1], column * stride + offsets[k, 0]
                readings += 0 <= i < image.shape[0] and 0 <= j < image.shape[1] and image[i, j, 3] > 0.3
            if readings < 2:
                continue
            for k in range(len(model)):
                i, j, m = row * stride + offsets[k, 1], column * stride + offsets[k, 0], model[k]
                if 0 <= i < image.shape[0] and 0 <= j < image.shape[1]:
                    agreement = m[3] * image[i, j, 1] + m[4] * image[i, j, 2] + m[5] * image[i, j, 3]
                    if agreement > 0.92:
                        level = int((image[i, j, 0] - m[2]) / 5)
                        hit[k] = level % 1023
                        bins[hit[k]] += m[6]
                        bins[hit[k] + 1] += m[6]
                        for side in range(2):
                            if bins[hit[k] + side] > weights[row, column]:
                                weights[row, column], depths[row, column] = bins[hit[k] + side], 5 * (level + side)
            for k in range(len(model)):
                bins[hit[k]] = bins[hit[k] + 1] = 0
    return weights, depths
