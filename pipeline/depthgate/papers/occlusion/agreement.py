"""How well an occlusion mask agrees with the true one (Alyuz, equations 6.21 to 6.23)."""

import numpy as np

from depthgate.arrays import Array

MIN_TRUE_CELLS = 30
"""A scan with fewer covered cells is clear, and has no recall to speak of."""


def mask_agreement(found: Array, true: Array) -> tuple[float, float, float]:
    """Precision, recall and F1 for one scan; NaN for a clear one. Finding nothing has precision 0."""
    hits, claimed, present = int((found & true).sum()), int(found.sum()), int(true.sum())
    if present < MIN_TRUE_CELLS:
        return np.nan, np.nan, np.nan
    return hits / max(claimed, 1), hits / present, 2 * hits / (claimed + present)
