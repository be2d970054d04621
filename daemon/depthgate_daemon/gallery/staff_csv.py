"""The staff list's file: reading its rows as details, and writing people so that a spreadsheet keeps each cell."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, time, tzinfo

from depthgate.errors import InputError
from depthgate_adapters.datasets.tables import DETAIL_COLUMNS, ROUNDED_NUMBER, Row, Table, meaning
from depthgate_daemon.gallery.dates import END_OF_DAY, DateOrder, order_shown, parse_date, spelt
from depthgate_daemon.gallery.people import NOTHING, Details, Person, tidy_name

MAX_BYTES = 32 << 20
MAX_ROWS = 200_000
EXPORTED = ("name", "reference", "credential", "starts", "expires", "suspended", "consent", "scans")
COLUMNS = DETAIL_COLUMNS | {
    "name": r"(full|employee|staff|person|display)?name|person|employee",
    "first": r"(first|given|fore)names?",
    "middle": r"middlenames?",
    "last": r"(last|family|sur)name",
    "id": r"id",
    "suspended": r"(is)?(suspended|blocked|disabled|inactive)",
    "active": r"(is)?(active|enabled)|(employment|employee)?status",
    "scans": r"scans",
}
_TRUTH = dict.fromkeys(("yes", "y", "true", "1", "x"), True) | dict.fromkeys(("no", "n", "false", "0"), False)
_SUSPENDED = dict.fromkeys(("suspended", "inactive", "disabled", "blocked", "terminated", "left"), True)
_SUSPENDED |= dict.fromkeys(("active", "enabled", "current"), False)
_BLANK = ("-", "n/a", "#n/a", "na", "null")
_TOTAL = re.compile(r"(grand |sub-?)?totals?\b.*|sum:?|count:?", re.IGNORECASE)


@dataclass(frozen=True)
class StaffRow:
    line: int
    name: str
    details: Details = field(default_factory=Details)
    """A blank cell sets nothing."""
    problem: str | None = None


@dataclass(frozen=True)
class StaffList:
    rows: list[StaffRow]
    columns: frozenset[str]
    """The details that it has a column for."""
    unused: list[str]


def read_staff_list(text: str, order: DateOrder | None = None, zone: tzinfo | None = None) -> StaffList:
    """Without `order`, dates such as 01/02/2030 are read like the list's others, if those all show one order."""
    table = Table(text, _fit)
    if not table.header:
        raise InputError("no header row has a column `name`, or the columns `first name` and `last name`")
    meanings = _meanings(table.header)
    rows = []
    for row in table.rows():
        rows.append((row, {meanings[column]: cell for column, cell in row.cells if column in meanings}))
        if len(rows) > MAX_ROWS:
            raise InputError(f"a staff list has at most {MAX_ROWS:,} rows")
    if order is None:
        dates = {cells.get(column, "") for _, cells in rows for column in ("starts", "expires")}
        shown = {order_shown(text) for text in dates if re.match(r"[0-9]{1,2}\D", text)} - {None}
        order = shown.pop() if len(shown) == 1 else None
    columns = frozenset("suspended" if each == "active" else each for each in meanings.values())
    unused = [column for column in table.header if column and column not in meanings]
    return StaffList([_staff_row(row, cells, order, zone) for row, cells in rows], columns, unused)


def write_staff_list(people: Iterable[Person], zone: tzinfo | None = None) -> str:
    """The byte order mark tells spreadsheets that it is UTF-8."""
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL)
    writer.writerow(EXPORTED)
    for person in people:
        numbers = (marked_number(number) for number in (person.reference or "", person.credential))
        ends = (person.starts, time.min), (person.expires, END_OF_DAY)
        dates = (moment and spelt(moment, time_of_day, zone) for moment, time_of_day in ends)
        suspended, consent = "yes" if person.suspended else "no", _marked_text(person.consent or "")
        writer.writerow((_marked_text(person.name), *numbers, *dates, suspended, consent, person.scans))
    return "\ufeff" + text.getvalue()


def _fit(header: list[str]) -> int:
    known = {meaning(column, COLUMNS) for column in header} - {None}
    return len(known) if "name" in known or {"first", "last"} <= known else 0


