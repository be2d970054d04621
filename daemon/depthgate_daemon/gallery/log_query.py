"""Which entries of the event log fit a query. Entries are wide, so the choice is made in indexes alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, tzinfo
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, and_, case, exists, func, or_, select, union_all

from depthgate.errors import InputError
from depthgate_daemon.gallery.dates import offset_changes, parse_time
from depthgate_daemon.gallery.journal import ROLES, milliseconds
from depthgate_daemon.gallery.schema import EVENT_FILTERS, events
from depthgate_daemon.gallery.search import Directory, folded, words_of

MOST_IDS_IN_SQL = 3000
FEW_ENTRIES = 20_000
"""Up to this many entries of the people sought are looked up one by one. More are so common that a scan is quicker."""
DAY_MS = 86_400_000


@dataclass(frozen=True)
class Query:
    after: int | None = None
    """With this, the oldest come first. Without it, the newest."""
    before: int | None = None
    search: str | None = None
    """Words from a person's name, credential and reference, or from a sensor's name."""
    type: str | None = None
    outcome: str | None = None
    since: str | None = None
    until: str | None = None
    source: str | None = None
    refusals: bool = False
    """Only decisions that were no match, cards that nobody holds, and whatever the panel did not grant."""
    at_sensors: bool = False
    """Only what happened at a sensor: no changes to people or tokens."""
    daily_from: str | None = None
    daily_until: str | None = None
    """With `daily_from`, the time of day on each day. It may span midnight, and includes its last minute."""


class Sought(NamedTuple):
    ids: set[str]
    """People whose present name fits: all their entries do."""
    changes: set[int]
    """States of others, in which the card or the name fitted: only the entries of that time do."""
    everyone: set[str]
    """The people of both."""
    words: set[str]


def sought_by(search: str | None, directory: Directory) -> Sought | None:
    if not (words := words_of(search)):
        return None
    named = present = directory.present(search)
    for word in words:
        named = [each for each in named if word in each.name]
    ids = {each.person.id for each in named}
    states = [each.person for each in (*present, *directory.former(search)) if each.person.id not in ids]
    return Sought(ids, {person.change for person in states}, ids | {person.id for person in states}, words)


def sensors(connection: Connection) -> Iterator[str]:
    """Each one that has an entry, by a step through the index for each."""
    name = ""
    while name := connection.scalar(select(func.min(events.c.source)).where(events.c.source > name)) or "":
        yield name


def chosen(connection: Connection, query: Query, sought: Sought | None, limit: int, zone: tzinfo | None) -> list[int]:
    """The `seq` of the first that fit."""
    wanted = select(events.c.seq).where(*_conditions(query, zone), *_times_of_day(connection, query, zone))
    wanted = wanted.order_by(events.c.seq.desc() if query.after is None else events.c.seq)
    scan = wanted.with_hint(events, f"INDEXED BY {EVENT_FILTERS.name}", "sqlite")
    if sought is None:
        return list(connection.scalars(scan.limit(limit)))
    at = [name for name in sensors(connection) if all(word in folded(name) for word in sought.words)]
    columns: dict[Any, set[Any]] = {events.c.source: set(at)}
    for role in ROLES:
        columns |= {events.c[f"{role}_id"]: sought.ids, events.c[f"{role}_change"]: sought.changes}
    if not (columns := {column: values for column, values in columns.items() if values}):
        return []
    if len(sought.ids) + len(sought.changes) > MOST_IDS_IN_SQL:
        return _sifted(connection, scan, columns, limit)
    fits = or_(*(column.in_(values) for column, values in columns.items()))
    each = events.alias()
    places = {each.c.source: set(at)} | {each.c[f"{role}_id"]: sought.everyone for role in ROLES}
    theirs = union_all(*(select(each.c.seq).where(column.in_(values)) for column, values in places.items() if values))
    if (
        connection.execute(select(func.count()).select_from(theirs.limit(FEW_ENTRIES).subquery())).one()[0]
        < FEW_ENTRIES
    ):
        scan = wanted.with_hint(events, "NOT INDEXED", "sqlite").where(events.c.seq.in_(theirs))
    return list(connection.scalars(scan.where(fits).limit(limit)))


def _sifted(connection: Connection, scan: Select[Any], columns: dict[Any, set[Any]], limit: int) -> list[int]:
    """More ids than a statement can hold are looked for here, entry by entry."""
    sets = list(columns.values())
    brief = scan.add_columns(*columns).where(or_(*(column.is_not(None) for column in columns)))
    with connection.execute(brief.execution_options(yield_per=1000)) as rows:
        return list(islice((row[0] for row in rows if any(map(set.__contains__, sets, row[1:]))), limit))


def _conditions(query: Query, zone: tzinfo | None) -> Iterator[ColumnElement[bool]]:
    if query.after is not None:
        yield events.c.seq > query.after
    if query.before is not None:
        yield events.c.seq < query.before
    if query.type:
        yield events.c.kind == query.type
    if query.outcome:
        yield events.c.outcome == query.outcome
    if query.source:
        yield events.c.source == query.source
    if query.at_sensors:
        yield events.c.source.is_not(None)
    if query.since:
        yield events.c.time_ms >= milliseconds(parse_time(query.since, time.min, zone))
    if query.until:
        yield events.c.time_ms <= milliseconds(parse_time(query.until, time.max, zone))
    if query.refusals:
        whole = events.alias()
        unknown_card = exists().where(whole.c.seq == events.c.seq, whole.c.body.contains('"alert": "unknown_card"'))
        yield or_(events.c.outcome.not_in(("match", "granted")), and_(events.c.kind == "alert", unknown_card))


def _times_of_day(connection: Connection, query: Query, zone: tzinfo | None) -> Iterator[ColumnElement[bool]]:
    """By the site's clock, whose offset from UTC changes with daylight saving."""
    if not (query.daily_from or query.daily_until):
        return
    first_ms, last_ms = (
        _since_midnight_ms(query.daily_from or "00:00"),
        _since_midnight_ms(query.daily_until or "23:59"),
    )
    ends_ms = (connection.scalar(select(end(events.c.time_ms))) or 0 for end in (func.min, func.max))
    oldest, newest = (datetime.fromtimestamp(each // 1000, UTC) for each in ends_ms)
    offsets = [
        (events.c.time_ms >= milliseconds(moment), offset // timedelta(milliseconds=1))
        for moment, offset in offset_changes(oldest, newest, zone)
    ]
    since_first_ms = (events.c.time_ms + case(*reversed(offsets)) + (DAY_MS - first_ms)) % DAY_MS
    yield since_first_ms < (last_ms - first_ms) % DAY_MS + 60_000


def _since_midnight_ms(text: str) -> int:
    try:
        clock = datetime.strptime(text.strip(), "%H:%M")
    except ValueError:
        raise InputError(f"write a time of day as 17:30, not {text[:40]!r}") from None
    return 60_000 * (60 * clock.hour + clock.minute)
