"""From a live stream's frames to one decision for each person who walks up."""

from depthgate.tracking.sighting import Sighting
from depthgate.tracking.tracker import Decision, Patience, Tracker

__all__ = ["Decision", "Patience", "Sighting", "Tracker"]
