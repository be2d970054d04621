"""Reading the event log, with names put in."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import time
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, and_, func, or_, select

from depthgate_daemon.gallery.dates import parse_time
from depthgate_daemon.gallery.journal import NAMING, ROLES, milliseconds
from depthgate_daemon.gallery.people import Person, differences, fitting, holds, tidy_name
from depthgate_daemon.gallery.schema import events
from depthgate_daemon.gallery.store import Store
from depthgate_daemon.records import Record, is_stale

PAGE = 1000
MOST_IDS_IN_SQL = 1000
CSV_COLUMNS = (
    "seq", "time", "type", "source", "outcome", "person", "credential", "claimed", "erased", "reason", "hint",
    "follower", "repeat", "id", "former_name", "subject_reference", "refused", "by", "via", "changes",
)  # fmt: skip


@dataclass(frozen=True)
class Query:
    after: int | None = None
    """With this, the oldest come first. Without it, the newest."""
    before: int | None = None
    search: str | None = None
    """Part of a person's name, credential or reference, or of a sensor's name."""
    type: str | None = None
    outcome: str | None = None
    since: str | None = None
    until: str | None = None
    source: str | None = None
    refusals: bool = False
    """Only decisions that were no match, cards that nobody holds, and whatever the panel did not grant."""


class _Sought(NamedTuple):
    id: set[str]
    """People whose present name fits: all their entries do."""
    change: set[int]
    """States of others, in which the card or the name fitted: only the entries of that time do."""


def newest(store: Store) -> int:
    with store.database.transaction() as connection:
        return connection.scalar(select(func.max(events.c.seq))) or 0


def read_page(store: Store, query: Query, limit: int = PAGE, people: Iterable[Person] | None = None) -> list[Record]:
    """`people` is everyone, from a caller who has them at hand: names are encrypted, so a search must open them all."""
    return _page(store, query, limit, _sought(store, query, people))


def read_all(store: Store, query: Query, people: Iterable[Person] | None = None) -> Iterator[Record]:
    """Oldest first. No transaction stays open between pages, so a slow reader holds up no writer."""
    query, sought = replace(query, after=query.after or 0), _sought(store, query, people)
    while page := _page(store, query, PAGE, sought):
        yield from page
        query = replace(query, after=page[-1]["seq"])


def _sought(store: Store, query: Query, people: Iterable[Person] | None) -> _Sought | None:
    if not (query.search and query.search.strip()):
        return None
    present = fitting(store.people() if people is None else people, query.search)
    states = [*present, *fitting(store.former(), query.search)]
    ids = {person.id for person in present if holds(person.name, query.search)}
    return _Sought(ids, {person.change for person in states if person.id not in ids})


def _page(store: Store, query: Query, limit: int, sought: _Sought | None) -> list[Record]:
    order = events.c.seq.desc() if query.after is None else events.c.seq
    wanted = select(events).where(*_conditions(query)).order_by(order)
    with store.database.transaction() as connection:
        if sought is not None:
            wanted = wanted.where(_searching(connection, wanted, tidy_name(query.search or ""), sought, limit))
        rows = connection.execute(wanted.limit(limit)).mappings().all()
    ids = {row[f"{role}_id"] for row in rows for role in ROLES} - {None}
    known = {person.id: person for person in store.people(ids)} if ids else {}
    states = {(person.id, person.change): person for person in (*known.values(), *(store.former(ids) if ids else ()))}
    return [_entry(row, known, states) for row in rows]


def _entry(row: Any, known: Mapping[str, Person], states: Mapping[tuple[str, int], Person]) -> Record:
    record = {"seq": row["seq"], **json.loads(row["body"]), "erased": False}
    for role in record.keys() & NAMING:
        person = known.get(row["claimed_id" if role == "claimed" else "person_id"]) if record[role] else None
        record["erased"] |= bool(record[role]) and person is None
        record[role] = person and person.name
    then = states.get((row["person_id"], row["person_change"]))
    if "person" in record:
        record["credential"] = then.credential if then and record["person"] else None
        if (about := known.get(row["person_id"] or row["claimed_id"])) is not None:
            record["reference"] = about.reference if record["person"] else None
            record |= {"subject_id": about.id, "subject_reference": about.reference}
            if then is not None and then.name != about.name:
                record["former_name"] = then.name
    was = record.pop("was", None)
    if then is not None and (was == 0 or (then.id, was) in states):
        record["changes"] = differences(states.get((then.id, was)), then)
    return record | ({"stale": is_stale(record)} if "expires" in record else {})


def as_csv(records: Iterable[Record]) -> Iterator[str]:
    """The byte order mark tells spreadsheets that it is UTF-8."""
    yield "\ufeff" + _line(CSV_COLUMNS)
    flat = (record | {"changes": in_words(record.get("changes"))} for record in records)
    lines = (_line(record.get(column) for column in CSV_COLUMNS) for record in flat)
    while text := "".join(islice(lines, PAGE)):
        yield text


def in_words(changes: Mapping[str, Mapping[str, Any]] | None) -> str:
    def word(value: object) -> str:
        return "none" if value is None else "yes" if value is True else "no" if value is False else str(value)

    return "; ".join(f"{name}: {word(was['before'])} -> {word(was['after'])}" for name, was in (changes or {}).items())


def _line(cells: Iterable[object]) -> str:
    """Quoted, and with an apostrophe before whatever a spreadsheet would run as a formula."""
    texts = ("" if cell is None else str(cell) for cell in cells)
    writer = csv.writer(line := io.StringIO(), quoting=csv.QUOTE_ALL)
    writer.writerow(f"'{text}" if text.startswith(("=", "+", "-", "@")) else text for text in texts)
    return line.getvalue()


def _conditions(query: Query) -> Iterator[ColumnElement[bool]]:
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
    if query.refusals:
        unknown_card = and_(events.c.kind == "alert", events.c.body.contains('"alert": "unknown_card"'))
        yield or_(events.c.outcome.not_in(("match", "granted")), unknown_card)
    if query.since:
        yield events.c.time_ms >= milliseconds(parse_time(query.since))
    if query.until:
        yield events.c.time_ms <= milliseconds(parse_time(query.until, time.max))


def _searching(
    connection: Connection, wanted: Select[Any], text: str, sought: _Sought, limit: int
) -> ColumnElement[bool]:
    """More ids than a statement can hold are looked for here, entry by entry."""
    sensor = events.c.source.icontains(text, autoescape=True)
    columns = {events.c[f"{role}_{kind}"]: values for role in ROLES for kind, values in sought._asdict().items()}
    if len(sought.id) + len(sought.change) <= MOST_IDS_IN_SQL:
        return or_(sensor, *(column.in_(values) for column, values in columns.items()))
    brief = wanted.with_only_columns(events.c.seq, sensor, *columns).execution_options(yield_per=PAGE)
    either = {*sought.id, *sought.change}
    with connection.execute(brief) as rows:
        found = (seq for seq, at_sensor, *references in rows if at_sensor or not either.isdisjoint(references))
        return events.c.seq.in_(list(islice(found, limit)))
