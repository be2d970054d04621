"""From a live stream's frames to one decision for each person who walks up."""

from depthgate.tracking.observation import FrameObservation
from depthgate.tracking.tracker import Decision, Patience, Tracker

__all__ = ["Decision", "FrameObservation", "Patience", "Tracker"]
