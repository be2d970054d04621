"""Any method with the default's registration, its mask or both, so that matchers can be compared on equal terms."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Protocol, runtime_checkable

import numpy as np

from depthgate.arrays import Array
from depthgate.errors import ModelError
from depthgate.frame import Frame
from depthgate.geometry.grid import GRID_X_MM, GRID_Y_MM, OUTLINE, to_cells
from depthgate.geometry.rigid import invert, transform
from depthgate.stages import Face, Method, Registration, Zone

BORROWABLE = ("registration", "occlusion")
"""The options that every method takes with the value `default`."""
SAME_SURFACE_MM = 6.0
_BARE = "borrowed_mask"


@runtime_checkable
class Resampler(Protocol):
    """A registration that can make its own layers at a given pose. One that cannot is replaced whole."""

    def at_pose(self, frame: Frame, pose: Array) -> Face: ...


@dataclass(frozen=True)
class _Mixed:
    own: Registration
    default: Method
    takes_pose: bool
    takes_mask: bool

    @property
    def gives(self) -> frozenset[str]:
        return self.own.gives | {_BARE} if self.takes_mask else self.own.gives

    def register(self, frame: Frame, zone: Zone, start: Face | None = None) -> Face | None:
        """There is no face unless the default finds it."""
        if self.takes_pose and isinstance(self.own, Resampler):
            lent = self.default.registration.register(frame, zone)
            face = lent and replace(self.own.at_pose(frame, lent.pose), nose_mm=lent.nose_mm)
        else:
            face = self.own.register(frame, zone, start)
            lent = face and self.default.registration.register(frame, zone, replace(face, layers={}))
        if face is None or lent is None:
            return None
        if not self.takes_mask or self.default.occlusion is None:
            return face
        return replace(face, layers=face.layers | {_BARE: _bare_by(self.default.occlusion.mask(lent), face)})


def _bare_by(masked: Face, face: Face) -> Array:
    """The cells of `face` whose readings `masked` takes for bare skin. The two may have different poses."""
    surface = face.layers["surface"]
    if surface.shape != OUTLINE.shape:
        raise ModelError("occlusion=default needs a surface on the face grid; add registration=default")
    points = to_cells(transform(invert(masked.pose) @ face.pose, np.dstack([GRID_X_MM, GRID_Y_MM, surface])))
    columns, rows = (
        np.nan_to_num(points[..., i]).round().clip(0, OUTLINE.shape[1 - i] - 1).astype(int) for i in (0, 1)
    )
    same = np.abs(points[..., 2] - masked.layers["surface"][rows, columns]) < SAME_SURFACE_MM
    return same & (masked.layers["visible"][rows, columns] > 0.5)


class _BorrowedMask:
    needs = frozenset({"surface", _BARE})
    gives = frozenset({"visible"})

    def mask(self, face: Face) -> Face:
        visible = np.where(OUTLINE, face.layers[_BARE], np.nan).astype(np.float32)
        return replace(face, layers=face.layers | {"visible": visible}, occluded=1 - float(np.nanmean(visible)))


def with_default_stages(method: Method, default: Method, stages: Collection[str]) -> Method:
    """`stages` are some of BORROWABLE."""
    takes_pose, takes_mask = (stage in stages for stage in BORROWABLE)
    registration: Registration
    if takes_pose and not isinstance(method.registration, Resampler):
        registration, mask = default.registration, default.occlusion
    else:
        registration, mask = _Mixed(method.registration, default, takes_pose, takes_mask), _BorrowedMask()
    options = ",".join(f"{stage}=default" for stage in stages)
    name = f"{method.name}{',' if ':' in method.name else ':'}{options}"
    version = f"{method.version}+{'+'.join(stages)}-{default.version}"
    return Method(name, version, registration, mask if takes_mask else method.occlusion, method.matcher)
