"""Restoring a backup into a gallery. For each person the later state wins, and an erasure wins over any state."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import StrEnum
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, delete, func, insert, select, update

from depthgate_daemon.config.location import Location
from depthgate_daemon.errors import GalleryError
from depthgate_daemon.gallery import journal
from depthgate_daemon.gallery.actor import Actor
from depthgate_daemon.gallery.erasures import digest_of, erase, erased_among
from depthgate_daemon.gallery.keys import Key, ensure_master_key, read_master_keys, write_master_keys
from depthgate_daemon.gallery.master import Master, key_place
from depthgate_daemon.gallery.people import Details, Person
from depthgate_daemon.gallery.schema import (
    TAG_KEY_PLACE,
    erasures,
    events,
    former_details,
    metadata,
    people,
    scans,
    state,
)
from depthgate_daemon.gallery.sealing import FormerDetails, Seals, Values, former_row, open_person, scan_place

BATCH_ROWS = 1000


class Fate(StrEnum):
    """What a restore did about one person. Whoever is the same in both has none."""

    ADDED = "added"
    UPDATED = "updated"
    REPAIRED = "repaired"
    EXPIRED = "repaired_and_expired"
    CARD_WITHDRAWN = "card_withdrawn"
    ERASED = "erased"
    STAYS_ERASED = "stays_erased"
    NAME_TAKEN = "name_taken"
    CHANGED_SINCE = "changed_since"
    NOT_IN_BACKUP = "not_in_backup"


MEANINGS = {
    Fate.ADDED: "added from the backup",
    Fate.UPDATED: "updated, as the backup is the newer",
    Fate.REPAIRED: "repaired from the backup",
    Fate.EXPIRED: "repaired, but expired and without a card, as a change since the backup cannot be read",
    Fate.CARD_WITHDRAWN: "without their card, which someone else holds",
    Fate.ERASED: "erased, as the backup records their erasure",
    Fate.STAYS_ERASED: "not brought back, as they were erased since the backup",
    Fate.NAME_TAKEN: "not taken from the backup, as someone else has their name or reference",
    Fate.CHANGED_SINCE: "left as they are, having changed since the backup",
    Fate.NOT_IN_BACKUP: "kept, though not in the backup",
}
_WITHOUT_CARD = Details(credential="none")
_CHANGES = (Fate.ADDED, Fate.UPDATED, Fate.REPAIRED, Fate.EXPIRED, Fate.CARD_WITHDRAWN)


class Backup(NamedTuple):
    tables: Connection
    """All but the scans and templates, at the present schema."""
    master_key: Key
    bulk: Iterator[tuple[str, list[Values]]]


@dataclass
class RestoreReport:
    people: int = 0
    """How many the gallery holds now."""
    fates: dict[Fate, dict[str, str | None]] = field(default_factory=dict)
    """Names by id. Someone erased, or whose details are damaged, has none."""
    unknown_after: str | None = None
    """If the gallery had no history of its own to go by: the time of the backup's last change or log entry."""


class _Held(NamedTuple):
    row: Any
    key: Key | None
    person: Person | None
    """None if the row is damaged."""


