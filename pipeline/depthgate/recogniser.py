"""The whole method, stage by stage. The command line, the evaluation and the daemon's workers all run this."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from depthgate.arrays import Array, Arrays
from depthgate.blas import one_thread
from depthgate.decision import DEFAULT_STRANGER_RATE, decide
from depthgate.errors import EnrolmentError, InputError
from depthgate.frame import Frame
from depthgate.geometry.resolution import explained
from depthgate.methods import load_method
from depthgate.results import Outcome, Result, ScaleReading
from depthgate.second_face import two_faces
from depthgate.stages import Face, Method, Scores, Zone
from depthgate.template_index import TemplateIndex

Stage = Literal["registration", "occlusion", "matching"]
STAGES: tuple[Stage, ...] = ("registration", "occlusion", "matching")
CROP_RADIUS_MM = 170.0
MAX_ENROLMENT_OCCLUSION = 0.35
"""A face more covered than this is no good view: it may be matched, but is neither enrolled nor called unknown."""
CONFIRMING_FMR = 0.05
"""The false match rate at which a frame alone must verify the person whom the fused evidence names."""
SCALE_READING_RATE = DEFAULT_STRANGER_RATE / 10
"""The share of strangers' approaches that may give a reading of the sensor's scale."""
_NO_FACE = Result(Outcome.NO_FACE, "no face found")
_FOLLOWED = Result(Outcome.UNSURE, "followed, but not matched")


@dataclass(eq=False)
class Work:
    """One frame on its way through the stages, which may run in different processes. A result ends it."""

    frame: Frame | None
    """Dropped by registration: later stages do not need it. To match a face found earlier, give `face` instead."""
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
    """Keep up with the face, but do not match it."""
    find_second_face: bool = False
    thorough: bool = False
    """With `find_second_face`: try every place that might hold a head, which is slow."""
    second_face_mm: Array | None = None
    """Out: where a second face is."""
    confirm: bool = False
    """A match on the fused evidence stands only if this frame alone supports it."""
    decided_evidence: Arrays | None = None
    """That on which the approach was decided, once newer evidence has taken its place."""
    differs_from_decided: bool = False
    """Out: the evidence cannot be of the person of `decided_evidence`."""
    keep_surface: bool = False
    """The face's `surface` is wanted with the result, for the movement challenge."""
    measure_scale: bool = False
    scale_reading: ScaleReading | None = None
    """Out: given only for someone who is surely enrolled."""
    described: Arrays | None = None
    """The matcher's `describe` of the face. Given with `face`, it is not computed again. It stays in this process."""
    scored: tuple[Sequence[str], Scores] | None = None
    """Out: the enrolled people, and the scores on which the result was decided. It stays in this process."""


@dataclass(frozen=True, eq=False)
class Enrolment:
    template: Arrays
    crops: list[Frame]
    """The unaligned faces that the template came from. Enrolling them again, by any method, rebuilds it."""
    evidence: list[Arrays] = field(default_factory=list)
    """That of each scan, from `describe`."""


