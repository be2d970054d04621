"""The event log's rows: decisions, alerts and changes to the gallery. They hold ids, never names."""

import json
import time
from collections.abc import Iterable
from datetime import UTC, datetime

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from depthgate_daemon.gallery.schema import events, people
from depthgate_daemon.records import Record

PEOPLE_FIELDS = {"person": events.c.person_id, "claimed": events.c.claimed_id}
NOT_KEPT = ("candidates", "credential", *PEOPLE_FIELDS)
_APPEND = insert(events).values(
    {
        column: select(people.c.id).where(people.c.id == bindparam(field)).scalar_subquery()
        for field, column in PEOPLE_FIELDS.items()  # whoever was erased while this waited stays erased
    }
)


def append(connection: Connection, records: Iterable[Record]) -> None:
    """In a write transaction. Numbers follow the clock, so that they still rise after a backup is restored."""
    seq = max(connection.scalar(select(func.max(events.c.seq))) or 0, time.time_ns() // 1_000_000)
    rows = []
    for number, record in enumerate(records, seq + 1):
        body = {key: value for key, value in record.items() if key not in NOT_KEPT}
        body |= {field: bool(record[field]) for field in PEOPLE_FIELDS if field in record}
        searched = {field: record.get(field) for field in ("source", "outcome", *PEOPLE_FIELDS)}
        time_ms = milliseconds(datetime.fromisoformat(record["time"]))
        rows.append({"seq": number, "time_ms": time_ms, "kind": record["type"], "body": json.dumps(body), **searched})
    if rows:
        connection.execute(_APPEND, rows)


def note_change(connection: Connection, kind: str, person_id: str | None, reason: str) -> None:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    append(connection, [{"type": kind, "time": now, "person": person_id, "reason": reason}])


def forget(connection: Connection, person_id: str) -> None:
    for column in PEOPLE_FIELDS.values():
        connection.execute(update(events).where(column == person_id).values({column: None}))


def prune(connection: Connection, before: datetime) -> None:
    connection.execute(delete(events).where(events.c.time_ms < milliseconds(before)))


def milliseconds(moment: datetime) -> int:
    return round(1000 * moment.timestamp())
