"""Occlusion removal: what the thesis's three detectors share, and the same from a true mask."""

from abc import ABC, abstractmethod
from dataclasses import replace

import cv2
import numpy as np

from depthgate.arrays import Array
from depthgate.frame import Camera
from depthgate.geometry.grid import OUTLINE
from depthgate.geometry.rigid import transform
from depthgate.papers.geometry.curvature import STEP_EDGE_MM, spread
from depthgate.papers.geometry.range_image import FACE
from depthgate.stages import Face


def without(face: Face, covered: Array) -> Face:
    """The face with the covered cells, and those with no reading, marked as not visible."""
    visible = np.where(OUTLINE, np.isfinite(face.layers["surface"]) & ~covered, np.nan).astype(np.float32)
    return replace(face, layers=face.layers | {"visible": visible}, occluded=1 - float(np.nanmean(visible)))


def truly_covered(face: Face, camera: Camera, occluder: Array) -> Array:
    """The cells of the face grid whose reading comes from a pixel that is marked in the scan's true mask."""
    pixels = np.round(camera.project(transform(face.pose, FACE.points_mm(face.layers["surface"]))))
    inside = OUTLINE & ((pixels >= 0) & (pixels < occluder.shape[::-1])).all(axis=-1)
    covered = np.zeros(FACE.shape, bool)
    covered[inside] = occluder[tuple(pixels[inside].astype(int).T[::-1])]
    # Cleaning spreads an occluder's rim and joins fingers, and one such cell lies centimetres off the face.
    surface, square = face.layers["surface"], np.ones((3, 3), np.uint8)
    rim = (spread(surface, 3) > STEP_EDGE_MM) | (cv2.dilate(np.isnan(surface).astype(np.uint8), square) > 0)
    near = cv2.dilate(covered.astype(np.uint8), square, iterations=2)
    return inside & (covered | (rim & (near > 0)) | (cv2.erode(near, square, iterations=2) > 0))


class Detector(ABC):
    needs = frozenset({"surface"})
    gives = frozenset({"visible"})

    @abstractmethod
    def covered(self, surface: Array) -> Array:
        """Which cells of the face grid have a reading that is not of the face."""

    def mask(self, face: Face) -> Face:
        return without(face, self.covered(face.layers["surface"]))
