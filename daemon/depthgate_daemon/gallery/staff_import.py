"""Bringing the gallery into line with a staff list. Sound rows apply in one transaction, and the others are told of."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from depthgate.errors import InputError
from depthgate_daemon.gallery.lookup import name_taken
from depthgate_daemon.gallery.people import Person, changed_details, comparable_name, differences, new_person
from depthgate_daemon.gallery.staff_csv import StaffList, StaffRow
from depthgate_daemon.gallery.store import ChangedMeanwhile, Store

T = TypeVar("T")
Action = Literal["added", "changed", "unchanged", "error"]
_TO_CLEAR = {"credential": "none", "starts": "none", "expires": "never", "suspended": "no"}


@dataclass(frozen=True)
class RowOutcome:
    line: int
    person: str
    action: Action
    changes: dict[str, dict[str, Any]]
    """The values `before` and `after`, by detail."""
    reason: str | None
    """The error, or else a warning."""


@dataclass(frozen=True)
class ImportReport:
    dry_run: bool
    counts: dict[Action, int]
    rows: list[RowOutcome]
    """All but those that change nothing and have no warning."""
    not_listed: int
    """People in the gallery who have no row. They stay as they are."""
    unused_columns: list[str]


@dataclass(eq=False)
class _Step:
    row: StaffRow
    before: Person | None = None
    after: Person | None = None
    """None if the row is refused."""
    problem: str | None = None

    def refuse(self, problem: str) -> None:
        self.after, self.problem = None, self.problem or problem


@dataclass
class _Planner:
    staff: StaffList
    everyone: list[Person]
    steps: list[_Step] = field(default_factory=list)

    def plan(self) -> list[_Step]:
        self._by_name = _grouped(self.everyone, lambda person: _spoken(person.name))
        self._by_reference = _grouped(self.everyone, lambda each: each.reference and _unpadded(each.reference))
        self._listed = Counter(_spoken(row.name) for row in self.staff.rows if row.problem is None)
        for row in self.staff.rows:
            self.steps.append(step := _Step(row, problem=row.problem))
            try:
                if row.problem is None:
                    step.before = self._person_of(row)
                    step.after = self._applied(row, step.before)
            except InputError as error:
                step.refuse(str(error))
        self._refuse_repeats()
        while self._refuse_clashes():  # a refused row leaves its person their card, which another row may have wanted
            pass
        return self.steps

    def _person_of(self, row: StaffRow) -> Person | None:
        """By reference. Failing that, by name, and among namesakes by card."""
        name, reference, card = _spoken(row.name), row.details.reference, row.details.credential
        namesakes = self._by_name.get(name, [])
        if reference is not None:
            alike = self._by_reference.get(_unpadded(reference), [])
            for person in alike:
                if comparable_name(person.reference or "") == comparable_name(reference):
                    return person
            for person in alike:
                if person in namesakes:
                    raise InputError(_lost_zeros("reference", reference, person.reference))
            namesakes = [person for person in namesakes if person.reference is None]
        if len(namesakes) == 1 and (self._listed[name] == 1 or reference is None):
            return namesakes[0]
        if holders := [person for person in namesakes if card and _same(person.credential, card)]:
            return holders[0]
        if namesakes and reference is None:
            raise InputError(f"{len(namesakes)} people have this name; give the reference")
        return None

    def _applied(self, row: StaffRow, before: Person | None) -> Person:
        card = row.details.credential
        if before is None:
            only_a_name = not any(value for key, value in vars(row.details).items() if key != "name")
            if only_a_name and "reference" in self.staff.columns:
                raise InputError("the row has only a name; give them a reference or, if it is a note, delete it")
        elif card and len(card) < len(before.credential) and _unpadded(card) == _unpadded(before.credential):
            raise InputError(_lost_zeros("credential", card, before.credential))
        return row.details.applied(before or new_person(row.name))

    def _refuse_repeats(self) -> None:
        """Rows about one person must agree. Then the first stands for them all."""
        sound = [step for step in self.steps if step.after is not None]
        for first, *others in _grouped(sound, _identity).values():
            for other in others:
                if other.row.details == first.row.details and first.after is not None:
                    other.before = other.after = first.after
                else:
                    problem = f"lines {first.row.line} and {other.row.line} differ, but are about one person"
                    for step in (first, *others):
                        step.refuse(f"{problem}; two people need a reference each")
                    break

    def _refuse_clashes(self) -> bool:
        steps = {step.after.id: step for step in self.steps if step.after and step.after is not step.before}
        final = {person.id: person for person in self.everyone} | {key: s.after for key, s in steps.items() if s.after}
        refused = False
        for detail in ("credential", "name"):
            for sharing in _sharing(final.values(), detail):
                if detail == "name" and all(person.reference for person in sharing):
                    continue
                for person in sharing:
                    step, value = steps.get(person.id), vars(person)[detail]
                    if step is not None and not (step.before and _same(vars(step.before)[detail], value)):
                        other = next(each for each in sharing if each is not person)
                        where = f" (line {steps[other.id].row.line})" if other.id in steps else ""
                        taken = f"{other.name} has the credential {value!r} too"
                        step.refuse((name_taken(value) if detail == "name" else taken) + where)
                        refused = True
        return refused


def import_staff(store: Store, staff: StaffList, *, dry_run: bool = False) -> ImportReport:
    while True:
        checked, everyone = store.change(), store.people()
        steps = _Planner(staff, everyone).plan()
        changes = [(step.before, step.after) for step in steps if step.after and _action(step) != "unchanged"]
        with suppress(ChangedMeanwhile):
            if changes and not dry_run:
                store.amend_all(changes, checked, "from the staff list")
            return _report(staff, steps, everyone, dry_run)


def preview(staff: StaffList) -> ImportReport:
    """A dry run for a gallery that does not exist yet."""
    return _report(staff, _Planner(staff, []).plan(), [], dry_run=True)


def _report(staff: StaffList, steps: list[_Step], everyone: list[Person], dry_run: bool) -> ImportReport:
    counts: dict[Action, int] = {"added": 0, "changed": 0, "unchanged": 0, "error": 0}
    rows = []
    for step in steps:
        counts[action := _action(step)] += 1
        changes = differences(step.before, step.after) if step.after else {}
        if step.after and step.after.credential_is_random and "credential" in changes:
            changes["credential"]["after"] = None
        if (reason := step.problem or _kept(staff, step)) or action != "unchanged":
            rows.append(RowOutcome(step.row.line, step.row.name, action, changes, reason))
    not_listed = {person.id for person in everyone} - {step.before.id for step in steps if step.before}
    return ImportReport(dry_run, counts, rows, len(not_listed), staff.unused)


def _action(step: _Step) -> Action:
    if step.after is None:
        return "error"
    return "added" if step.before is None else "changed" if changed_details(step.before, step.after) else "unchanged"


def _kept(staff: StaffList, step: _Step) -> str | None:
    """A blank cell never lifts a restriction or withdraws a card, which whoever emptied it may have meant."""
    if (person := step.after) is None:
        return None
    held = vars(person) | {"credential": not person.credential_is_random}
    blank = [name for name in _TO_CLEAR if name in staff.columns and vars(step.row.details)[name] is None]
    kept = (f"{name} is blank, so it stays; write `{_TO_CLEAR[name]}` to clear it" for name in blank if held[name])
    return "; ".join(kept) or None


def _identity(step: _Step) -> tuple[str, str]:
    if step.before is not None:
        return "id", step.before.id
    reference = step.after and step.after.reference
    return ("reference", comparable_name(reference)) if reference else ("name", _spoken(step.row.name))


def _sharing(people: Iterable[Person], detail: str) -> list[list[Person]]:
    groups = _grouped(people, lambda person: comparable_name(vars(person)[detail]))
    return [group for group in groups.values() if len(group) > 1]


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Hashable, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _same(one: str, other: str) -> bool:
    return comparable_name(one) == comparable_name(other)


def _spoken(name: str) -> str:
    """A spreadsheet curls an apostrophe as it is typed, which makes nobody new."""
    return comparable_name(name).replace("\u2019", "'")


def _unpadded(number: str) -> str:
    return comparable_name(number).lstrip("0")


def _lost_zeros(detail: str, cell: str, stored: str | None) -> str:
    return (
        f"the {detail} {cell!r} is their {stored!r} but for leading zeros, which spreadsheets drop; "
        "format its column as text or, if it is meant, change it for this person alone"
    )
