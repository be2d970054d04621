"""Rigid transforms as 4 x 4 matrices."""

import numpy as np

from depthgate.arrays import Array


def transform(pose: Array, points: Array) -> Array:
    return points @ pose[:3, :3].T + pose[:3, 3]


def invert(pose: Array) -> Array:
    return compose(pose[:3, :3].T, -pose[:3, :3].T @ pose[:3, 3])


def compose(rotation: Array, translation: Array | tuple[float, float, float]) -> Array:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation, translation
    return pose


def rotation(yaw_deg: float = 0.0, pitch_deg: float = 0.0, roll_deg: float = 0.0) -> Array:
    """Roll about z, then pitch about x, then yaw about y."""
    angles = np.radians([yaw_deg, pitch_deg, roll_deg])
    (cy, cp, cr), (sy, sp, sr) = np.cos(angles), np.sin(angles)
    yaw = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    pitch = np.array([[1, 0, 0], [0, cp, -sp], [0, sp, cp]])
    return yaw @ pitch @ np.array([[cr, -sr, 0], [sr, cr, 0], [0, 0, 1]])


def angle_between_deg(a: Array, b: Array) -> float:
    """The turn that takes one pose's orientation to the other's."""
    return float(np.degrees(np.arccos(np.clip((np.sum(a[:3, :3] * b[:3, :3]) - 1) / 2, -1, 1))))


def nearest_rotation(matrix: Array) -> Array:
    u, _, vt = np.linalg.svd(matrix)
    u[:, 2] *= np.sign(np.linalg.det(u @ vt))
    return u @ vt


def fit_rigid(source: Array, target: Array, weights: Array | None = None) -> Array:
    """The pose, never a mirror, that takes `source` nearest to `target` by weighted least squares."""
    weights = np.full(len(source), 1 / len(source)) if weights is None else weights / weights.sum()
    source_mean, target_mean = weights @ source, weights @ target
    turn = nearest_rotation(((target - target_mean).T * weights) @ (source - source_mean))
    return compose(turn, target_mean - turn @ source_mean)
