"""The report of expected error rates: for the gallery from its stored crops, and for each sensor from the event log."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sqlalchemy import select

from depthgate.arrays import Arrays
from depthgate.enrolment import Quality, fused_consistent, quality_of
from depthgate.enrolment_trials import Rate, Trials, cross_validate, rate_of
from depthgate.progress import Progress
from depthgate.recogniser import Recogniser
from depthgate_daemon.errors import GalleryError
from depthgate_daemon.gallery.activity import Activity, face_was_judged
from depthgate_daemon.gallery.dates import now
from depthgate_daemon.gallery.enrolment import usable_evidence
from depthgate_daemon.gallery.people import Person
from depthgate_daemon.gallery.schema import events
from depthgate_daemon.gallery.store import Store
from depthgate_daemon.records import Record

DEFAULT_SECONDS = 60.0
READING_SHARE = 0.7
"""Of the time, that for describing crops. The trials take the rest."""
MOST_PEOPLE, MOST_VIEWS = 2000, 24
MOST_DECISIONS, LOG_PAGE = 100_000, 5000
FEWEST_SCANS = 4
FEWEST_CARD_REFUSALS, WORRYING_SHARE = 3, 0.25
CAVEATS = (
    "Held-out views are uncovered and mostly from the same day as their template, so they flatter the refusal rate. "
    "A sensor's refusals after a card are the figure to trust.",
    "A log cannot show a stranger who was let in, so the gallery's stranger rate stands for every sensor. "
    "It takes 3,700 people with no false match to confirm 0.1% by counting.",
    "Refusals without a card include strangers, so at a sensor they overstate those of the enrolled.",
)


@dataclass(frozen=True)
class SensorRates:
    name: str
    since: str
    """Its oldest decision that was counted."""
    refused_with_card: Rate | None
    """Faces that were not verified after a card."""
    refused_without_card: Rate | None
    """Faces that were not recognised, strangers included."""
    scale_error: float | None
    """As last estimated. 0.03 is 3% too large."""


@dataclass(frozen=True)
class Reenrolment:
    id: str
    person: str
    reasons: list[str]


@dataclass(frozen=True)
class RatesReport:
    time: str
    method: str
    people: int
    """Those with a face."""
    sampled: int
    """Those whose scans were tried, in the time allowed."""
    stranger_limit: float
    """The `stranger_rate` that the thresholds are set for."""
    strangers_let_in: Rate | None
    refused: Rate | None
    refused_with_card: Rate | None
    sensors: list[SensorRates]
    enrol_again: list[Reenrolment]
    caveats: tuple[str, ...] = CAVEATS


def report_rates(
    store: Store, recogniser: Recogniser, unusable: Mapping[str, str], seconds: float, progress: Progress
) -> RatesReport:
    """`recogniser` holds the gallery's templates. It is given about `seconds`, besides the time to read the gallery."""
    matcher, gallery = recogniser.method.matcher, recogniser.templates
    people = [person for person in store.people() if person.scans]
    views = dict(_sampled_views(store, recogniser, people, READING_SHARE * seconds, progress))
    qualities = {
        key: quality_of(matcher, fused_consistent(matcher, scans), gallery, recogniser.stranger_rate, key)
        for key, scans in views.items()
    }
    trials, activity = cross_validate(recogniser, views), store.activity()
    again = [
        Reenrolment(person.id, person.name, reasons)
        for person in people
        if (reasons := list(_weaknesses(person, unusable, activity, trials, qualities)))
    ]
    again.sort(key=lambda each: -len(each.reasons))
    return RatesReport(
        now(),
        recogniser.method.name,
        len(people),
        len(views),
        recogniser.stranger_rate,
        rate_of([(each.let_in, each.as_stranger) for each in trials.values()]),
        rate_of([(each.refused, each.genuine) for each in trials.values()]),
        rate_of([(each.refused_with_card, each.genuine) for each in trials.values()]),
        sensor_rates(store),
        again,
    )


def sensor_rates(store: Store) -> list[SensorRates]:
    """From the newest decisions. Whoever was recognised counts as accepted, even if they were barred."""
    carded: dict[str, dict[object, list[bool]]] = defaultdict(lambda: defaultdict(list))
    uncarded: dict[str, list[tuple[int, int]]] = defaultdict(list)
    since: dict[str, str] = {}
    scale_errors: dict[str, float | None] = {}
    for seq, sensor, holder, record in _decisions(store):
        if face_was_judged(record):
            since[sensor], refused = record["time"], not (record["person"] or record.get("refused"))
            scale_errors.setdefault(sensor, record.get("scale_error"))
            if record["claimed"]:
                carded[sensor][holder or seq].append(refused)
            elif not record.get("repeat"):
                uncarded[sensor].append((refused, 1))
    return [
        SensorRates(
            sensor,
            since[sensor],
            rate_of([(sum(tries), len(tries)) for tries in carded[sensor].values()]),
            rate_of(uncarded[sensor]),
            scale_errors[sensor],
        )
        for sensor in sorted(since)
    ]


def _decisions(store: Store) -> Iterator[tuple[int, str, str | None, Record]]:
    """Newest first, in short transactions."""
    query = select(*events.c["seq", "source", "claimed_id", "body"]).where(events.c.kind == "decision")
    before = 1 << 62
    for _ in range(MOST_DECISIONS // LOG_PAGE):
        with store.database.transaction() as connection:
            page = query.where(events.c.seq < before).order_by(events.c.seq.desc()).limit(LOG_PAGE)
            if not (rows := connection.execute(page).all()):
                return
        yield from ((seq, sensor, holder, json.loads(body)) for seq, sensor, holder, body in rows)
        before = rows[-1].seq


def _sampled_views(
    store: Store, recogniser: Recogniser, people: list[Person], seconds: float, progress: Progress
) -> Iterator[tuple[str, list[Arrays]]]:
    """Ids are random, so their order gives a fair sample, and the same one each time."""
    sample = sorted((each for each in people if each.id in recogniser.templates), key=lambda each: each.id)
    until_s = None
    for done, person in enumerate(sample := sample[:MOST_PEOPLE], 1):
        try:
            crops = list(store.crops(person).values())
        except GalleryError:
            continue  # damaged, which `audit` tells of
        if views := list(usable_evidence(recogniser, crops[:: -(-len(crops) // MOST_VIEWS) or 1]).values()):
            yield person.id, views
        progress("Trying stored scans", done, len(sample))
        until_s = until_s or time.monotonic() + seconds  # from after the first, which may have had to compile
        if time.monotonic() > until_s:
            return


def _weaknesses(
    person: Person,
    unusable: Mapping[str, str],
    activity: Mapping[str, Activity],
    trials: Mapping[str, Trials],
    qualities: Mapping[str, Quality | None],
) -> Iterator[str]:
    _, attempts, refusals = activity.get(person.id, Activity())
    tried, quality = trials.get(person.id, Trials()), qualities.get(person.id)
    if person.id in unusable:
        yield f"they cannot be recognised: {unusable[person.id]}"
    if refusals >= max(FEWEST_CARD_REFUSALS, WORRYING_SHARE * attempts):
        yield f"refused {refusals} of {attempts} times after their card"
    if tried.refused > WORRYING_SHARE * tried.genuine:
        yield f"{tried.refused} of {tried.genuine} held-out probes were refused"
    if quality is not None and quality.grade == "poor":
        yield "their scans show too little for a gallery of this size"
    if person.scans < FEWEST_SCANS:
        yield f"they have only {person.scans} scan{'s' * (person.scans != 1)}"
