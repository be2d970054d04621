"""From a live stream's frames to one decision for each person who walks up."""

from depthgate.tracking.events import Decision, Patience, RefusedStay, Tailgating, TrackEvent
from depthgate.tracking.observation import FrameObservation
from depthgate.tracking.stream import FrameStream, track, track_faces
from depthgate.tracking.tracker import Phase, Tracker

__all__ = [
    "Decision",
    "FrameObservation",
    "FrameStream",
    "Patience",
    "Phase",
    "RefusedStay",
    "Tailgating",
    "TrackEvent",
    "Tracker",
    "track",
    "track_faces",
]
