"""When each person was last seen, and how their face fares after their card. It is counted as the log is written."""

from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, case, func, select, update

from depthgate_daemon.gallery.schema import people


class Activity(NamedTuple):
    last_seen: str | None = None
    """When a live sensor last recognised them, whether or not they were let in."""
    card_attempts: int = 0
    """How often a face was judged after their card, since they were last enrolled."""
    card_refusals: int = 0
    """How many of those faces were not verified."""


_COUNT = (
    update(people)
    .where(people.c.id == bindparam("who"))
    .values(
        last_seen_ms=case(
            (func.coalesce(people.c.last_seen_ms, 0) < bindparam("seen_ms"), bindparam("seen_ms")),
            else_=people.c.last_seen_ms,
        ),
        card_attempts=people.c.card_attempts + bindparam("attempts"),
        card_refusals=people.c.card_refusals + bindparam("refusals"),
    )
)


def face_was_judged(record: Mapping[str, Any]) -> bool:
    """A decision about a face that a live sensor saw."""
    judged = record["type"] == "decision" and record.get("outcome") in ("match", "unknown", "unsure")
    return judged and bool(record.get("frames")) and not record.get("replayed")


def count(connection: Connection, entries: Iterable[tuple[int, Mapping[str, Any]]]) -> None:
    """Each entry is its time in milliseconds, and a record that holds ids."""
    rows = []
    for time_ms, record in entries:
        recognised, claimed = record.get("person") or record.get("refused"), record.get("claimed")
        if face_was_judged(record) and (who := recognised or claimed):
            counts = {"attempts": int(who == claimed), "refusals": int(not recognised)}
            rows.append({"who": who, "seen_ms": time_ms if recognised else 0, **counts})
    if rows:
        connection.execute(_COUNT, rows)


def read(connection: Connection, ids: Collection[str] | None) -> dict[str, Activity]:
    query = select(*people.c["id", "last_seen_ms", "card_attempts", "card_refusals"])
    rows = connection.execute(query if ids is None else query.where(people.c.id.in_(ids)))
    return {key: Activity(seen_ms and _iso(seen_ms), *counts) for key, seen_ms, *counts in rows}


def _iso(time_ms: int) -> str:
    return datetime.fromtimestamp(time_ms / 1000, UTC).isoformat(timespec="seconds")
