"""Spike removal, hole filling and smoothing: the preprocessing that both papers begin with."""

import cv2
import numpy as np

from depthgate.arrays import Array
from depthgate.compiled import compiled
from depthgate.frame import Camera, Frame
from depthgate.papers.geometry.curvature import smoothed, spread

SPIKE_MM = 9.0
SMOOTHING_MM = 1.5


@compiled
def _smooth_and_thin(depth: Array, stride: int, kernel: Array, tolerance_mm: float) -> Array:
    """Every `stride`th pixel, averaged with the neighbours that lie on the same surface. Zero is no reading."""
    rows, columns, reach = depth.shape[0], depth.shape[1], len(kernel) // 2
    out = np.zeros(((rows + stride - 1) // stride, (columns + stride - 1) // stride), np.float32)
    for row in range(0, rows, stride):
        for column in range(0, columns, stride):
            centre = depth[row, column]
            if centre == 0:
                continue
            total, weight = 0.0, 0.0
            for r in range(max(row - reach, 0), min(row + reach + 1, rows)):
                for c in range(max(column - reach, 0), min(column + reach + 1, columns)):
                    if abs(depth[r, c] - centre) < tolerance_mm:
                        share = kernel[r - row + reach] * kernel[c - column + reach]
                        total += share * depth[r, c]
                        weight += share
            out[row // stride, column // stride] = total / weight
    return out


def clean(frame: Frame, distance_mm: float, pitch_mm: float = 1.5) -> Frame:
    """The frame without spikes and pinholes, smoothed, and thinned to about `pitch_mm` a pixel at that distance."""
    depth, camera = np.nan_to_num(frame.depth_mm()), frame.camera
    pixel_mm = distance_mm / camera.fx
    median = cv2.medianBlur(depth, 5 if pixel_mm < 1.2 else 3)
    depth = np.where(np.abs(depth - median) > SPIKE_MM, median, depth)
    stride, sigma_px = max(1, round(pitch_mm / pixel_mm)), SMOOTHING_MM / pixel_mm
    reach = max(1, round(1.7 * sigma_px))
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma_px) ** 2)
    thinned = Camera(*(camera.as_array() / stride).tolist())
    return Frame(_smooth_and_thin(depth, stride, kernel, SPIKE_MM), thinned, to_input=frame.to_input)


def fill_holes(z_mm: Array, size: int = 3) -> Array:
    """Interpolate across gaps narrower than `size` cells. The shadow between two surfaces is left open."""
    known = np.isfinite(z_mm)
    enclosed = cv2.morphologyEx(known.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((size, size), np.uint8)) > 0
    fill = enclosed & ~known & (spread(z_mm, size + 2) < 5 * size)
    return np.where(fill, smoothed(z_mm, size / 3), z_mm)
