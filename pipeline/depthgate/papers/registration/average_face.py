"""The average face model (Alyuz, section 3.2.3), to which every scan is registered."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.geometry.grid import CELL_MM, OUTLINE
from depthgate.geometry.rigid import fit_rigid, invert, transform
from depthgate.papers.geometry.curvature import normals, smoothed, weighted_shape_index
from depthgate.papers.geometry.gappy import GappyPca
from depthgate.papers.geometry.range_image import FACE, resample_face
from depthgate.scan import LANDMARKS
from depthgate.stages import Face

NOSE_LANDMARKS = ("eye_inner_left", "eye_inner_right", "nose_tip", "nose_wing_left", "nose_wing_right")
"""The five that the thesis aligns by."""


def landmark_rows(landmarks_mm: Mapping[str, Array]) -> Array:
    """In the order of LANDMARKS, NaN where missing."""
    return np.array([landmarks_mm.get(name, np.full(3, np.nan)) for name in LANDMARKS], np.float64)


def small_motions(z_mm: Array) -> Array:
    """Cells x 6: how a face's z inside the outline changes with a small turn or shift."""
    points, directions = FACE.points_mm(z_mm)[OUTLINE], normals(smoothed(z_mm, 0.7), CELL_MM)[OUTLINE]
    return (np.c_[np.cross(points, directions) / 50, directions] / directions[:, 2:]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class AverageFace:
    z_mm: Array
    """On the whole face grid."""
    modes_mm: Array
    """Rows x columns x modes: the main ways in which faces differ from it, each one standard deviation long."""
    shapes: GappyPca
    """Of the landmarks in the face frame."""
    patch_thresholds: Array
    """The least correlation at which each of LANDMARK_PATCHES is valid."""

    @cached_property
    def landmarks_mm(self) -> Array:
        return self.shapes.mean.reshape(-1, 3).astype(np.float64)

    @cached_property
    def points_mm(self) -> Array:
        return FACE.points_mm(self.z_mm)

    @cached_property
    def normals(self) -> Array:
        return normals(smoothed(self.z_mm, 0.7), CELL_MM).astype(np.float64)

    @cached_property
    def shape_map(self) -> Array:
        return weighted_shape_index(self.z_mm, CELL_MM)

    @cached_property
    def motions(self) -> Array:
        return small_motions(self.z_mm)

    def pose_from(self, landmarks: Array) -> Array:
        """Procrustes alignment, without scaling, to the three or more `landmark_rows` that are known."""
        known = np.isfinite(landmarks[:, 0])
        return fit_rigid(self.landmarks_mm[known], landmarks[known])

    def completed(self, landmarks: Array) -> Array:
        """`landmark_rows` with the missing ones estimated by partial Gappy PCA (section 5.3.4)."""
        pose = self.pose_from(landmarks)
        return transform(pose, self.shapes.complete(transform(invert(pose), landmarks).ravel()).reshape(-1, 3))

    def face(self, points_mm: Array, pose: Array) -> Face:
        """The scan resampled at that pose. Until a detector has run, every cell with a reading counts as visible."""
        surface = resample_face(points_mm, pose, self.z_mm)
        visible = np.where(OUTLINE, np.isfinite(surface), np.nan).astype(np.float32)
        nose = transform(pose, self.landmarks_mm[LANDMARKS.index("nose_tip")])
        return Face(pose, nose, {"surface": surface, "visible": visible}, 1 - float(np.nanmean(visible)))

    def to_arrays(self) -> Arrays:
        own = {"z_mm": self.z_mm, "modes_mm": self.modes_mm.astype(np.float16), "thresholds": self.patch_thresholds}
        return own | self.shapes.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "AverageFace":
        modes = arrays["modes_mm"].astype(np.float32)
        return cls(arrays["z_mm"], modes, GappyPca.from_arrays(arrays), arrays["thresholds"])
