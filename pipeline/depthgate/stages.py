"""The three stages of a method, and what passes between them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.errors import ModelError
from depthgate.frame import Frame


@dataclass(frozen=True)
class Zone:
    """Where a face may be, in the camera frame."""

    near_mm: float = 150.0
    far_mm: float = 2500.0
    half_width_mm: float = float("inf")

    def holds(self, point_mm: Array) -> bool:
        return bool(self.near_mm <= point_mm[2] <= self.far_mm and abs(point_mm[0]) <= self.half_width_mm)


@dataclass(frozen=True, eq=False)
class Face:
    """A registered face. The face frame has the camera's axes when the face is frontal and upright."""

    pose: Array
    """4 x 4, face frame to camera frame."""
    nose_mm: Array
    """The nose tip in the camera frame."""
    layers: Arrays
    """What the stages so far have given. Two names are common to all methods that give them:

    `surface`: z of the aligned face on the method's own grid, NaN without a reading.
    `visible`: on the same grid, how surely a cell shows bare face, 0 to 1; NaN outside the face's outline.
    """
    occluded: float = 0.0
    """The share of the face that is covered, 0 to 1."""
    occlusion_ms: float = 0.0
    """Time that the registration spent on this face's mask, which is reported under the occlusion stage."""

    def in_brief(self, with_surface: bool = False) -> "Face":
        """With only the layers that outlive a frame: `visible`, and the `shape` from which to follow the face."""
        names = ("visible", "shape", "surface") if with_surface else ("visible", "shape")
        return replace(self, layers={name: self.layers[name] for name in names if name in self.layers})

    def to_arrays(self) -> Arrays:
        layers = {f"layers/{name}": layer for name, layer in self.layers.items()}
        return {"pose": self.pose, "nose_mm": self.nose_mm, "occluded": np.array([self.occluded]), **layers}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Face":
        layers = {name.removeprefix("layers/"): a for name, a in arrays.items() if name.startswith("layers/")}
        return cls(arrays["pose"], arrays["nose_mm"], layers, float(arrays["occluded"].item()))


@dataclass(frozen=True, eq=False)
class Scores:
    """One probe against everyone in an index, in the index's order."""

    values: Array
    """Higher is more alike. These rank the candidates."""
    surprise: Array
    """Minus the log of the chance that one stranger would resemble that person as well as this. This decides."""
    attainable: float = field(default=float("inf"))
    """The surprise that the right person would typically reach with this much of the face seen."""
    mismatch: Array | None = None
    """Minus the log of the chance that the person themself would match as badly. Without it, that is judged from
    `attainable`."""
    peers: Array | None = None
    """How many of the enrolled a stranger who resembles that person could be taken for. Without it, everyone."""


class Registration(Protocol):
    @property
    def gives(self) -> frozenset[str]:
        """Every layer that it puts in a Face."""

    def register(self, frame: Frame, zone: Zone, start: Face | None = None) -> Face | None:
        """The nearest face in the zone. Given `start`, the face in the stream's last frame, it may keep to that one."""


@runtime_checkable
class MultiFaceRegistration(Protocol):
    """Optional. A registration with this lets a stream notice tailgating."""

    def faces(self, frame: Frame, zone: Zone, start: Face | None = None, thorough: bool = False) -> Iterator[Face]:
        """Every face in the zone, lazily: that of `start`, then the others, nearest first. `thorough` may be slow."""


@runtime_checkable
class PoseFollower(Protocol):
    """Optional. A registration with this makes cheap the frames of a stream that are followed but not matched."""

    def keep_up(self, frame: Frame, start: Face) -> Face | None:
        """Where the face of `start` has moved to, or None if in doubt. Its layers need not be fit for matching."""


class OcclusionDetector(Protocol):
    @property
    def needs(self) -> frozenset[str]: ...

    @property
    def gives(self) -> frozenset[str]: ...

    def mask(self, face: Face) -> Face:
        """The same face with its `visible` layer and its `occluded` share."""


class Matcher(Protocol):
    """Evidence (about a probe) and templates (of the enrolled) are the matcher's own named arrays."""

    @property
    def needs(self) -> frozenset[str]: ...

    def describe(self, face: Face) -> Arrays:
        """The evidence in one face."""

    def fuse(self, earlier: Arrays, later: Arrays) -> Arrays | None:
        """The evidence of both, no larger than either, or None if they cannot be of one person."""

    def enrol(self, evidence: Arrays) -> Arrays:
        """A template."""

    def index(self, templates: Sequence[Arrays]) -> Any:
        """One or more templates in whatever form `score` searches fastest."""

    def score(self, evidence: Arrays, index: Any) -> Scores: ...


@runtime_checkable
class Outlining(Protocol):
    """Optional. A matcher that needs only an outline of most templates, so that a large gallery is not loaded whole.

    Its index is `Outlined`, and may begin empty.
    """

    @property
    def searched(self) -> Collection[str]:
        """The arrays of an outline. Each has one shape and type for everyone."""

    @property
    def sampled(self) -> int:
        """How many templates it needs whole. Any chosen at random will do."""


def searched_arrays(matcher: Matcher) -> tuple[str, ...]:
    """`Outlining.searched`. Empty if the matcher reads whole templates."""
    return tuple(matcher.searched) if isinstance(matcher, Outlining) else ()


@runtime_checkable
class ScaleMeasuring(Protocol):
    """Optional. With such a matcher a stream estimates and corrects its sensor's error of scale."""

    def measure_scale(self, face: Face, evidence: Arrays, index: Any) -> tuple[Scores, Array, Array]:
        """The scores with the scale left free, and a `ScaleReading`'s errors and precision against the best person."""


@runtime_checkable
class Amendable(Protocol):
    """An index with these is kept through changes to the gallery. Any other is built again after each."""

    def append(self, template: Arrays) -> None: ...

    def withdraw(self, place: int) -> None:
        """The last template moves into that place."""


class Outlined(Amendable, Protocol):
    """The index of an `Outlining` matcher. `append` takes an outline too."""

    def extend(self, outlines: Arrays) -> None:
        """Each array has a row for each person."""

    def outline(self, place: int) -> Arrays: ...


@dataclass(frozen=True)
class Method:
    """A named choice of stages. An impossible mix is refused here."""

    name: str
    version: str
    """Changes whenever templates made before would no longer be valid: with the code, and with the model."""
    registration: Registration
    occlusion: OcclusionDetector | None
    matcher: Matcher

    def __post_init__(self) -> None:
        given = self.registration.gives
        if self.occlusion is not None:
            self._require("occlusion detector", self.occlusion.needs - given)
            given |= self.occlusion.gives
        self._require("matcher", self.matcher.needs - given)

    @cached_property
    def multi_face(self) -> MultiFaceRegistration | None:
        return self.registration if isinstance(self.registration, MultiFaceRegistration) else None

    @cached_property
    def pose_follower(self) -> PoseFollower | None:
        return self.registration if isinstance(self.registration, PoseFollower) else None

    @cached_property
    def scale_measuring(self) -> ScaleMeasuring | None:
        return self.matcher if isinstance(self.matcher, ScaleMeasuring) else None

    @cached_property
    def searched(self) -> tuple[str, ...]:
        return searched_arrays(self.matcher)

    def _require(self, stage: str, missing: frozenset[str]) -> None:
        if missing:
            layers = ", ".join(sorted(missing))
            raise ModelError(f"method {self.name}: its {stage} needs {layers}, which no earlier stage gives")
