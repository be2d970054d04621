"""The whole method, stage by stage. The command line, the evaluation and the daemon's workers all run this."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from depthgate.arrays import Arrays
from depthgate.decision import DEFAULT_STRANGER_RATE, decide
from depthgate.errors import EnrolmentError, InputError
from depthgate.frame import Frame
from depthgate.methods import load_method
from depthgate.results import Outcome, Result
from depthgate.stages import Face, Method, Zone
from depthgate.template_index import TemplateIndex

Stage = Literal["registration", "occlusion", "matching"]
STAGES: tuple[Stage, ...] = ("registration", "occlusion", "matching")
CROP_RADIUS_MM = 170.0
MAX_ENROLMENT_OCCLUSION = 0.35
"""A face more covered than this is no good view: it may be matched, but is neither enrolled nor called unknown."""
_FOLLOWED = Result(Outcome.UNSURE, "followed, but not matched")


@dataclass(eq=False)
class Work:
    """One frame on its way through the stages, which may run in different processes. A result ends it."""

    frame: Frame | None
    """Dropped by registration: later stages do not need it."""
    zone: Zone = field(default_factory=Zone)
    claim: str | None = None
    """Whom to verify against, 1:1. Without it the whole gallery is searched."""
    start: Face | None = None
    """The face in the stream's last frame. Following it is quicker than finding it again."""
    evidence: Arrays | None = None
    """In: what the approach has shown so far. Out: that with this frame added."""
    restarted: bool = False
    """This frame is of someone else than the earlier evidence, which was therefore discarded."""
    face: Face | None = None
    nose_mm: tuple[float, float, float] | None = None
    timings_ms: dict[str, float] = field(default_factory=dict)
    result: Result | None = None
    follow_only: bool = False
    """Keep up with the face, but do not match it. A registration may have a quick `keep_up(frame, start)` for this."""


@dataclass(frozen=True, eq=False)
class Enrolment:
    template: Arrays
    crops: list[Frame]
    """The unaligned faces that the template came from. Enrolling them again, by any method, rebuilds it."""


