"""Heads from ICT-FaceKit (USC Institute for Creative Technologies, MIT licence), which depthgate does not ship."""

import zipfile
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import sparse

from depthgate.arrays import Array, Arrays
from depthgate.errors import InputError
from depthgate.simulation.meshes import Random

_VERTICES, _FACE_END, _TEETH = 24591, 9409, slice(14062, 21451)
_LANDMARKS = (1914, 4114, 1507, 1528, 3742, 3721, 978, 4857, 1140, 3360, 1147, 5708, 0, 6213, 5518, 966)
_ORIGIN_MM = np.array([0, 4, 105])
_HALF_TURN = np.array([1, -1, -1], np.float32)

# Each expression's shapes at full strength. A name without a side stands for both.
_RECIPES: dict[str, dict[str, float]] = {
    "neutral": {},
    "smile": {"mouthSmile": 0.9, "cheekRaiser": 0.4, "cheekSquint": 0.3, "mouthDimple": 0.2, "eyeSquint": 0.3},
    "laugh": {"mouthSmile": 0.9, "cheekRaiser": 0.6, "jawOpen": 0.3, "mouthUpperUp": 0.5, "mouthLowerDown": 0.5},
    "talk": {"jawOpen": 0.3, "mouthFunnel": 0.2, "mouthLowerDown": 0.3, "mouthStretch": 0.15},
    "gape": {"jawOpen": 0.85, "mouthUpperUp": 0.2, "mouthStretch": 0.2, "mouthFunnel": 0.15},
    "frown": {"browDown": 0.9, "mouthFrown": 0.6, "mouthPress": 0.4, "mouthShrugLower": 0.4, "eyeSquint": 0.4},
    "surprise": {"browInnerUp": 0.9, "browOuterUp": 0.9, "eyeWide": 0.8, "jawOpen": 0.35},
    "disgust": {"noseSneer": 0.8, "mouthUpperUp": 0.5, "browDown": 0.6, "cheekSquint": 0.5},
    "pout": {"mouthPucker": 0.7, "cheekPuff": 0.35, "mouthShrugUpper": 0.2, "jawForward": 0.15},
    "eyes-closed": {"eyeBlink": 1.0, "browDown": 0.15, "cheekSquint": 0.15},
}
_WARPS = ((42.0, 1.1), (19.0, 0.6), (9.0, 0.25))
"""Reach and size in millimetres of the smooth warps that take a head out of the kit's linear span."""


class IctHeads:
    """`variety` scales the warps; at 0 the heads are the kit's own."""

    def __init__(self, path: Path, variety: float = 1.0) -> None:
        try:
            kit = _read_checkout(path) if path.is_dir() else dict(np.load(path, allow_pickle=False))
            mean, triangles, self._names = kit["mean"], kit["triangles"], kit["expression_names"].tolist()
            identity, expression = kit["identity"], kit["expression"]
        except (OSError, KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{path}: not an ICT-FaceKit checkout or packed head model ({error})") from error
        if mean.shape != (_VERTICES, 3):
            raise InputError(f"{path}: the head has {len(mean)} vertices, and ICT-FaceKit's has {_VERTICES}")
        mean = (mean - _ORIGIN_MM) * _HALF_TURN
        seen = mean[:, 1] < 122  # the shoulders would turn with the head
        seen[_TEETH] &= mean[_TEETH, 2] < 12
        place = np.cumsum(seen) - 1
        self.triangles = place[triangles[seen[triangles].all(axis=1)]].astype(np.int32)
        self.landmarks = place[list(_LANDMARKS)]
        self._mean = mean[seen].astype(np.float32)
        self._identity = (identity[:, seen] * _HALF_TURN).reshape(len(identity), -1)
        self._expression = (expression[:, seen] * _HALF_TURN).reshape(len(expression), -1)
        self._variety = variety

    @property
    def code_size(self) -> int:
        return len(self._identity) + 1 + 3 * self._warps.shape[1]

    def neutral(self, code: Array) -> Array:
        modes = len(self._identity)
        vertices = self._mean + (code[:modes].astype(np.float32) @ self._identity).reshape(-1, 3)
        warp = self._warps @ code[modes + 1 :].reshape(-1, 3).astype(np.float32)
        warp[:, 0] *= np.tanh(self._mean[:, 0] / 15)  # symmetric: the two sides move apart or together
        return vertices + self._variety * np.exp(0.35 * code[modes]) * warp

    def expression(self, name: str, rng: Random) -> Array:
        weights, strength = np.zeros(len(self._names)), rng.uniform(0.4, 1.1)
        for shape, full in _RECIPES[name].items():
            weight = strength * full * rng.uniform(0.5, 1.3)
            for i, candidate in enumerate(self._names):
                if candidate.partition("_")[0] == shape:
                    weights[i] = weight * rng.uniform(0.85, 1.15)
        stray = rng.choice(len(weights), 5, replace=False)
        weights[stray] += rng.exponential(0.04 if name == "neutral" else 0.1, len(stray))
        used = np.flatnonzero(weights)
        return (np.minimum(weights[used], 1).astype(np.float32) @ self._expression[used]).reshape(-1, 3)

    @cached_property
    def _warps(self) -> sparse.csr_array:
        """Vertices x bumps: mirrored pairs of bumps at every reach, and weaker single ones for asymmetry."""
        columns = []
        for reach_mm, size_mm in _WARPS:
            front = self._mean[:_FACE_END][self._mean[:_FACE_END, 2] < 70]
            centres = front[np.unique((front // (1.3 * reach_mm)).astype(int), axis=0, return_index=True)[1]]
            squared = (self._mean**2).sum(1)[:, None] - 2 * self._mean @ centres.T + (centres**2).sum(1)
            single = np.exp(-squared / reach_mm**2)
            paired = single + np.exp(-(squared + 4 * self._mean[:, :1] * centres[:, 0]) / reach_mm**2)
            for bumps, share in ((paired[:, centres[:, 0] >= 0], 1.0), (single[:, ::2], 0.3)):
                scale = share * size_mm / np.sqrt(np.median((bumps[:_FACE_END] ** 2).sum(axis=1)))
                columns.append(sparse.csr_array(np.maximum(bumps - 0.01, 0) * np.float32(scale)))
        return sparse.hstack(columns, format="csr")


def _read_checkout(folder: Path) -> Arrays:
    """The kit's OBJ files, which are in centimetres, as the packed file's arrays."""
    folder = folder / "FaceXModel" if (folder / "FaceXModel").is_dir() else folder

    def fields(path: Path, key: str) -> list[list[str]]:
        return [line.split()[1:] for line in path.read_text().splitlines() if line.startswith(f"{key} ")]

    def vertices(path: Path) -> Array:
        return 10 * np.array(fields(path, "v")[:_VERTICES], np.float32)[:, :3]

    neutral = folder / "generic_neutral_mesh.obj"
    mean = vertices(neutral)
    polygons = [[int(corner.partition("/")[0]) - 1 for corner in face] for face in fields(neutral, "f")]
    triangles = np.array([(p[0], p[i], p[i + 1]) for p in polygons for i in range(1, len(p) - 1)])
    identities = sorted(folder.glob("identity*.obj"))
    expressions = sorted(set(folder.glob("*.obj")) - {neutral, *identities})
    return {
        "mean": mean,
        "triangles": triangles[(triangles < _VERTICES).all(axis=1)],  # the rest are lashes and tear films
        "identity": np.stack([vertices(path) - mean for path in identities]),
        "expression": np.stack([vertices(path) - mean for path in expressions]),
        "expression_names": np.array([path.stem for path in expressions]),
    }
