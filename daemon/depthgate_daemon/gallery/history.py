"""Reading the event log, with names put in."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import time
from itertools import islice

from sqlalchemy import ColumnElement, func, or_, select

from depthgate_daemon.gallery.journal import PEOPLE_FIELDS, milliseconds
from depthgate_daemon.gallery.people import comparable_name, parse_time, tidy_name
from depthgate_daemon.gallery.schema import events
from depthgate_daemon.gallery.store import Store
from depthgate_daemon.records import Record, is_stale

PAGE = 1000
CSV_COLUMNS = (
    "seq", "time", "type", "source", "outcome", "person", "credential", "claimed", "erased", "reason", "hint",
    "follower", "repeat", "id",
)  # fmt: skip


@dataclass(frozen=True)
class Query:
    after: int | None = None
    """With this, the oldest come first. Without it, the newest."""
    before: int | None = None
    search: str | None = None
    """Part of a person's name or credential, or of a sensor's name."""
    type: str | None = None
    outcome: str | None = None
    since: str | None = None
    until: str | None = None


def newest(store: Store) -> int:
    with store.database.transaction() as connection:
        return connection.scalar(select(func.max(events.c.seq))) or 0


def read_page(store: Store, query: Query, limit: int = PAGE) -> list[Record]:
    order = events.c.seq.desc() if query.after is None else events.c.seq
    wanted = select(events).where(*_conditions(store, query)).order_by(order).limit(limit)
    with store.database.transaction() as connection:
        rows = connection.execute(wanted).mappings().all()
    ids = {row[column] for row in rows for column in PEOPLE_FIELDS.values()} - {None}
    known = {person.id: person for person in store.people(ids)} if ids else {}
    records = []
    for row in rows:
        record = {"seq": row["seq"], **json.loads(row["body"]), "erased": False}
        for field in PEOPLE_FIELDS.keys() & record.keys():
            person = known.get(row[PEOPLE_FIELDS[field]])
            record["erased"] |= bool(record[field]) and person is None
            record[field] = person and person.name
            if field == "person":
                record["credential"] = person and person.credential
        records.append(record | ({"stale": is_stale(record)} if "expires" in record else {}))
    return records


def read_all(store: Store, query: Query) -> Iterator[Record]:
    """Oldest first. No transaction stays open between pages, so a slow reader holds up no writer."""
    query = replace(query, after=query.after or 0)
    while page := read_page(store, query):
        yield from page
        query = replace(query, after=page[-1]["seq"])


def as_csv(records: Iterable[Record]) -> Iterator[str]:
    """The byte order mark tells spreadsheets that it is UTF-8."""
    yield "\ufeff" + _line(CSV_COLUMNS)
    lines = (_line(record.get(column) for column in CSV_COLUMNS) for record in records)
    while text := "".join(islice(lines, PAGE)):
        yield text


def _line(cells: Iterable[object]) -> str:
    """Quoted, and with an apostrophe before whatever a spreadsheet would run as a formula."""
    texts = ("" if cell is None else str(cell) for cell in cells)
    writer = csv.writer(line := io.StringIO(), quoting=csv.QUOTE_ALL)
    writer.writerow(f"'{text}" if text.startswith(("=", "+", "-", "@")) else text for text in texts)
    return line.getvalue()


def _conditions(store: Store, query: Query) -> Iterator[ColumnElement[bool]]:
    if query.after is not None:
        yield events.c.seq > query.after
    if query.before is not None:
        yield events.c.seq < query.before
    if query.type:
        yield events.c.kind == query.type
    if query.outcome:
        yield events.c.outcome == query.outcome
    if query.since:
        yield events.c.time_ms >= milliseconds(parse_time(query.since))
    if query.until:
        yield events.c.time_ms <= milliseconds(parse_time(query.until, time.max))
    if query.search and query.search.strip():
        part = comparable_name(query.search)
        ids = [p.id for p in store.people() if part in comparable_name(p.name) or part in p.credential.casefold()]
        sensor = events.c.source.icontains(tidy_name(query.search), autoescape=True)
        yield or_(sensor, *(column.in_(ids) for column in PEOPLE_FIELDS.values()))
