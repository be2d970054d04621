"""The packaged population: statistics of the heads that the default model was trained on."""

from pathlib import Path

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.models import read_model
from depthgate.simulation.ict import IctHeads
from depthgate.simulation.meshes import Random
from depthgate.simulation.people import Population


class StatisticalHeads:
    """A mean and principal components for identity, and the same for each expression."""

    def __init__(self, statistics: Arrays) -> None:
        self.triangles, self.landmarks = statistics["triangles"], statistics["landmarks"]
        self._mean, self._identity = statistics["mean"], statistics["identity"].astype(np.float32)
        self._statistics = statistics
        self.code_size = len(self._identity)

    def neutral(self, code: Array) -> Array:
        return self._mean + np.tensordot(code.astype(np.float32), self._identity, 1)

    def expression(self, name: str, rng: Random) -> Array:
        modes = self._statistics[f"expression/{name}"].astype(np.float32)
        return modes[0] + np.tensordot(rng.uniform(-1.7, 1.7, len(modes) - 1).astype(np.float32), modes[1:], 1)


def load_heads(path: Path | None = None) -> Population:
    """The packaged population, or ICT-FaceKit from its packed file or a checkout."""
    return StatisticalHeads(read_model("heads").part("heads")) if path is None else IctHeads(path)
