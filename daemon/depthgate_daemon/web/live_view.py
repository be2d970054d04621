"""A sensor's frame as a picture: shaded depth, with the bare face and whatever covers it tinted."""

import cv2
import numpy as np

from depthgate.arrays import Array
from depthgate.frame import Frame
from depthgate.geometry.grid import OUTLINE, to_cells
from depthgate.geometry.rigid import invert, transform
from depthgate.stages import Face
from depthgate_evaluation.shading import shade

WIDEST_PX = 640
BACKDROP, SURFACE, BARE, COVERED = np.array([(24, 17, 11), (228, 214, 200), (200, 236, 110), (50, 140, 255)], "f4")
"""Blue, green, red."""
FACE_RADIUS_MM = 130.0
TINT_PX = 64
"""The mask is no finer than this, so it is worked out at about this size and enlarged."""
PALETTE = (BACKDROP + np.linspace(0, 1, 256)[:, None, None] * (SURFACE - BACKDROP)).astype(np.uint8)


def picture(frame: Frame, face: Face | None, widest_px: int = WIDEST_PX) -> bytes:
    """A JPEG. It is made in the supervisor while frames flow, so it must be cheap."""
    step = -(-max(frame.depth.shape) // widest_px)
    depth = frame.depth[::step, ::step] * np.float32(frame.unit_mm)
    known = (depth > 0) & (depth < np.inf)
    depth[~known] = 0
    blurred, weight = (cv2.GaussianBlur(layer, (5, 5), 1) for layer in (depth, known.astype(np.float32)))
    smooth = cv2.max(cv2.divide(blurred, cv2.max(weight, 1e-3)), 1)
    sample = depth[::4, ::4][known[::4, ::4]]
    near_mm = face.nose_mm[2] if face else np.percentile(sample, 2) if sample.size else 1
    light = 0.2 + 0.8 * shade(smooth, smooth * np.float32(step / frame.camera.fx))
    light *= cv2.min(np.float32(near_mm) / smooth, 1) ** 2 * known
    image = cv2.applyColorMap(cv2.convertScaleAbs(light, alpha=255), PALETTE)
    if face is not None:
        _tint(image, light, smooth, step, frame, face)
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def _tint(image: Array, light: Array, depth: Array, step: int, frame: Frame, face: Face) -> None:
    """Each pixel takes the mask's value where its ray meets the face, so a hand well in front is tinted too."""
    if (visible := face.layers.get("visible")) is None or visible.shape != OUTLINE.shape:
        return
    centre_mm = face.pose[:3, 3]
    middle, reach = frame.camera.project(centre_mm) / step, FACE_RADIUS_MM * frame.camera.fx / centre_mm[2] / step
    (left, top), (right, bottom) = (np.clip(middle + way, 0, depth.shape[::-1]).astype(int) for way in (-reach, reach))
    if left == right or top == bottom:
        return
    rows, columns = np.meshgrid(*(_spread(*ends) for ends in ((top, bottom), (left, right))), indexing="ij")
    z_mm = depth[rows, columns].clip(face.nose_mm[2], None)
    cells = to_cells(transform(invert(face.pose), frame.camera.unproject(columns * step, rows * step, z_mm)))
    layers = np.dstack([np.nan_to_num(visible, nan=1), np.isfinite(visible)]).astype(np.float32)
    bare, within = cv2.split(cv2.remap(layers, cells[..., :2].astype(np.float32), None, cv2.INTER_LINEAR))
    share = np.clip(bare / np.maximum(within, 1e-3), 0, 1)[..., None]
    weight = (within * (cells[..., 2] < 90))[..., None]
    tint = cv2.resize(weight * (share * BARE + (1 - share) * COVERED - SURFACE), (right - left, bottom - top))
    box = np.s_[top:bottom, left:right]
    image[box] = cv2.add(image[box], tint * cv2.merge([light[box]] * 3), dtype=cv2.CV_8U)


def _spread(first: int, end: int) -> Array:
    return (first + (np.arange(TINT_PX) + 0.5) * (end - first) / TINT_PX).astype(int)
