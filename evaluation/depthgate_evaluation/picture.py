"""A picture of what a method made of one scan."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

from depthgate.arrays import Array
from depthgate.errors import InputError
from depthgate.frame import Frame
from depthgate.geometry.resolution import explained
from depthgate.geometry.rigid import transform
from depthgate.stages import Face
from depthgate_adapters.datasets.walk import is_picture
from depthgate_evaluation.shading import shade

FORMATS = ("png", "pdf", "svg")
VIEW_RADIUS_MM = 150.0
FACE_WIDTH_MM = 140.0
HAND_MM, HEAD_MM = 100.0, 150.0
"""How far the colour scale reaches before and behind the nose."""
AXES_MM = {"tab:red": (60, 0, 0), "tab:green": (0, 60, 0), "tab:blue": (0, 0, -60)}
COVERED, UNSEEN = np.array([0.95, 0.35, 0.1]), np.array([0.2, 0.3, 0.6])


def describe(frame: Frame, face: Face | None) -> dict[str, Any]:
    """The nose is on the input's own axes; the angles are from facing the camera that the picture shows."""
    height, width = frame.depth.shape
    facts = {"width": width, "height": height, "readings": round(float(np.mean(frame.depth_mm() > 0)), 3)}
    if face is None:
        return facts | dict.fromkeys(("nose_mm", "occluded", "yaw_deg", "pitch_deg", "roll_deg"))
    yaw, pitch, roll = Rotation.from_matrix(face.pose[:3, :3]).as_euler("YXZ", degrees=True).round(1).tolist()
    found = {"nose_mm": transform(frame.to_input, face.nose_mm).round(1).tolist(), "occluded": round(face.occluded, 3)}
    return facts | found | {"yaw_deg": yaw, "pitch_deg": pitch, "roll_deg": roll}


def draw(frame: Frame, face: Face | None, title: str, path: Path) -> None:
    """The file shows a face, so only its owner can read it."""
    kind = path.suffix[1:].lower()
    if kind not in FORMATS:
        raise InputError(f"{path}: a picture's name must end in .{', .'.join(FORMATS)}")
    if kind == "png" and path.is_file() and path.stat().st_size and not is_picture(path):
        raise InputError(f"{path} may be a depth image, and would be lost; choose another name")
    figure = Figure(figsize=(14, 4.2), layout="constrained")
    figure.suptitle(title if face else explained(f"{title}: no face found", frame), parse_math=False)
    panels = figure.subplots(1, 4 if face else 2)
    depth = frame.depth_mm()
    near, far = depth_range(depth, face)
    colours = colormaps["viridis_r"].with_extremes(over="0.75")
    figure.colorbar(panels[0].imshow(depth, cmap=colours, vmin=near, vmax=far), shrink=0.8, label="mm", extend="max")
    panels[1].imshow(_grey(depth, depth / frame.camera.fx))
    if face is not None:
        _draw_pose(panels[1], frame, face)
        _draw_aligned(panels[2], panels[3], face)
    titles = ["Scan", "Pose", "Aligned face", f"Covered: {face.occluded:.0%}"] if face else ["Scan", "Surface"]
    for panel, name in zip(panels, titles, strict=True):
        panel.set(title=name, xticks=[], yticks=[])
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        figure.savefig(file, format=kind)


def depth_range(depth_mm: Array, face: Face | None) -> tuple[float, float]:
    """For the colour scale: around the face or, without one, the nearest thing. A far wall must not set it."""
    readings = depth_mm[np.isfinite(depth_mm)]
    if not readings.size:
        return 0.0, 1.0
    nose = float(np.percentile(readings, 0.5)) + HAND_MM / 2 if face is None else float(face.nose_mm[2])
    close = readings[(readings >= nose - HAND_MM) & (readings <= nose + HEAD_MM)]
    near, far = np.percentile(close, [0.5, 99.5]).tolist() if close.size else (nose, nose)
    return near, max(far, near + 1)


def _grey(depth: Array, cell_mm: Array | float) -> Array:
    return np.dstack([shade(depth, cell_mm)] * 3)


def _draw_pose(panel: Axes, frame: Frame, face: Face) -> None:
    nose = frame.camera.project(face.nose_mm)
    for colour, axis in AXES_MM.items():
        tip = frame.camera.project(face.nose_mm + face.pose[:3, :3] @ axis)
        panel.plot(*np.transpose([nose, tip]), color=colour, linewidth=2)
    reach = VIEW_RADIUS_MM * frame.camera.fx / face.nose_mm[2]
    panel.set(xlim=(nose[0] - reach, nose[0] + reach), ylim=(nose[1] + reach, nose[1] - reach), facecolor="black")


def _draw_aligned(aligned: Axes, masked: Axes, face: Face) -> None:
    if (surface := face.layers.get("surface")) is None:
        aligned.text(0.5, 0.5, "this method has no aligned grid", ha="center")
        return
    shaded = _grey(surface, FACE_WIDTH_MM / surface.shape[1])
    aligned.imshow(shaded)
    if (visible := face.layers.get("visible")) is None:
        masked.text(0.5, 0.5, "this method makes no mask", ha="center")
        return
    hidden = 0.8 * (1 - np.nan_to_num(visible, nan=1))[..., None]
    tinted = (1 - hidden) * shaded + hidden * np.where(np.isnan(surface)[..., None], UNSEEN, COVERED)
    masked.imshow((tinted * np.where(np.isnan(visible), 0.3, 1)[..., None]).clip(0, 1))
    masked.set_xlabel("orange: covered; blue: no reading")