class Merge:
    def __init__(self, connection: Connection, location: Location, backup: Backup, actor: Actor) -> None:
        self._here, self._location, self._backup, self._actor = connection, location, backup, actor
        self._master = Master(location)
        self._seals = Seals(self._master)
        self._report = RestoreReport()
        self._ours, self._theirs = (each.execute(select(state)).one() for each in (connection, backup.tables))
        self._change = max(self._ours.change, self._theirs.change, time.time_ns() // 1_000_000)
        self._taken: set[str] = set()
        """Those whose every row comes from the backup."""
        self._rescanned: dict[str, tuple[Key, Key]] = {}
        """Those who take only its scans, with their key there and here."""
        self._replaced: dict[str, tuple[Person, Key]] = {}
        """The state here of those who take the backup's, with their key there."""
        self._renumbered: list[tuple[str, int, int]] = []

    def run(self) -> RestoreReport:
        new = self._ours.change == 0
        tag_key = self._backup.master_key.open(self._theirs.tag_key, TAG_KEY_PLACE)
        readable = self._unlock(tag_key, new)
        theirs = dict(self._read(self._backup.tables, self._backup.master_key))
        ours = dict(self._read(self._here, self._master))
        same_gallery = tag_key == self._master.tag_key if readable else bool(theirs.keys() & ours.keys())
        self._apply_erasures(theirs, ours, same_gallery)
        self._merge_people(theirs, ours)
        self._copy_own_rows()
        self._merge_log(same_gallery)
        if not same_gallery:
            last_ms = self._backup.tables.scalar(select(func.max(events.c.time_ms))) or self._theirs.change
            self._report.unknown_after = datetime.fromtimestamp(last_ms / 1000, UTC).isoformat(timespec="seconds")
        if not (readable or same_gallery):
            inherited = {name: getattr(self._theirs, name) for name in ("erasures_since", "log_clock_ms", "pruned_ms")}
            self._here.execute(update(state).values(inherited))
        changes = self._here.scalars(select(people.c.change)).all()
        self._here.execute(update(state).values(change=self._change + 1, checksum=sum(changes)))
        self._report.people = len(changes)
        self._log(each_person=not new)
        return self._report

    def _unlock(self, tag_key: bytes, new: bool) -> bool:
        """Whether the gallery keeps its own tag key. A new one, or one whose key is lost, takes the backup's."""
        file, spare = self._location.key_file, self._backup.master_key
        keys = read_master_keys(file) if file.exists() else []
        if not any(key.opens(self._ours.tag_key, TAG_KEY_PLACE) for key in keys):
            if spare.opens(self._ours.tag_key, TAG_KEY_PLACE):
                write_master_keys(file, [spare, *keys], replace=True)
            else:
                new = True
        if new:
            ensure_master_key(file)
            self._here.execute(update(state).values(tag_key=read_master_keys(file)[-1].seal(tag_key, TAG_KEY_PLACE)))
        self._master_key = self._master.current(self._here)
        return not new

    def _read(self, connection: Connection, master: Key | Master) -> Iterator[tuple[str, _Held]]:
        for row in connection.execute(select(people)).all():
            key = person = None
            with suppress(GalleryError):
                person = open_person(row, key := Key(master.open(row.key, key_place(row.id))))
            yield row.id, _Held(row, key, person)

    def _apply_erasures(self, theirs: dict[str, _Held], ours: dict[str, _Held], same_gallery: bool) -> None:
        changes = {person_id: held.row.change for person_id, held in theirs.items()}
        erased = erased_among(self._here, changes, same_gallery=same_gallery)
        tombstones = set(self._backup.tables.scalars(select(erasures.c.digest)))
        for person_id in erased:
            del theirs[person_id]
            self._note(Fate.STAYS_ERASED, person_id, None)
        for person_id in [each for each in ours if digest_of(each) in tombstones]:
            erase(self._here, person_id)
            del ours[person_id]
            self._note(Fate.ERASED, person_id, None)
        unknown = (tombstones | set(map(digest_of, erased))) - set(self._here.scalars(select(erasures.c.digest)))
        self._insert(erasures, ({"digest": digest} for digest in unknown))

    def _merge_people(self, theirs: dict[str, _Held], ours: dict[str, _Held]) -> None:
        wanted: dict[str, Fate] = {}
        for person_id, held in theirs.items():
            if (fate := self._judge(held, ours.get(person_id))) is not None:
                wanted[person_id] = fate
        for person_id in ours.keys() - theirs.keys():
            self._note(Fate.NOT_IN_BACKUP, person_id, ours[person_id].person)
        rows = {person_id: self._row(theirs[person_id], theirs[person_id].person) for person_id in wanted}
        while True:  # whoever cannot have the backup's name keeps their present one, which another may have wanted
            staying = [held.row for person_id, held in ours.items() if person_id not in wanted]
            names, cards = {row.identity_tag for row in staying}, {row.credential_tag for row in staying}
            if not (refused := [person_id for person_id in wanted if rows[person_id]["identity_tag"] in names]):
                break
            for person_id in refused:
                del wanted[person_id], rows[person_id]
                self._note(Fate.NAME_TAKEN, person_id, theirs[person_id].person)
        for person_id, fate in wanted.items():
            held, person = theirs[person_id], theirs[person_id].person
            self._note(fate, person_id, person)
            if person is not None:
                if fate is Fate.EXPIRED:
                    now = datetime.now(UTC).isoformat(timespec="seconds")
                    person = replace(_WITHOUT_CARD.applied(person), expires=now, change=self._next_change())
                elif rows[person_id]["credential_tag"] in cards:
                    person = replace(_WITHOUT_CARD.applied(person), change=self._next_change())
                    self._note(Fate.CARD_WITHDRAWN, person_id, person)
                elif fate is Fate.REPAIRED:
                    person = self._renumber(person)
                rows[person_id] = self._row(held, person)
            if person_id in ours:
                if (earlier := ours[person_id].person) is not None and held.key is not None:
                    self._replaced[person_id] = earlier, held.key
                self._here.execute(delete(people).where(people.c.id == person_id))
        self._insert(people, iter(rows.values()))
        self._taken = set(rows)

    def _judge(self, theirs: _Held, ours: _Held | None) -> Fate | None:
        """Why the backup's rows of a person are wanted in place of the gallery's, if they are."""
        if ours is None:
            return Fate.ADDED
        if theirs.person is None or theirs.key is None:
            return None
        if ours.person is None or ours.key is None:
            return Fate.EXPIRED if ours.row.change > theirs.row.change else Fate.REPAIRED
        if theirs.row.change > ours.row.change:
            return Fate.UPDATED
        if ours.person.enrolled_at == theirs.person.enrolled_at and not self._scans_are_whole(ours.person, ours.key):
            person = self._renumber(
                replace(ours.person, scans=theirs.person.scans, grown_scans=theirs.person.grown_scans)
            )
            self._here.execute(delete(scans).where(scans.c.person_id == person.id))
            self._here.execute(update(people).where(people.c.id == person.id), self._seals.details(person, ours.key))
            self._rescanned[person.id] = theirs.key, ours.key
            self._note(Fate.REPAIRED, person.id, person)
        elif ours.row.change > theirs.row.change:
            self._note(Fate.CHANGED_SINCE, ours.person.id, ours.person)
        return None

    def _scans_are_whole(self, person: Person, key: Key) -> bool:
        crops = self._here.scalars(select(scans.c.crop).where(scans.c.person_id == person.id)).all()
        return len(crops) == person.scans and all(key.opens(crop, scan_place(person.id)) for crop in crops)

    def _row(self, held: _Held, person: Person | None) -> Values:
        """Under this gallery's keys. A row that was damaged before the backup must not hold the others back."""
        row: Values = held.row._asdict()
        if held.key is None or person is None:
            return row
        sealed_key = self._master_key.seal(held.key.secret, key_place(person.id))
        return row | {"key": sealed_key} | self._seals.details(person, held.key)

    def _copy_own_rows(self) -> None:
        now_ms, theirs = time.time_ns() // 1_000_000, self._backup.tables.execute(select(former_details))
        former = [former_row(FormerDetails(person, now_ms), key) for person, key in self._replaced.values()]
        former += [row._asdict() for row in theirs if row.person_id in self._taken]
        self._insert(former_details, iter({(row["person_id"], row["change"]): row for row in former}.values()))
        for name, rows in self._backup.bulk:
            wanted = [row for row in rows if row["person_id"] in self._taken]
            for row in rows if name == scans.name else ():
                if (keys := self._rescanned.get(row["person_id"])) is not None:
                    place = scan_place(row["person_id"])
                    with suppress(GalleryError):
                        wanted.append(row | {"crop": keys[1].seal(keys[0].open(row["crop"], place), place)})
            self._insert(metadata.tables[name], iter(wanted))

    def _merge_log(self, same_gallery: bool) -> None:
        """The entries that this log lacks, but for those that it has pruned. They name nobody who is not here."""
        known, present = (set(self._here.scalars(select(column))) for column in (events.c.seq, people.c.id))
        first = min(known, default=0) if same_gallery else 0

        def lacking() -> Iterator[Values]:
            for row in self._backup.tables.execute(select(events).where(events.c.seq > first)):
                if row.seq not in known:
                    entry = row._asdict()
                    for role in journal.ROLES:
                        if entry[f"{role}_id"] not in present:
                            entry[f"{role}_id"] = entry[f"{role}_change"] = None
                    yield entry

        self._insert(events, lacking())
        for person_id, old, new in self._renumbered:
            for role in journal.ROLES:
                theirs = update(events).filter_by(**{f"{role}_id": person_id, f"{role}_change": old})
                self._here.execute(theirs.values({f"{role}_change": new}))

    def _log(self, each_person: bool) -> None:
        fates = self._report.fates
        was = dict.fromkeys(fates.get(Fate.ADDED, ()), 0) | {
            key: held[0].change for key, held in self._replaced.items()
        }
        entries = [
            journal.Change("restore", person_id, MEANINGS[fate], was.get(person_id))
            for fate in (_CHANGES if each_person else ())
            for person_id in fates.get(fate, ())
        ]
        counts = "; ".join(f"{len(fates[fate]):,} {MEANINGS[fate]}" for fate in Fate if fate in fates)
        entries.append(journal.Change("restore", None, f"restored from a backup: {counts or 'no change'}"))
        journal.note_changes(self._here, self._actor, entries)

    def _renumber(self, person: Person) -> Person:
        """A new change number for the same details, so that running daemons read the person again."""
        self._renumbered.append((person.id, person.change, change := self._next_change()))
        return replace(person, change=change)

    def _next_change(self) -> int:
        self._change += 1
        return self._change

    def _note(self, fate: Fate, person_id: str, person: Person | None) -> None:
        self._report.fates.setdefault(fate, {})[person_id] = None if person is None else person.name

    def _insert(self, table: Table, rows: Iterator[Values]) -> None:
        while batch := list(islice(rows, BATCH_ROWS)):
            self._here.execute(insert(table), batch)
