"""Whether a frame's pixels are fine enough to show a face."""

import numpy as np

from depthgate.frame import Frame

COARSEST_PIXEL_MM = 4.5
"""Farther off than this, a face has too few pixels to be told from another."""
_SAMPLES_ACROSS = 32
_FOREGROUND_SHARE = 0.03


def face_range_mm(frame: Frame) -> float:
    """The greatest distance at which this camera resolves a face."""
    return COARSEST_PIXEL_MM * min(frame.camera.fx, frame.camera.fy)


def coarseness(frame: Frame) -> str | None:
    """In words, that even the foreground in the middle of the picture is too far off for its pixels, if it is."""
    rows, columns = frame.depth.shape
    step = max(min(rows, columns) // _SAMPLES_ACROSS, 1)
    middle = frame.depth[rows // 8 : rows - rows // 4 : step, columns // 4 : columns - columns // 4 : step]
    readings = np.sort(middle[(middle > 0) & (middle < np.inf)])
    if not readings.size:
        return None
    nearest_mm, range_mm = float(readings[int(_FOREGROUND_SHARE * readings.size)]) * frame.unit_mm, face_range_mm(frame)
    if nearest_mm <= range_mm:
        return None
    return (
        f"the pixels are too coarse: {COARSEST_PIXEL_MM * nearest_mm / range_mm:.1f} mm wide at {nearest_mm:,.0f} mm, "
        f"and a face needs {COARSEST_PIXEL_MM:g} mm or finer; come within {range_mm:,.0f} mm, or use more pixels"
    )


def explained(no_face: str, frame: Frame) -> str:
    """A message that no face was found, with the reason if that is the frame's resolution."""
    return f"{no_face}; {reason}" if (reason := coarseness(frame)) else no_face
