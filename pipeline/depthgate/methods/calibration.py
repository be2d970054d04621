"""A site's calibration: a shift in surprise, kept in a copy of the model file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np

from depthgate.arrays import Arrays
from depthgate.errors import ModelError
from depthgate.models import Model
from depthgate.stages import Face, Matcher, Method, Scores

PART, VERSION = "calibration", 2
MOST_SHIFT = 3.0
"""No sample of a site's people justifies making the rule more than twenty times as lenient."""


@runtime_checkable
class SelfCalibrating(Protocol):
    """A matcher that learns from the gallery. It takes a shift itself, and so keeps its optional capabilities."""

    def shifted(self, shift: float) -> Matcher: ...


@dataclass(frozen=True)
class Shifted:
    matcher: Matcher
    shift: float

    @property
    def needs(self) -> frozenset[str]:
        return self.matcher.needs

    def describe(self, face: Face) -> Arrays:
        return self.matcher.describe(face)

    def fuse(self, earlier: Arrays, later: Arrays) -> Arrays | None:
        return self.matcher.fuse(earlier, later)

    def enrol(self, evidence: Arrays) -> Arrays:
        return self.matcher.enrol(evidence)

    def index(self, templates: Sequence[Arrays]) -> Any:
        return self.matcher.index(templates)

    def score(self, evidence: Arrays, index: Any) -> Scores:
        return shifted(self.matcher.score(evidence, index), self.shift)


def shifted(scores: Scores, shift: float) -> Scores:
    return replace(scores, surprise=scores.surprise + shift, attainable=scores.attainable + shift)


def calibration_part(method: Method, shift: float) -> Arrays:
    return {"shift": np.array(shift), "method": np.array(method.name), "version": np.array(VERSION)}


def with_calibration(method: Method, model: Model) -> Method:
    return _with_shift(method, _stored_shift(method, model))


def without_calibration(method: Method, model: Model) -> Method:
    return _with_shift(method, -_stored_shift(method, model))


def _stored_shift(method: Method, model: Model) -> float:
    if not (part := model.part(PART)):
        return 0.0
    if str(part["method"]) != method.name:
        raise ModelError(f"this model was calibrated for {part['method']}, not for {method.name}")
    # Version 1 measured the slack in a fixed rule. A matcher that learns the site has taken that slack already.
    taken = "version" not in part and isinstance(method.matcher, SelfCalibrating)
    return min(float(part["shift"]), 0.0 if taken else MOST_SHIFT)


def _with_shift(method: Method, shift: float) -> Method:
    if not shift:
        return method
    matcher = method.matcher
    return replace(
        method, matcher=matcher.shifted(shift) if isinstance(matcher, SelfCalibrating) else Shifted(matcher, shift)
    )
