"""Finding a person's row by name, reference or id, and keeping those unambiguous."""

from typing import Any

from sqlalchemy import Connection, select

from depthgate_daemon.errors import Conflict, NotFound
from depthgate_daemon.gallery.people import Person, changed_details
from depthgate_daemon.gallery.schema import people
from depthgate_daemon.gallery.sealing import Seals


def row_of(connection: Connection, seals: Seals, who: str) -> Any:
    """`who` is an id, a name or a reference."""
    named = (people.c.name_tag == seals.tag(who)) | (people.c.identity_tag == seals.reference_tag(who))
    rows = connection.execute(select(people).where(named | (people.c.id == who))).all()
    if not rows:
        raise NotFound(f"nobody named {who!r} is enrolled")
    return only([row for row in rows if row.id == who] or rows, who)


def only(rows: Any, who: str) -> Any:
    if len(rows) > 1:
        raise Conflict(f"{who!r} could be any of {len(rows)} people; give the reference or the id of one")
    return rows[0] if rows else None


def refuse_taken(connection: Connection, seals: Seals, before: Person | None, person: Person) -> None:
    tags, others = seals.tags(person), select(people.c.id).where(people.c.id != person.id).limit(1)
    if before is None or {"name", "reference"} & set(changed_details(before, person)):
        column = people.c.name_tag if person.reference is None else people.c.identity_tag
        if connection.scalar(others.where(column == tags["name_tag"])):
            raise Conflict(name_taken(person.name))
    for field, tag in (("reference", "identity_tag"), ("credential", "credential_tag")):
        if connection.scalar(others.where(people.c[tag] == tags[tag])):
            raise Conflict(f"someone else has the {field} {vars(person)[field]!r}")


def name_taken(name: str) -> str:
    return f"someone else has the name {name!r}; two may share a name only if each has a reference"
