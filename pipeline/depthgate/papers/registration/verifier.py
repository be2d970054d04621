"""The measures by which the search's verifier tells a fitted face from a fit to anything else.

How much of the model fits cannot decide that alone: less of a covered face fits than of a round lump.
"""

import numpy as np

from depthgate.arrays import Array
from depthgate.frame import Frame
from depthgate.geometry.grid import CELL_MM
from depthgate.geometry.rigid import transform
from depthgate.papers.geometry.patches import PARTS
from depthgate.papers.registration.face_model import Samples
from depthgate.papers.registration.fitting import FaceFit
from depthgate.papers.registration.scene import RangeView
from depthgate.papers.registration.settling import bent

_ANGLES = np.radians(np.arange(-40, 320, 10) + 5)
_ARCS = (slice(8, 18), slice(26, 36), slice(0, 8), slice(18, 26))
"""Of a ring: below, above and the two sides."""
_RINGS_MM = np.array([
    np.c_[wide * np.cos(_ANGLES), high * np.sin(_ANGLES) - 15, np.full(len(_ANGLES), z)]
    for wide, high, z in ((66, 92, 40), (95, 125, 55), (130, 160, 20))
])  # fmt: skip
"""On the head just outside the face, around its silhouette, and where only a wall or a chest would go on."""
_PAIRS = ((1, 2), (4, 5))
"""The left and right ones among PARTS."""


class FitMeasures:
    def __init__(self, model: Samples) -> None:
        step = round(next(iter(PARTS.values())).shape[0] / model.inside.shape[0])
        parts = [cells[::step, ::step][model.inside] for cells in PARTS.values()]
        pools = np.array([*parts, np.ones_like(parts[0]), model.salience], np.float32)
        self._model, self._pools = model, pools / pools.sum(axis=1, keepdims=True)
        self._core_mm = model.oriented_points()[::3, :3] * (0.85, 0.85, 1)

    def __call__(self, fit: FaceFit, view: RangeView, frame: Frame) -> Array:
        """The same for a scan and its mirror image."""
        gap, pose = fit.gap_mm, view.pose @ fit.pose
        kinds = [fit.bare, np.logaddexp(0, fit.evidence) / 3, gap > 5, gap < -12, np.isnan(gap)]
        pooled = self._pools @ np.array(kinds, np.float32).T
        for pair in _PAIRS:
            pooled[pair,] = pooled[pair,][np.argsort(pooled[pair, 0])]
        towards = pose[:3, 3] @ pose[:3, :3] / np.linalg.norm(pose[:3, 3])
        bearing = [abs(towards[0]), towards[1], abs(pose[0, 1]), np.log(max(pose[2, 3] / frame.camera.fx, 1) / CELL_MM)]
        shape = [np.log(0.05 + np.mean(part**2)) for part in np.split(fit.shape, [6, 20])]
        others = [*bearing, *shape, *self._closeness(fit), self._seen_through(frame, pose)]
        return np.r_[pooled.ravel(), others, _surroundings(view, fit.pose)].astype(np.float32)

    def _closeness(self, fit: FaceFit) -> list[float]:
        """On the bare part: how large the misfit is, and how much relief there is to set it against."""
        model, weights = self._model, fit.bare / (fit.bare.sum() + 1e-3)
        slopes = bent(model.mean, model.modes, fit.shape)[1:]
        tilt = weights @ np.nan_to_num(1 - fit.agreement) + 1e-3
        curved = fit.bare * model.salience**2 / (fit.bare @ model.salience**2 + 1e-9)
        spread = np.square(slopes - (slopes @ weights)[:, None]) @ weights
        return np.log(
            [
                tilt,
                curved @ np.nan_to_num(1 - fit.agreement) + 1e-3,
                weights @ np.nan_to_num(np.abs(fit.gap_mm)) + 0.05,
                weights @ model.salience * len(weights) + 0.1,
                fit.bare.mean() + 0.02,
                *(spread + 0.01),
            ]
        ).tolist()

    def _seen_through(self, frame: Frame, pose: Array) -> float:
        """The share of the face's place past which the camera sees, as it does beside a wrist."""
        points = transform(pose, self._core_mm)
        points = points[points[:, 2] > 1]
        columns, rows = np.round(frame.camera.project(points)).astype(int).T
        inside = (rows >= 0) & (rows < frame.depth.shape[0]) & (columns >= 0) & (columns < frame.depth.shape[1])
        beyond = frame.depth[rows[inside], columns[inside]] * frame.unit_mm > points[inside, 2] + 35
        return float(np.sqrt(beyond.sum() / len(self._core_mm)))


def _surroundings(view: RangeView, pose: Array) -> Array:
    """For each ring's arcs, the shares where the surface is at the ring's depth, and before it."""
    behind = view.behind(transform(pose, _RINGS_MM.reshape(-1, 3))).reshape(len(_RINGS_MM), -1)
    kinds = np.array([np.abs(behind) <= 30, behind < -30])
    below, above, left, right = (kinds[..., arc].mean(axis=-1) for arc in _ARCS)
    return np.ravel([below, above, np.minimum(left, right), np.maximum(left, right)])
