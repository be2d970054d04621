"""Template update: adding a view from an entry that a card has verified. Nothing here is reached by a face alone."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from depthgate.enrolment import fused, fused_consistent, is_fit_to_learn, is_strong_match
from depthgate.frame import Frame
from depthgate.recogniser import CROP_RADIUS_MM, Recogniser
from depthgate.tracking.hints import hint_for
from depthgate_daemon.gallery.dates import now
from depthgate_daemon.gallery.enrolment import MAX_SCANS, CurrentGallery, digest_of, usable_evidence
from depthgate_daemon.gallery.people import Person
from depthgate_daemon.gallery.sealing import GROWN, is_grown
from depthgate_daemon.gallery.store import Store
from depthgate_daemon.wire.arrays import pack_arrays

MOST_GROWN = 8
"""Then each new view takes the place of the oldest that came from an entry."""
INTERVAL = timedelta(hours=12)
"""What a template lacks is other days, so one day gives it at most two views."""


def is_due(person: Person) -> bool:
    rested = person.grown_at is None or abs(datetime.now(UTC) - datetime.fromisoformat(person.grown_at)) >= INTERVAL
    return rested and person.standing == "active" and person.scans - person.grown_scans + MOST_GROWN <= MAX_SCANS


def grow(
    store: Store, recogniser: Recogniser, current: CurrentGallery, person: Person, frame: Frame, sensor: str
) -> Person | None:
    """None if the view is not good enough. It must match the enrolment's own scans, so that no template can drift."""
    matcher = recogniser.method.matcher
    if not is_due(person) or (face := recogniser.observe(frame)) is None or hint_for(face) or not is_fit_to_learn(face):
        return None
    crops, view = store.crops(person), matcher.describe(face)
    enrolled = {digest: crop for digest, crop in crops.items() if not is_grown(digest)}
    if not (scans := list(usable_evidence(recogniser, enrolled.values()).values())):
        return None
    anchor = fused_consistent(matcher, scans)
    if not is_strong_match(view, matcher.enrol(anchor), current()[0], person.id):
        return None
    grown = dict([(digest, crop) for digest, crop in crops.items() if is_grown(digest)][1 - MOST_GROWN :])
    earlier = fused_consistent(matcher, [anchor, *usable_evidence(recogniser, grown.values()).values()])
    if (evidence := fused(matcher, [earlier, view])) is None:
        return None
    grown[GROWN + digest_of(frame)] = frame.crop_around(face.pose[:3, 3], CROP_RADIUS_MM)
    template, reason = pack_arrays(matcher.enrol(evidence)), f"a view was added from a card's entry at sensor {sensor}"
    return store.save(
        replace(person, grown_at=now()), enrolled | grown, recogniser.method, template, reason, kind="growth"
    )
