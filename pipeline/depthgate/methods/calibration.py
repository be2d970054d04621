"""A site's calibration: a shift in surprise, kept in a copy of the model file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from depthgate.arrays import Arrays
from depthgate.errors import ModelError
from depthgate.models import Model
from depthgate.stages import Face, Matcher, Method, Scores

PART = "calibration"
MOST_SHIFT = 3.0
"""No sample of a site's people justifies making the rule more than twenty times as lenient."""


@dataclass(frozen=True)
class Shifted:
    matcher: Matcher
    shift: float

    @property
    def needs(self) -> frozenset[str]:
        return self.matcher.needs

    @property
    def searched(self) -> tuple[str, ...]:
        return getattr(self.matcher, "searched", ())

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
    return {"shift": np.array(shift), "method": np.array(method.name)}


def with_calibration(method: Method, model: Model) -> Method:
    if not (part := model.part(PART)):
        return method
    if str(part["method"]) != method.name:
        raise ModelError(f"this model was calibrated for {part['method']}, not for {method.name}")
    return replace(method, matcher=Shifted(method.matcher, min(float(part["shift"]), MOST_SHIFT)))
