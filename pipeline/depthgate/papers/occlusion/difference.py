"""The baseline detector (Alyuz, section 6.1.1): a threshold on the difference from the average face."""

from dataclasses import dataclass

import cv2
import numpy as np

from depthgate.arrays import Array
from depthgate.geometry.grid import OUTLINE
from depthgate.papers.occlusion.removal import Detector

SPECK_CELLS = 6


@dataclass(frozen=True, eq=False)
class DifferenceDetector(Detector):
    mean_mm: Array
    threshold_mm: float = 8.0

    def covered(self, surface: Array) -> Array:
        far = OUTLINE & (np.abs(surface - self.mean_mm) > self.threshold_mm)
        _, labels, statistics, _ = cv2.connectedComponentsWithStats(far.astype(np.uint8))
        far &= statistics[labels, cv2.CC_STAT_AREA] > SPECK_CELLS
        grown = cv2.dilate(far.astype(np.uint8), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) > 0
        return grown & OUTLINE & np.isfinite(surface)
