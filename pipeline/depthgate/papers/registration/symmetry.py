"""Five landmarks from the face's symmetry and curvature (Alyuz, section 4.1.1)."""

import cv2
import numpy as np

from depthgate.arrays import Array
from depthgate.geometry.grid import CELL_MM, GRID_X_MM, GRID_Y_MM, OUTLINE
from depthgate.papers.geometry.curvature import Curvature, smoothed
from depthgate.papers.geometry.range_image import FACE
from depthgate.papers.registration.average_face import NOSE_LANDMARKS

WINDOW_CELLS = 8
ROLLS_DEG = range(-12, 13, 2)
SADDLE_RUT = 0.375


def symmetry_map(shape_index: Array) -> Array:
    """Equation 4.1, as a mean: low where the window is its own mirror image."""
    columns, reach = shape_index.shape[1], WINDOW_CELLS
    padded = np.pad(shape_index, ((0, 0), (reach, reach)), constant_values=np.nan)
    gaps = [padded[:, reach - n :][:, :columns] - padded[:, reach + n :][:, :columns] for n in range(1, reach + 1)]
    return cv2.blur(np.nan_to_num(np.abs(gaps), nan=0.25).mean(axis=0), (1, 2 * reach + 1))


def symmetry_axis(shape_index: Array) -> tuple[float, float]:
    """The x at which the most symmetric line crosses y = 0, and its slope against y."""
    asymmetry, heights = symmetry_map(shape_index).astype(np.float32), np.arange(-60.0, 60.0, CELL_MM)
    offsets, slopes = (a.reshape(-1, 1) for a in np.meshgrid(np.arange(-15.0, 15.5), np.tan(np.radians(ROLLS_DEG))))
    columns = ((offsets + slopes * heights - FACE.left_mm) / CELL_MM).astype(np.float32)
    rows = np.broadcast_to((heights - FACE.top_mm) / CELL_MM, columns.shape).astype(np.float32)
    best = cv2.remap(asymmetry, columns, rows, cv2.INTER_LINEAR).sum(axis=1).argmin()
    return float(offsets[best, 0]), float(slopes[best, 0])


def find_landmarks(surface: Array) -> dict[str, Array]:
    """Those of NOSE_LANDMARKS that can be found on a roughly frontal face, in the face grid's frame."""
    z = smoothed(surface, 1.2)
    curvature, points, found = Curvature.of(z, CELL_MM), FACE.points_mm(z), {}
    index, known = curvature.shape_index, OUTLINE & np.isfinite(surface + curvature.gaussian)
    offset, slope = symmetry_axis(index)
    across = GRID_X_MM - offset - slope * GRID_Y_MM

    def pick(name: str, cells: Array, merit: Array) -> None:
        """The centre of the best few cells, which is finer than the grid."""
        if (cells := cells & known).any():
            best = points[cells][np.argsort(-merit[cells], kind="stable")[:4]]
            found[name] = best[np.linalg.norm(best - best[0], axis=1) < 3 * CELL_MM].mean(axis=0)

    profile = known & (np.abs(across) < CELL_MM) & (np.abs(GRID_Y_MM) < 30)
    if profile.any():
        pick("nose_tip", profile & (index > 0.5), (z[profile].max() - z) ** 2 * curvature.gaussian)
    if "nose_tip" not in found:
        return {}
    below = GRID_Y_MM - found["nose_tip"][1]
    for side, sign in (("left", -1), ("right", 1)):
        out = sign * across
        pit = (out > 8) & (out < 26) & (below > -45) & (below < -18) & (index < 0.5)
        pick(f"eye_inner_{side}", pit, curvature.gaussian)
        border = (out > 8) & (out < 26) & (below > 3) & (below < 20) & (np.abs(index - SADDLE_RUT) < 0.125)
        pick(f"nose_wing_{side}", border, curvature.curvedness)
    return {name: found[name] for name in NOSE_LANDMARKS if name in found}
