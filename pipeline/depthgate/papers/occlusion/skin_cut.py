"""The thesis's graph cut with another regional term: the face search's log odds of bare skin.

The thesis's own term is a cell's distance from the average face. Hair and cloth lie within a few millimetres of the
skin, which is less than an unfamiliar face differs from the average.
"""

from dataclasses import dataclass

import numpy as np

from depthgate.arrays import Array
from depthgate.geometry.grid import OUTLINE
from depthgate.papers.occlusion.graph_cut import minimum_cut, steps
from depthgate.papers.occlusion.removal import Detector
from depthgate.papers.registration.skin import SkinFinder

LINK_WEIGHT = 1.0
BREAKING_STEP_MM = 2.5
"""Between neighbours' residuals: a mask's border costs nothing at such an edge."""
CAUTION = 0.5
"""In log odds. A covered cell that is kept does more harm than a bare one that is lost."""


@dataclass(frozen=True, eq=False)
class SkinCutDetector(Detector):
    finder: SkinFinder

    def covered(self, surface: Array) -> Array:
        found, known = self.finder.find(surface), OUTLINE & np.isfinite(surface)
        assert found.log_odds is not None
        bare = np.where(known, found.log_odds - CAUTION, 0)
        links = 1 - np.abs(steps(np.where(known, surface - found.fitted_mm, np.nan))) / BREAKING_STEP_MM
        return known & minimum_cut(np.maximum(-bare, 0), np.maximum(bare, 0), LINK_WEIGHT * np.fmax(links, 0))