class Recogniser:
    """A method and the templates of the people whom it knows."""

    def __init__(self, method: Method | str = "default", stranger_rate: float = DEFAULT_STRANGER_RATE) -> None:
        if not 0 < stranger_rate <= 0.1:
            raise InputError(f"the stranger rate must be above 0 and at most 0.1, not {stranger_rate}")
        self.method = load_method(method) if isinstance(method, str) else method
        self.stranger_rate = stranger_rate
        self._templates = TemplateIndex(self.method.matcher)

    def enroll(self, person: str, frames: Iterable[Frame]) -> Enrolment:
        enrolment = self.prepare(frames)
        self.update({person: enrolment.template})
        return enrolment

    def prepare(self, frames: Iterable[Frame]) -> Enrolment:
        """Make one person's template without adding it. Every frame must show the same, mostly uncovered face."""
        evidence, crops = None, []
        for number, frame in enumerate(frames, 1):
            face = self.observe(frame)
            if face is None:
                raise EnrolmentError(f"scan {number} shows no face")
            if face.occluded > MAX_ENROLMENT_OCCLUSION:
                raise EnrolmentError(f"in scan {number}, {face.occluded:.0%} of the face is covered; uncover it")
            evidence, restarted = self.add_evidence(evidence, face)
            if restarted:
                raise EnrolmentError(f"scan {number} is not of the same person as the scans before it")
            crops.append(frame.crop_around(face.pose[:3, 3], CROP_RADIUS_MM))
        if evidence is None:
            raise EnrolmentError("there are no scans")
        return Enrolment(self.method.matcher.enrol(evidence), crops)

    def update(self, templates: Mapping[str, Arrays], removed: Iterable[str] = ()) -> None:
        """Forget the `removed`, then add or replace templates, which must be of this method's version."""
        for person in removed:
            self._templates.remove(person)
        for person, template in templates.items():
            self._templates.put(person, template)

    def observe(self, frame: Frame, start: Face | None = None) -> Face | None:
        """The registered and masked face, without matching."""
        work = Work(frame, start=start)
        for stage in STAGES[:2]:
            self.advance(stage, work)
        return work.face

    def identify(self, *frames: Frame) -> Result:
        """One result for one approach: a scan, or several of one person."""
        return self.approach(frames)

    def verify(self, person: str, *frames: Frame) -> Result:
        return self.approach(frames, person)

    def approach(self, frames: Iterable[Frame], claim: str | None = None) -> Result:
        """Fuse the frames and decide once. Frames without a face are passed over; two people give `unsure`."""
        result, evidence, mixed = Result(Outcome.NO_FACE, "there are no scans"), None, False
        timings: dict[str, float] = {}
        for frame in frames:
            work = Work(frame, claim=claim, evidence=evidence)
            latest = self.run(work)
            evidence, mixed = work.evidence, mixed or work.restarted
            if work.face is not None or evidence is None:
                result = latest
            for name, spent in latest.timings_ms.items():
                timings[name] = round(timings.get(name, 0.0) + spent, 3)
        if mixed:
            result = replace(result, outcome=Outcome.UNSURE, reason="the scans show more than one person", person=None)
        return replace(result, timings_ms=timings or {"total": 0.0})

    def run(self, work: Work) -> Result:
        for stage in STAGES:
            self.advance(stage, work)
        assert work.result is not None
        return work.result

    def advance(self, stage: Stage, work: Work) -> None:
        """Run one stage, unless an earlier one has already given the result."""
        if work.result is not None:
            return
        began = time.perf_counter()
        result = {"registration": self._register, "occlusion": self._mask, "matching": self._match}[stage](work)
        work.timings_ms[stage] = round(1000 * (time.perf_counter() - began), 3)
        if result is not None:
            timings = work.timings_ms | {"total": round(sum(work.timings_ms.values()), 3)}
            occluded = None if work.face is None else round(work.face.occluded, 3)
            work.result = replace(result, nose_mm=work.nose_mm, occluded=occluded, timings_ms=timings)

    def _register(self, work: Work) -> Result | None:
        frame, work.frame = work.frame, None
        assert frame is not None
        registration = self.method.registration
        keep_up = getattr(registration, "keep_up", None) if work.follow_only and work.start else None
        moved = keep_up(frame, work.start) if keep_up else None
        kept_up = moved is not None and work.zone.holds(moved.nose_mm)
        work.face = moved if kept_up else registration.register(frame, work.zone, work.start)
        if work.face is None:
            return Result(Outcome.NO_FACE, "no face found")
        x, y, z = (frame.to_input[:3, :3] @ work.face.nose_mm + frame.to_input[:3, 3]).round(1).tolist()
        work.nose_mm = (x, y, z)
        return _FOLLOWED if kept_up else None

    def _mask(self, work: Work) -> Result | None:
        assert work.face is not None
        if self.method.occlusion is not None:
            work.face = self.method.occlusion.mask(work.face)
        return _FOLLOWED if work.follow_only else None

    def _match(self, work: Work) -> Result:
        assert work.face is not None
        work.evidence, work.restarted = self.add_evidence(work.evidence, work.face)
        if work.claim is not None and work.claim not in self._templates.templates:
            return Result(Outcome.ERROR, "the claimed person is not enrolled")
        if not self._templates.templates:
            return Result(Outcome.UNKNOWN, "the gallery is empty")
        scores = self.method.matcher.score(work.evidence, self._templates.index())
        claim = None if work.claim is None else self._templates.places[work.claim]
        result = decide(scores, self._templates.people, self.stranger_rate, claim)
        if result.outcome == Outcome.UNKNOWN and work.face.occluded > MAX_ENROLMENT_OCCLUSION:
            return replace(result, outcome=Outcome.UNSURE, reason="too much of the face is covered")
        return result

    def add_evidence(self, earlier: Arrays | None, face: Face) -> tuple[Arrays, bool]:
        """The evidence with this face added, and whether the earlier part had to be discarded."""
        latest = self.method.matcher.describe(face)
        fused = latest if earlier is None else self.method.matcher.fuse(earlier, latest)
        return (latest, True) if fused is None else (fused, False)
