"""What a person can do to be seen better."""

import numpy as np

from depthgate.arrays import Array
from depthgate.geometry.grid import GRID_Y_MM, OUTLINE
from depthgate.stages import Face

LOOK = "look at the camera"
TOO_FAR_MM, TOO_NEAR_MM = 1100.0, 250.0
MOST_TURNED_DEG = 30.0
MOST_COVERED = 0.2
BANDS = {
    "raise your hat or move your hair": GRID_Y_MM < -50,
    "uncover your eyes": (GRID_Y_MM >= -50) & (GRID_Y_MM < -10),
    "lower your scarf, mask or hand": GRID_Y_MM >= 15,
}


def turned_deg(pose: Array) -> float:
    """How far the face is from looking straight into the camera."""
    return float(np.degrees(np.arccos(np.clip(pose[:3, 2] @ pose[:3, 3] / np.linalg.norm(pose[:3, 3]), -1, 1))))


def hint_for(face: Face) -> str | None:
    """None if the view is good."""
    if face.nose_mm[2] > TOO_FAR_MM:
        return "step closer"
    if face.nose_mm[2] < TOO_NEAR_MM:
        return "step back"
    if turned_deg(face.pose) > MOST_TURNED_DEG:
        return LOOK
    if face.occluded <= MOST_COVERED:
        return None
    if (visible := face.layers.get("visible")) is not None and visible.shape == OUTLINE.shape:
        hidden = {hint: (visible[band & OUTLINE] < 0.5).mean() for hint, band in BANDS.items()}
        second, most = sorted(hidden, key=hidden.__getitem__)[-2:]
        if hidden[most] > 1.3 * hidden[second]:
            return most
    return "uncover your face"
