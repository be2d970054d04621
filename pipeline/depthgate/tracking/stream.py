"""Frames in, decisions out: the live path of one sensor, with no daemon. The daemon runs the same class."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from depthgate.arrays import Arrays
from depthgate.frame import Frame
from depthgate.recogniser import Recogniser, Work
from depthgate.stages import Face, Zone
from depthgate.tracking.events import Decision, Patience, TrackEvent
from depthgate.tracking.hints import LOOK, hint_for
from depthgate.tracking.observation import FrameObservation
from depthgate.tracking.presence import Presence
from depthgate.tracking.sensor_scale import SensorScale
from depthgate.tracking.tracker import Tracker


class FrameStream:
    """Call `feed` for each frame. To run the stages elsewhere, take its steps yourself, for one frame at a time."""

    def __init__(self, zone: Zone | None = None, patience: Patience | None = None, *, challenge: bool = False) -> None:
        """With `challenge`, show the person `tracker.prompt` after each frame."""
        self.zone = zone or Zone()
        self.tracker = Tracker(patience)
        self.tracker.challenging = challenge
        self.scale = SensorScale()
        self.latest: FrameObservation | None = None
        self._presence = Presence(self.zone)

    def feed(self, recogniser: Recogniser, time_s: float, frame: Frame) -> list[TrackEvent]:
        recogniser.run(work := self.plan(time_s, frame))
        return self.tracker.observe(self.read(time_s, work, frame))

    def feed_face(
        self, recogniser: Recogniser, time_s: float, face: Face | None, described: Arrays | None = None
    ) -> list[TrackEvent]:
        """As `feed`, with a frame's `Recogniser.observe` and, if it is at hand, the matcher's `describe` of that."""
        inside = face if face is not None and self.zone.holds(face.nose_mm) else None
        work = replace(self.plan(time_s, None), face=inside, described=described, measure_scale=False)
        recogniser.run(work)
        return self.tracker.observe(self.read(time_s, work, None))

    def plan(self, time_s: float, frame: Frame | None) -> Work:
        """What the stages are to do with the frame, which is corrected for the sensor's scale. This changes nothing."""
        faceless_visitor = self.latest is not None and self.latest.present and self.latest.face is None
        frame = frame and self.scale.corrected(frame)
        return replace(self.tracker.plan(time_s), frame=frame, zone=self.zone, thorough=faceless_visitor)

    def read(self, time_s: float, work: Work, frame: Frame | None) -> FrameObservation:
        """What the finished work shows, for `Tracker.observe` or an `EnrolmentCapture`."""
        assert work.result is not None
        present = frame is not None and self._presence.sees(time_s, frame)
        if work.scale_reading is not None and work.scale_reading.usable:
            self.scale.add(work.scale_reading)
        self.latest = FrameObservation(
            time_s,
            work.result,
            work.face and work.face.in_brief(work.keep_surface),
            work.evidence if work.face else None,
            restarted=work.restarted,
            claim=work.claim,
            second_face_mm=work.second_face_mm,
            present=present,
            hint=hint_for(work.face) if work.face else LOOK if present else None,
            differs_from_decided=work.differs_from_decided,
            follow_only=work.follow_only,
            sought_second_face=work.find_second_face,
        )
        return self.latest


def track(
    recogniser: Recogniser,
    frames: Iterable[tuple[float, Frame]],
    *,
    zone: Zone | None = None,
    patience: Patience | None = None,
    claim: str | None = None,
) -> Iterator[Decision]:
    """One decision for each approach in frames given with their times. With `claim`, the first is 1:1."""
    stream = FrameStream(zone, patience)
    return _decisions(stream, claim, (stream.feed(recogniser, *each) for each in frames))


def track_faces(
    recogniser: Recogniser,
    faces: Iterable[tuple[float, Face | None, Arrays | None]],
    *,
    zone: Zone | None = None,
    patience: Patience | None = None,
    claim: str | None = None,
) -> Iterator[Decision]:
    """As `track`, on faces that were registered earlier: each is the arguments of `FrameStream.feed_face`."""
    stream = FrameStream(zone, patience)
    return _decisions(stream, claim, (stream.feed_face(recogniser, *each) for each in faces))


def _decisions(stream: FrameStream, claim: str | None, fed: Iterable[list[TrackEvent]]) -> Iterator[Decision]:
    stream.tracker.expect(claim)
    for events in fed:
        yield from (event for event in events if isinstance(event, Decision))
    yield from stream.tracker.finish()
