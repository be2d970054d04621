"""A sensor's frame as a picture: shaded depth, with the bare face and whatever covers it tinted."""

import cv2
import numpy as np

from depthgate.arrays import Array
from depthgate.frame import Frame
from depthgate.geometry.grid import OUTLINE, to_cells
from depthgate.geometry.rigid import invert, transform
from depthgate.stages import Face

WIDEST_PX = 640
BACKDROP, SURFACE, BARE, COVERED = np.array([(24, 17, 11), (228, 214, 200), (200, 236, 110), (50, 140, 255)], "f4")
"""Blue, green, red."""
FACE_RADIUS_MM = 130.0


def picture(frame: Frame, face: Face | None) -> bytes:
    """A JPEG."""
    step = -(-max(frame.depth.shape) // WIDEST_PX)
    depth = frame.depth_mm()[::step, ::step]
    known = np.isfinite(depth)
    filled = np.where(known, depth, np.float32(0))
    blurred, weight = (cv2.GaussianBlur(layer.astype(np.float32), (0, 0), 1) for layer in (filled, known))
    smooth = blurred / np.maximum(weight, 1e-3)
    cell_mm = np.maximum(smooth, 1) * np.float32(step / frame.camera.fx)
    across, down = (cv2.Sobel(smooth, -1, x, 1 - x, scale=1 / 8) / cell_mm for x in (1, 0))
    light = ((0.85 - 0.35 * across - 0.4 * down) / np.sqrt(1 + across**2 + down**2)).clip(0, 1)
    near_mm = face.nose_mm[2] if face else np.percentile(depth[known][::7], 2) if known.any() else 1
    light = (0.2 + 0.8 * light) * (np.float32(near_mm) / np.maximum(smooth, 1)).clip(0, 1) ** 2 * known
    colours = np.tile(SURFACE, (*depth.shape, 1))
    if face is not None:
        _tint(colours, depth, step, frame, face)
    image = BACKDROP + light[..., None] * (colours - BACKDROP)
    return cv2.imencode(".jpg", image.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


def _tint(colours: Array, depth: Array, step: int, frame: Frame, face: Face) -> None:
    """Each pixel takes the mask's value where its ray meets the face, so a hand well in front is tinted too."""
    if (visible := face.layers.get("visible")) is None or visible.shape != OUTLINE.shape:
        return
    centre_mm = face.pose[:3, 3]
    middle, reach = frame.camera.project(centre_mm) / step, FACE_RADIUS_MM * frame.camera.fx / centre_mm[2] / step
    (left, top), (right, bottom) = (np.clip(middle + way, 0, depth.shape[::-1]).astype(int) for way in (-reach, reach))
    if left == right or top == bottom:
        return
    rows, columns = np.mgrid[top:bottom, left:right]
    z_mm = np.nan_to_num(depth[rows, columns], nan=1e4).clip(face.nose_mm[2], None)
    cells = to_cells(transform(invert(face.pose), frame.camera.unproject(columns * step, rows * step, z_mm)))
    layers = np.dstack([np.nan_to_num(visible, nan=1), np.isfinite(visible)]).astype(np.float32)
    bare, within = cv2.split(cv2.remap(layers, cells[..., :2].astype(np.float32), None, cv2.INTER_LINEAR))
    share = np.clip(bare / np.maximum(within, 1e-3), 0, 1)[..., None]
    weight = (within * (cells[..., 2] < 90))[..., None]
    colours[top:bottom, left:right] += weight * (share * BARE + (1 - share) * COVERED - SURFACE)
