"""The event log's rows: decisions, alerts and changes to the gallery. They hold ids, never names."""

import json
import time
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, select, update

from depthgate_daemon.gallery import activity
from depthgate_daemon.gallery.actor import Actor
from depthgate_daemon.gallery.retention import advance_log_clock
from depthgate_daemon.gallery.schema import events, former_details, people

ROLES = ("person", "claimed")
"""The fields of a record that name someone. Each has the columns ROLE_id and ROLE_change."""
NAMING = (*ROLES, "refused")
"""Whoever was recognised but `refused` takes the columns of `person`, which such a record does not have."""
NOT_KEPT = ("candidates", "credential", "reference", *NAMING)


def _references(role: str) -> dict[str, ColumnElement[Any]]:
    """An entry may have waited to be written. Whoever was erased meanwhile stays so, and a change does not count."""
    replaced_meanwhile = select(func.min(former_details.c.change)).where(
        former_details.c.person_id == bindparam(role),
        former_details.c.until_ms > bindparam("made_ms"),
        former_details.c.until_ms <= bindparam("written_ms"),
    )
    present = select(people).where(people.c.id == bindparam(role))
    change = present.with_only_columns(people.c.change).scalar_subquery()
    return {
        f"{role}_id": present.with_only_columns(people.c.id).scalar_subquery(),
        f"{role}_change": func.coalesce(replaced_meanwhile.scalar_subquery(), change),
    }


_APPEND = insert(events).values({column: value for role in ROLES for column, value in _references(role).items()})


def append(connection: Connection, records: Iterable[Mapping[str, Any]]) -> None:
    """In a write transaction. Numbers follow the clock, so that they still rise after a backup is restored."""
    now_ms, rows, dated = time.time_ns() // 1_000_000, [], []
    for seq, record in enumerate(records, max(connection.scalar(select(func.max(events.c.seq))) or 0, now_ms) + 1):
        body = {key: value for key, value in record.items() if key not in NOT_KEPT}
        body |= {role: bool(record[role]) for role in NAMING if role in record}
        searched = {field: record.get(field) for field in ("source", "outcome", *ROLES)}
        searched["person"] = record.get("person") or record.get("refused")
        time_ms = milliseconds(datetime.fromisoformat(record["time"]))
        times = {"time_ms": time_ms, "made_ms": time_ms, "written_ms": now_ms}
        rows.append({"seq": seq, "kind": record["type"], "body": json.dumps(body), **times, **searched})
        dated.append((time_ms, record))
    if rows:
        connection.execute(_APPEND, rows)
        activity.count(connection, dated)


class Change(NamedTuple):
    type: str
    person: str | None
    reason: str
    was: int | None = None
    """The change number of the person's state before it, or 0 if they are new. Their values stay under their key."""


def note_changes(connection: Connection, actor: Actor, changes: Iterable[Change]) -> None:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    append(connection, ({"time": now, **actor._asdict(), **change._asdict()} for change in changes))


def forget(connection: Connection, person_id: str) -> None:
    for role in ROLES:
        theirs = update(events).where(events.c[f"{role}_id"] == person_id)
        connection.execute(theirs.values({f"{role}_id": None, f"{role}_change": None}))


def prune(connection: Connection, before: datetime) -> None:
    """`before` is by the wall clock. While the log's own clock is behind that, entries are kept so much longer."""
    before_ms = milliseconds(before) - advance_log_clock(connection)
    connection.execute(delete(events).where(events.c.time_ms < before_ms))
    connection.execute(delete(former_details).where(former_details.c.until_ms < before_ms))


def milliseconds(moment: datetime) -> int:
    return round(1000 * moment.timestamp())
