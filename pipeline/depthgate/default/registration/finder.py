"""Coarse pose from a net. Every patch of bare face votes for the pose, so no one feature is needed."""

from dataclasses import dataclass

import numpy as np

from depthgate.arrays import Array
from depthgate.compiled import compiled
from depthgate.default.net import Net
from depthgate.default.registration.windows import PIXEL_MM, SIZE, Window
from depthgate.geometry.rigid import compose, nearest_rotation

SKIN_CELLS, VOTE_CELLS = SIZE // 2, SIZE // 4
_LEAST_SKIN_MM2 = 1200.0
_AGREEMENT_MM = 45.0


@dataclass(frozen=True, eq=False)
class CoarsePose:
    pose: Array
    window: Window
    skin: Array
    """The chance that each 10 mm cell of the window shows bare face."""

    def skin_at(self, points_mm: Array) -> Array:
        cells = self.window.locate(points_mm)[:, :2] / (2 * PIXEL_MM) + SKIN_CELLS / 2
        columns, rows = np.clip(cells, 0, SKIN_CELLS - 1).astype(int).T
        return self.skin[rows, columns]


class Finder:
    def __init__(self, onnx: Array) -> None:
        self._net = Net(onnx)

    def estimate_pose(self, window: Window, least_skin_mm2: float = _LEAST_SKIN_MM2) -> CoarsePose | None:
        """The most evident face in the window."""
        skin, weights, votes = self._net(window.relief_mm)
        if skin.sum() * (2 * PIXEL_MM) ** 2 < least_skin_mm2:
            return None
        vote = _agreed(weights.ravel(), votes.reshape(len(votes), -1))
        turn = window.pose[:3, :3] @ nearest_rotation(vote[3:].reshape(3, 3))
        return CoarsePose(compose(turn, window.place(vote[:3])), window, skin)


@compiled
def _agreed(weights: Array, votes: Array) -> Array:
    """The weighted mean of the votes that put the face near where the firmest one does."""
    firmest, total, weight = weights.argmax(), np.zeros(len(votes)), 0.0
    for i in range(len(weights)):
        if max(abs(votes[0, i] - votes[0, firmest]), abs(votes[1, i] - votes[1, firmest])) < _AGREEMENT_MM:
            weight += weights[i]
            for k in range(len(votes)):
                total[k] += weights[i] * votes[k, i]
    return total / weight
