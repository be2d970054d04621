"""Occlusion from a net that reads how the scan departs from the face just fitted to it."""

import time
from dataclasses import dataclass, replace

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.default.net import Net
from depthgate.geometry.grid import OUTLINE
from depthgate.stages import Face

NO_READING_MM = 500.0


def inspector_input(layers: Arrays) -> Array:
    residual = np.clip(layers["surface"] - layers["fitted"], -200, 200)
    residual[np.isnan(residual)] = NO_READING_MM
    return np.stack([residual, layers["fitted"], layers["facing"]])


@dataclass(frozen=True, eq=False)
class Inspection:
    bare: Array
    """The chance that each cell's reading is of the bare head."""
    covered: Array
    """The chance that something hides the cell, whether or not the sensor gave a reading of it."""
    is_face: float
    """The chance that this is a face at all, and that the fit has found its pose."""
    spent_ms: float


class Inspector:
    needs = frozenset({"facing", "bare", "covered"})
    gives = frozenset({"visible"})

    def __init__(self, onnx: Array) -> None:
        self._net = Net(onnx)

    def inspect(self, layers: Arrays) -> Inspection:
        began = time.perf_counter()
        (bare, covered), is_face = self._net(inspector_input(layers))
        bare = np.where(np.isnan(layers["surface"]), np.float32(0), bare)
        return Inspection(bare, covered, float(is_face), 1000 * (time.perf_counter() - began))

    def mask(self, face: Face) -> Face:
        """From the `bare` and `covered` layers, for which the registration has run `inspect`."""
        in_view = face.layers["facing"] * OUTLINE
        occluded = float(in_view[face.layers["covered"] > 0.5].sum() / max(in_view.sum(), 1))
        visible = np.where(OUTLINE, face.layers["bare"], np.float32("nan"))
        return replace(face, layers=face.layers | {"visible": visible}, occluded=occluded)
