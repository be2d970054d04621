"""Depth as the eye would see it. The console calls this for every frame, so it imports nothing heavy."""

import cv2
import numpy as np

from depthgate.arrays import Array


def shade(depth_mm: Array, cell_mm: Array | float) -> Array:
    """Brightness from 0 to 1 in float32, lit from the upper left; 0 beside a NaN. `cell_mm` is a pixel's width."""
    depth, cell = np.asarray(depth_mm, np.float32), np.asarray(cell_mm, np.float32)
    across, down = (
        cv2.Sobel(depth, -1, x, 1 - x, ksize=1, scale=0.5, borderType=cv2.BORDER_REPLICATE) / cell for x in (1, 0)
    )
    light = (0.85 - 0.35 * across - 0.4 * down) / np.sqrt(1 + across**2 + down**2)
    return np.fmax(light, 0, out=light).clip(None, 1, out=light)
