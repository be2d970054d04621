"""Reading the event log, with names put in."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import time, tzinfo
from itertools import islice
from typing import Any

from sqlalchemy import func, select

from depthgate_daemon.gallery import log_query
from depthgate_daemon.gallery.dates import END_OF_DAY, on_the_clock, spelt, zone_name
from depthgate_daemon.gallery.journal import NAMING, ROLES
from depthgate_daemon.gallery.log_query import Query as Query
from depthgate_daemon.gallery.log_query import Sought
from depthgate_daemon.gallery.people import Person, differences
from depthgate_daemon.gallery.schema import events
from depthgate_daemon.gallery.search import Directory, folded
from depthgate_daemon.gallery.staff_csv import marked_number
from depthgate_daemon.gallery.store import Store
from depthgate_daemon.records import Record, is_stale

PAGE = 1000
CSV_COLUMNS = (
    "seq", "time", "type", "source", "outcome", "person", "credential", "claimed", "erased", "reason", "hint",
    "follower", "repeat", "id", "former_name", "subject_reference", "refused", "by", "via", "changes", "time_zone",
    "time_utc",
)  # fmt: skip
_USUAL_TIMES = {"starts": time.min, "expires": END_OF_DAY}


def newest(store: Store) -> int:
    with store.database.transaction() as connection:
        return connection.scalar(select(func.max(events.c.seq))) or 0


def sensors(store: Store) -> list[str]:
    with store.database.transaction() as connection:
        return sorted(log_query.sensors(connection), key=folded)


def read_page(store: Store, query: Query, limit: int = PAGE, directory: Directory | None = None) -> list[Record]:
    """Names are encrypted, so without a `directory` a search must open them all."""
    return _page(store, query, limit, _sought(store, query, directory))


def read_all(store: Store, query: Query, directory: Directory | None = None) -> Iterator[Record]:
    """Oldest first. No transaction stays open between pages, so a slow reader holds up no writer."""
    query, sought = replace(query, after=query.after or 0), _sought(store, query, directory)
    while page := _page(store, query, PAGE, sought):
        yield from page
        query = replace(query, after=page[-1]["seq"])


def _sought(store: Store, query: Query, directory: Directory | None) -> Sought | None:
    if query.search and directory is None:
        directory = Directory(store.people().copy, store.former)
    return None if directory is None else log_query.sought_by(query.search, directory)


def _page(store: Store, query: Query, limit: int, sought: Sought | None) -> list[Record]:
    order = events.c.seq.desc() if query.after is None else events.c.seq
    with store.database.transaction() as connection:
        chosen = log_query.chosen(connection, query, sought, limit, store.zone)
        rows = connection.execute(select(events).where(events.c.seq.in_(chosen)).order_by(order)).mappings().all()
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


def as_csv(records: Iterable[Record], zone: tzinfo | None) -> Iterator[str]:
    """The byte order mark tells spreadsheets that it is UTF-8."""

    def cells(record: Record) -> Iterable[object]:
        flat = record | {
            column: marked_number(record.get(column) or "") for column in ("credential", "subject_reference")
        }
        flat |= {"time": on_the_clock(record["time"], zone), "time_zone": name, "time_utc": record["time"]}
        flat["changes"] = in_words(record.get("changes"), zone)
        return map(flat.get, CSV_COLUMNS)

    name, lines = zone_name(zone), (_line(cells(record)) for record in records)
    yield "\ufeff" + _line(CSV_COLUMNS)
    while text := "".join(islice(lines, PAGE)):
        yield text


def in_words(changes: Mapping[str, Mapping[str, Any]] | None, zone: tzinfo | None = None) -> str:
    def word(detail: str, value: Any) -> str:
        if value and detail in _USUAL_TIMES:
            return spelt(value, _USUAL_TIMES[detail], zone)
        return "none" if value is None else "yes" if value is True else "no" if value is False else str(value)

    pairs = (changes or {}).items()
    return "; ".join(f"{name}: {word(name, was['before'])} -> {word(name, was['after'])}" for name, was in pairs)


def _line(cells: Iterable[object]) -> str:
    """Quoted, and with an apostrophe before whatever a spreadsheet would run as a formula."""
    texts = ("" if cell is None else str(cell) for cell in cells)
    writer = csv.writer(line := io.StringIO(), quoting=csv.QUOTE_ALL)
    writer.writerow(f"'{text}" if text.startswith(("=", "+", "-", "@")) else text for text in texts)
    return line.getvalue()
