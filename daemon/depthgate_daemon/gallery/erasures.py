"""Tombstones: what a gallery remembers of the people whom it has erased, so that no backup brings them back."""

import hashlib

from sqlalchemy import Connection, delete, insert, select

from depthgate_daemon.gallery import journal
from depthgate_daemon.gallery.schema import erasures, people, state


def erase(connection: Connection, person_id: str) -> None:
    """Their rows, and their id in the log."""
    connection.execute(delete(people).where(people.c.id == person_id))
    journal.forget(connection, person_id)
    connection.execute(delete(erasures).where(erasures.c.digest == digest_of(person_id)))
    connection.execute(insert(erasures).values(digest=digest_of(person_id)))


def digest_of(person_id: str) -> bytes:
    """An id is 128 random bits, so its digest says nothing to anyone who does not hold the id already."""
    return hashlib.sha256(person_id.encode()).digest()


def erased_among(connection: Connection, changes: dict[str, int], *, same_gallery: bool) -> set[str]:
    """Those of a backup's people, given with their change numbers, whom this gallery has erased.

    Schema 0001 kept no tombstones. Whoever was enrolled here in its time and is here no more was erased then.
    """
    tombstones, present = (
        set(connection.scalars(select(erasures.c.digest))),
        set(connection.scalars(select(people.c.id))),
    )
    since = connection.scalars(select(state.c.erasures_since)).one() if same_gallery else 0
    return {
        key
        for key, change in changes.items()
        if key not in present and (change <= since or digest_of(key) in tombstones)
    }
