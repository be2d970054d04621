"""The search of 100,000 people: what it adds to a frame, and whether it finds whom an exhaustive one does."""

from checkpoint import SCANNED_PEOPLE, SEED, templates  # isort: skip

from collections.abc import Iterator
from functools import partial
from unittest import mock

import numpy as np
from line import Line

from depthgate import Frame, Recogniser
from depthgate.default.matching import identities
from depthgate.simulation.dataset import Plan, planned_shot, take
from depthgate.simulation.heads import load_heads
from depthgate.simulation.people import draw_person
from yardstick import times_ms

PEOPLE, PROBES, TIMED = 100_000, 1000, 60


def measure(unit_ms: float) -> Iterator[Line]:
    small, large = Recogniser(), Recogniser()
    small.update(dict(templates(1000)))
    large.update(dict(templates(PEOPLE)))
    enrolled = _probes([number % SCANNED_PEOPLE for number in range(PROBES)])
    small_ms, large_ms = (np.median(times_ms(partial(r.identify, f) for f in enrolled[:TIMED])) for r in (small, large))
    yield Line("what 100,000 people add to a frame against 1,000", (large_ms - small_ms) / unit_ms, "Y", at_most=1)

    for who, frames in (("enrolled people", enrolled), ("strangers", _probes(range(1000, 2000)))):
        found = [large.identify(frame).candidates[:1] for frame in frames]
        with mock.patch.object(identities, "SEARCHED_WHOLE", PEOPLE):
            exhaustive = [large.identify(frame).candidates[:1] for frame in frames]
        same = [quick[0].person == best[0].person for quick, best in zip(found, exhaustive, strict=True) if best]
        what = f"the same best candidate as an exhaustive search, {len(same):,} probes of {who}"
        yield Line(what, 100 * np.mean(same), "%", at_least=99.9)


def _probes(people: range | list[int]) -> list[Frame]:
    """With any expression and pose, and half of them covered."""
    heads, rng = load_heads(), np.random.default_rng(SEED)
    return [take(draw_person(heads, SEED, number), planned_shot(Plan(), 1, rng), rng).frame for number in people]