def _meanings(header: list[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for column in header:
        if (meant := meaning(column, COLUMNS)) is not None:
            if meant in columns:
                raise InputError(f"the columns {columns[meant]} and {column} both give the {meant}; rename one")
            columns[meant] = column
    if "id" in columns and "reference" not in columns:
        columns["reference"] = columns["id"]
    if "name" in columns and len(columns.keys() & {"first", "last"}) == 1:  # as in `name` and `surname`
        columns["last" if "first" in columns else "first"] = columns.pop("name")
    return {column: meant for meant, column in columns.items() if meant != "id"}


def _staff_row(row: Row, cells: dict[str, str], order: DateOrder | None, zone: tzinfo | None) -> StaffRow:
    parts = (cells.get(part, "") for part in ("first", "middle", "last"))
    name = " ".join((cells.get("name") or " ".join(parts)).split())
    staff_row = StaffRow(row.line, _unmarked_text(name))
    try:
        if row.problem is not None:
            raise InputError(f"it {row.problem}")
        if any(re.search(r"\n.*[,;\t|]", cell) for column, cell in cells.items() if column != "consent"):
            raise InputError("a cell seems to hold other rows; is a quote left open?")
        if not name:
            raise InputError("the name is blank")
        if _TOTAL.fullmatch(name):
            raise InputError("this looks like a total, not a person; delete the row")
        given = {column: cell for column, cell in cells.items() if cell and cell.lower() not in _BLANK}
        details = Details(
            name=tidy_name(staff_row.name),
            credential=_number("credential", given),
            reference=_number("reference", given),
            consent=given.get("consent") and _unmarked_text(given["consent"]),
            starts=_date("starts", given, time.min, order, zone),
            expires=_date("expires", given, END_OF_DAY, order, zone),
            suspended=_suspended(given),
        )
    except InputError as error:
        return replace(staff_row, problem=str(error))
    return replace(staff_row, details=details)


def _number(column: str, cells: dict[str, str]) -> str | None:
    if (cell := cells.get(column)) is None:
        return None
    if marked := re.fullmatch(r"'(.*)|=\"(.*)\"", cell, re.DOTALL):
        return marked[1] or marked[2]
    if ROUNDED_NUMBER.fullmatch(cell) or re.fullmatch(r"#[A-Z/0]+[!?]|#+", cell):
        raise InputError(
            f"the {column} {cell!r} looks as if a spreadsheet took it for a number, which loses digits; "
            "format its column as text, or put an apostrophe before it"
        )
    return cell


def _date(
    column: str, cells: dict[str, str], time_of_day: time, order: DateOrder | None, zone: tzinfo | None
) -> str | None:
    if (cell := cells.get(column)) is None or cell.lower() in NOTHING:
        return cell
    day = re.sub(r"[ T](0?0:00(:00(\.0+)?)?|12:00(:00)? ?AM)$", "", cell)  # how databases write a day without a time
    try:
        return datetime.isoformat(parse_date(day, time_of_day, order, zone))
    except InputError as error:
        advice = ", or give the order of the list's dates (--dates)" * ("month first" in str(error))
        raise InputError(f"{column}: {error}{advice}") from None


def _suspended(cells: dict[str, str]) -> bool | None:
    """If both columns are there, either can suspend."""
    said = []
    for column, yes_means in (("suspended", True), ("active", False)):
        if (cell := cells.get(column, "").lower()) in _TRUTH:
            said.append(_TRUTH[cell] == yes_means)
        elif cell in _SUSPENDED:
            said.append(_SUSPENDED[cell])
        elif cell:
            raise InputError(
                f"{cells[column]!r} does not say whether they are suspended; write `suspended` or `active`"
            )
    return any(said) if said else None


def _marked_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from taking a cell for a formula, a number or a date."""
    return f"'{text}" if text and not text[0].isalpha() else text


def _unmarked_text(cell: str) -> str:
    """That of 't Hart stays."""
    return cell[1:] if _marked_text(cell[1:]) == cell else cell


def marked_number(number: str) -> str:
    """A spreadsheet keeps only a plain number of up to eleven digits as it is: not 009900, 04E512 or MAR1."""
    return number if re.fullmatch(r"([1-9][0-9]{0,10})?", number) else f"'{number}"
