"""The hot loops of the face search, which try the average face at many places in a range image.

A model's rows are a point, its normal and its weight. An image's cells are z and a normal, and `corner` is the x and y
of its first cell and the cell's size.
"""

import numpy as np

from depthgate.arrays import Array
from depthgate.compiled import compiled

SHAPE_STIFFNESS = 25.0


@compiled
def settle(
    pose: Array, shape: Array, model: Array, modes: Array, image: Array, corner: Array, scales_mm: Array
) -> float:
    """Move the pose and the shape in place until the model lies on the image, and return how well it does, up to 1.

    `modes` is points x 3 x shapes: the change in z and in its two slopes. What stands in front of the model may be
    an occluder and costs nothing, but nothing can be seen behind it.
    """
    size = 6 + len(shape)
    fit, row = 0.0, np.empty(size)
    for scale in scales_mm:
        normal, gradient, fit = 0.3 * np.eye(size), np.zeros(size), 0.0
        for k in range(len(model)):
            m = model[k]
            depth, mx, my = m[2], m[3] / m[5], m[4] / m[5]
            for a in range(len(shape)):
                depth += modes[k, 0, a] * shape[a]
                mx -= modes[k, 1, a] * shape[a]
                my -= modes[k, 2, a] * shape[a]
            mz = 1 / np.sqrt(1 + mx * mx + my * my)
            x = pose[0, 0] * m[0] + pose[0, 1] * m[1] + pose[0, 2] * depth
            y = pose[1, 0] * m[0] + pose[1, 1] * m[1] + pose[1, 2] * depth
            z = pose[2, 0] * m[0] + pose[2, 1] * m[1] + pose[2, 2] * depth
            nx = (pose[0, 0] * mx + pose[0, 1] * my + pose[0, 2]) * mz
            ny = (pose[1, 0] * mx + pose[1, 1] * my + pose[1, 2]) * mz
            nz = (pose[2, 0] * mx + pose[2, 1] * my + pose[2, 2]) * mz
            u, v = (x + pose[0, 3] - corner[0]) / corner[2], (y + pose[1, 3] - corner[1]) / corner[2]
            if not (nz > 0.2 and 0 <= u < image.shape[1] - 1 and 0 <= v < image.shape[0] - 1):
                continue
            i, j = int(v + 0.5), int(u + 0.5)
            gap = (image[i, j, 0] - z - pose[2, 3]) * nz + ((j - u) * nx + (i - v) * ny) * corner[2]
            if gap > 10:
                fit -= 0.6 * m[6]
            agreement = nx * image[i, j, 1] + ny * image[i, j, 2] + nz * image[i, j, 3]
            if abs(gap) < scale and agreement > 0.5:
                weight = (1 - (gap / scale) ** 2) ** 2
                fit += m[6] * weight * np.exp(25 * (agreement - 1))
                weight *= m[6] * 200 * agreement**4
                row[0], row[1], row[2] = (y * nz - z * ny) / 50, (z * nx - x * nz) / 50, (x * ny - y * nx) / 50
                row[3], row[4], row[5] = nx, ny, nz
                for a in range(len(shape)):
                    row[6 + a] = modes[k, 0, a] * mz
                for a in range(size):
                    gradient[a] += weight * gap * row[a]
                    for b in range(size):
                        normal[a, b] += weight * row[a] * row[b]
        stiffness = SHAPE_STIFFNESS * (scale / 7) ** 2
        for a in range(len(shape)):
            normal[6 + a, 6 + a] += stiffness
            gradient[6 + a] -= stiffness * shape[a]
        step = np.linalg.solve(normal, gradient)
        x, y, z = step[0] / 100, step[1] / 100, step[2] / 100
        half = np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])
        turn = np.eye(3) + 2 * (half + half @ half) / (1 + x * x + y * y + z * z)
        pose[:3, :3] = turn @ np.ascontiguousarray(pose[:3, :3])
        pose[:3, 3] += step[3:6]
        shape += step[6:]
    return fit


@compiled
def votes(model: Array, image: Array, corner: Array, stride: int) -> tuple[Array, Array]:
    """For the model with its origin over each `stride`th cell: the most weight that agrees on a z, and that z."""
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
