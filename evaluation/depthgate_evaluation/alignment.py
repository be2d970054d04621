"""A scan's aligned face and mask as plain arrays."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from depthgate.arrays import Array
from depthgate.errors import InputError, ModelError
from depthgate.frame import Frame
from depthgate.geometry.grid import GRID_X_MM, GRID_Y_MM
from depthgate.geometry.rigid import transform
from depthgate.methods import load_method
from depthgate.recogniser import Recogniser
from depthgate.scan import Scan
from depthgate.stages import Method
from depthgate_adapters.datasets import Entry
from depthgate_adapters.formats import read_frame

_method = lru_cache(4)(load_method)


@dataclass(frozen=True, eq=False)
class AlignedFace:
    depth_mm: Array
    """Rows x columns: z on the face grid, growing away from the viewer; NaN without a reading."""
    mask: Array
    """True where the cell shows bare face."""
    visible: Array
    """How surely it does, 0 to 1; NaN outside the face's outline."""
    pose: Array
    """4 x 4, from the face frame to the scan's own axes, in millimetres."""
    occluded: float
    """The share of the face that is covered."""

    def points_mm(self) -> Array:
        """The bare cells as N x 3 points on the scan's own axes."""
        return transform(self.pose, np.dstack([GRID_X_MM, GRID_Y_MM, self.depth_mm])[self.mask])


def align(scan: Frame | Scan | Entry | Path | str, method: Method | str = "default") -> AlignedFace | None:
    """The nearest face in a frame, a dataset's entry or a file, registered and masked. None if there is none."""
    if isinstance(scan, Entry | Path | str):
        scan = read_frame(scan.path if isinstance(scan, Entry) else scan)
    frame = scan.frame if isinstance(scan, Scan) else scan
    if not isinstance(frame, Frame):
        raise InputError(f"align takes a path, an entry or a Frame(depth, Camera(...)), not {type(scan).__name__}")
    recogniser = Recogniser(_method(method) if isinstance(method, str) else method)
    if (face := recogniser.observe(frame)) is None:
        return None
    if not {"surface", "visible"} <= face.layers.keys():
        raise ModelError(f"method {recogniser.method.name} gives no aligned surface and mask")
    depth, visible = face.layers["surface"], face.layers["visible"]
    return AlignedFace(depth, (visible > 0.5) & np.isfinite(depth), visible, frame.to_input @ face.pose, face.occluded)