class Recogniser:
    """A method and the templates of the people whom it knows."""

    def __init__(self, method: Method | str = "default", stranger_rate: float = DEFAULT_STRANGER_RATE) -> None:
        if not 0 < stranger_rate <= 0.1:
            raise InputError(f"the stranger rate must be above 0 and at most 0.1, not {stranger_rate}")
        self.method = load_method(method) if isinstance(method, str) else method
        self.stranger_rate = stranger_rate
        self.templates = TemplateIndex(self.method.matcher)

    def enroll(self, person: str, frames: Iterable[Frame]) -> Enrolment:
        enrolment = self.prepare(frames)
        self.update({person: enrolment.template})
        return enrolment

    def prepare(self, frames: Iterable[Frame]) -> Enrolment:
        """Make one person's template without adding it. Every frame must show the same, mostly uncovered face."""
        evidence, crops, described = None, [], []
        for number, frame in enumerate(frames, 1):
            face = self.observe(frame)
            if face is None:
                raise EnrolmentError(explained(f"scan {number} shows no face", frame))
            if face.occluded > MAX_ENROLMENT_OCCLUSION:
                raise EnrolmentError(f"in scan {number}, {face.occluded:.0%} of the face is covered; uncover it")
            described.append(self.method.matcher.describe(face))
            evidence, restarted = self._fuse(evidence, described[-1])
            if restarted:
                raise EnrolmentError(f"scan {number} is not of the same person as the scans before it")
            crops.append(frame.crop_around(face.pose[:3, 3], CROP_RADIUS_MM))
        if evidence is None:
            raise EnrolmentError("there are no scans")
        return Enrolment(self.method.matcher.enrol(evidence), crops, described)

    def update(self, templates: Mapping[str, Arrays], removed: Iterable[str] = ()) -> None:
        """Forget the `removed`, then add or replace templates, which must be of this method's version."""
        for person in removed:
            self.templates.remove(person)
        for person, template in templates.items():
            self.templates.put(person, template)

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

    @one_thread
    def run(self, work: Work) -> Result:
        for stage in STAGES:
            self.advance(stage, work)
        assert work.result is not None
        return work.result

    @one_thread
    def advance(self, stage: Stage, work: Work) -> None:
        """Run one stage, unless an earlier one has already given the result."""
        if work.result is not None:
            return
        began, masks_early = time.perf_counter(), stage == "registration" and work.frame is not None
        result = {"registration": self._register, "occlusion": self._mask, "matching": self._match}[stage](work)
        spent_ms = work.timings_ms.get(stage, 0.0) + 1000 * (time.perf_counter() - began)
        masking_ms = work.face.occlusion_ms if masks_early and work.face is not None else 0.0
        work.timings_ms[stage] = round(spent_ms - masking_ms, 3)
        if masking_ms:
            work.timings_ms["occlusion"] = round(masking_ms, 3)
        if result is not None:
            timings = work.timings_ms | {"total": round(sum(work.timings_ms.values()), 3)}
            occluded = None if work.face is None else round(work.face.occluded, 3)
            work.result = replace(result, nose_mm=work.nose_mm, occluded=occluded, timings_ms=timings)

    def _register(self, work: Work) -> Result | None:
        frame, work.frame = work.frame, None
        if frame is None:
            return _NO_FACE if work.face is None else _FOLLOWED if work.follow_only else None
        moved = self._keep_up(frame, work)
        work.face = moved or self._find(frame, work)
        if work.face is None:
            return replace(_NO_FACE, reason=explained(_NO_FACE.reason, frame))
        x, y, z = (frame.to_input[:3, :3] @ work.face.nose_mm + frame.to_input[:3, 3]).round(1).tolist()
        work.nose_mm = (x, y, z)
        return None if moved is None else _FOLLOWED

    def _keep_up(self, frame: Frame, work: Work) -> Face | None:
        if not work.follow_only or work.start is None or self.method.pose_follower is None:
            return None
        moved = self.method.pose_follower.keep_up(frame, work.start)
        return moved if moved is not None and work.zone.holds(moved.nose_mm) else None

    def _find(self, frame: Frame, work: Work) -> Face | None:
        if not work.find_second_face or self.method.multi_face is None:
            return self.method.registration.register(frame, work.zone, work.start)
        face, work.second_face_mm = two_faces(self.method.multi_face, frame, work.zone, work.start, work.thorough)
        return face

    def _mask(self, work: Work) -> Result | None:
        assert work.face is not None
        if self.method.occlusion is not None and work.described is None:
            work.face = self.method.occlusion.mask(work.face)
        return _FOLLOWED if work.follow_only else None

    def _match(self, work: Work) -> Result:
        assert work.face is not None
        matcher = self.method.matcher
        work.described = latest = work.described or matcher.describe(work.face)
        work.evidence, work.restarted = self._fuse(work.evidence, latest)
        if work.decided_evidence is not None:
            work.differs_from_decided = matcher.fuse(work.decided_evidence, work.evidence) is None
        if work.claim is not None and work.claim not in self.templates:
            return Result(Outcome.ERROR, "the claimed person is not enrolled")
        if not self.templates:
            return Result(Outcome.UNKNOWN, "the gallery is empty")
        scores = self.templates.score(work.evidence)
        work.scored = self.templates.people, scores
        result = self._decide(scores, work.face, work.claim)
        if work.measure_scale:
            work.scale_reading = self._scale_reading(work.face, work.evidence)
        if work.confirm and result.person is not None and work.evidence is not latest:
            place = self.templates.places[result.person]
            alone = decide(self.templates.score(latest), self.templates.people, CONFIRMING_FMR, place)
            if alone.person is None:
                return replace(result, outcome=Outcome.UNSURE, reason="the frames disagree", person=None)
        return result

    def _scale_reading(self, face: Face, evidence: Arrays) -> ScaleReading | None:
        if self.method.scale_measuring is None:
            return None
        scores, errors, precision = self.method.scale_measuring.measure_scale(face, evidence, self.templates.index())
        person = decide(scores, self.templates.people, min(self.stranger_rate, SCALE_READING_RATE)).person
        return (
            None if person is None else ScaleReading(person, tuple(errors.tolist()), tuple(precision.ravel().tolist()))
        )

    def _decide(self, scores: Scores, face: Face, claim: str | None) -> Result:
        place = None if claim is None else self.templates.places[claim]
        result = decide(scores, self.templates.people, self.stranger_rate, place)
        if result.outcome == Outcome.UNKNOWN and face.occluded > MAX_ENROLMENT_OCCLUSION:
            return replace(result, outcome=Outcome.UNSURE, reason="too much of the face is covered")
        return result

    def _fuse(self, earlier: Arrays | None, latest: Arrays) -> tuple[Arrays, bool]:
        fused = latest if earlier is None else self.method.matcher.fuse(earlier, latest)
        return (latest, True) if fused is None else (fused, False)
