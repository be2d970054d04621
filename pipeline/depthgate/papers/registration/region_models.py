"""Chapter 4's registration: five landmarks, ICP to the average face, then ICP to each average region model."""

from dataclasses import replace

import numpy as np

from depthgate.arrays import Array
from depthgate.frame import Frame
from depthgate.geometry.grid import OUTLINE
from depthgate.geometry.rigid import fit_rigid, transform
from depthgate.papers.geometry.patches import PARTS
from depthgate.papers.geometry.range_image import FACE
from depthgate.papers.registration.average_face import NOSE_LANDMARKS, AverageFace
from depthgate.papers.registration.icp import align
from depthgate.papers.registration.scene import head_points
from depthgate.papers.registration.search import FaceCandidate, packaged_search
from depthgate.papers.registration.symmetry import find_landmarks
from depthgate.stages import Face, Zone

PART_MASKS = np.repeat(np.eye(len(PARTS), dtype=bool), [cells.sum() for cells in PARTS.values()], axis=1)
"""Parts x entries of the `parts` layer, which holds each part's depths in turn."""
MAX_DEPARTURE_MM = 15.0
"""The method has no occlusion detector, but a reading this far from the average face is outside its crop."""
MAX_LANDMARK_ERROR_MM = 6.0


class RegionRegistration:
    """The landmarks and the whole-face ICP assume a bare face, and an occluder leads them off. So the regions' ICP
    starts from the search's pose, unless `by_landmarks`."""

    gives = frozenset({"surface", "visible", "parts"})

    def __init__(self, average: AverageFace, by_landmarks: bool = False) -> None:
        self.average, self.search, self.by_landmarks = average, packaged_search(), by_landmarks
        own = find_landmarks(average.z_mm)
        self._own = np.array([own.get(name, np.full(3, np.nan)) for name in NOSE_LANDMARKS])

    def register(self, frame: Frame, zone: Zone, start: Face | None = None) -> Face | None:
        candidate = self.search.find(frame, zone)
        if candidate is None:
            return None
        if self.by_landmarks:
            return self.refine(candidate.points_mm, self.coarse_pose(candidate))
        return self.by_region(candidate.points_mm, candidate.pose)

    def landmarks(self, candidate: FaceCandidate) -> dict[str, Array]:
        """In the camera frame."""
        found = find_landmarks(FACE.resample(candidate.points_mm, candidate.pose))
        return {name: transform(candidate.pose, point) for name, point in found.items()}

    def coarse_pose(self, candidate: FaceCandidate) -> Array:
        """By Procrustes to the same landmarks as found on the average face, if all five are there and agree."""
        found = np.array(list(self.landmarks(candidate).values()))
        if len(found) == len(NOSE_LANDMARKS) and np.isfinite(self._own).all():
            pose = fit_rigid(self._own, found)
            if np.linalg.norm(transform(pose, self._own) - found, axis=1).max() < MAX_LANDMARK_ERROR_MM:
                return pose
        return candidate.pose

    def refine(self, points_mm: Array, pose: Array) -> Face:
        """From a rough pose."""
        if self.by_landmarks:
            return self.by_region(points_mm, align(self.average, OUTLINE, points_mm, pose))
        return self.by_region(points_mm, self.search.refined(points_mm, pose))

    def at_pose(self, frame: Frame, pose: Array) -> Face:
        """Registering each region from there is part of this method's matching."""
        return self.by_region(head_points(frame, pose[:3, 3]), pose)

    def by_region(self, points_mm: Array, pose: Array) -> Face:
        face, parts = self.average.face(points_mm, pose), []
        resampled = transform(pose, FACE.points_mm(face.layers["surface"]))
        for cells in PARTS.values():
            depths = FACE.resample(points_mm, align(self.average, cells, resampled, pose))[cells]
            parts.append(np.where(np.abs(depths - self.average.z_mm[cells]) < MAX_DEPARTURE_MM, depths, np.nan))
        layer = np.concatenate(parts).astype(np.float32)
        return replace(face, layers=face.layers | {"parts": layer}, occluded=float(np.isnan(layer).mean()))


def by_part(image: Array) -> Array:
    """An image on the face grid, in the order of the `parts` layer."""
    return np.concatenate([image[cells] for cells in PARTS.values()])


def part_depths(face: Face) -> Array:
    """The method has no mask of its own, but heeds one that it is given."""
    return np.where(by_part(face.layers["visible"]) > 0.5, face.layers["parts"], np.float32("nan"))
