"""CSV as people and spreadsheets save it: any usual separator, a title above the header, notes and empty rows."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from depthgate.errors import InputError

MAX_TITLE_LINES = 50
DETAIL_COLUMNS = {
    "credential": r"(access|door)?(credential|card|badge|fob)s?(number|num|no|nr|id)?",
    "consent": r"consent(record|text)?",
    "expires": r"(expires?|expiry|expiration)(date|on|at)?|valid(until|to|through)|(end|leave|leaving)date|ends?",
    "starts": r"start(s|ing)?(date|on|at)?|validfrom|(hire|join|joining)date|firstday",
    "reference": r"ref(erence)?(number|no)?|(employee|emp|staff|personnel|payroll|worker)(number|num|no|nr|id|ref)",
}
"""The spellings of the columns that hold a person's details, in letters and digits alone."""
ROUNDED_NUMBER = re.compile(r"[0-9]([.,][0-9]+)?E\+[0-9]+|[0-9]+[.,]0{1,2}|[0-9]{1,3}([., ][0-9]{3})+", re.IGNORECASE)
"""What a spreadsheet makes of a card's number when it takes it for a quantity."""


class Row(NamedTuple):
    line: int
    cells: list[tuple[str, str]]
    """Each with its column's name."""
    problem: str | None


class Table:
    """The header is the line that `fit` rates highest, and also tells the separator. It is empty if none is above 0."""

    def __init__(self, text: str, fit: Callable[[list[str]], int]) -> None:
        self._lines = io.StringIO(text, newline=None).readlines()
        self.header: list[str] = []
        self._start, self._separator, best = 0, ",", 0
        for number, line in enumerate(self._lines[:MAX_TITLE_LINES], 1):
            for separator in ",;\t|":
                cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])
                if (rating := fit(header := list(map(_column, cells)))) > best:
                    self.header, self._start, self._separator, best = header, number, separator, rating

    def rows(self) -> Iterator[Row]:
        # Only an open quote can make the added line part of a cell.
        lines, width = [*self._lines[self._start :], "\n", "\n"], len(self.header)
        reader, line = csv.reader(lines, delimiter=self._separator, skipinitialspace=True), self._start
        try:
            for raw in reader:
                if raw and reader.line_num == len(lines):
                    raise InputError(f"line {line + 1}: a quote is left open")
                cells, line = [cell.strip() for cell in raw], self._start + reader.line_num
                is_note = not any(cells[1:]) and "".join(cells).startswith("#")
                if any(cells) and not is_note and list(map(_column, cells)) != self.header:
                    problem = f"has more cells than the header; quote any that contain {self._separator!r}"
                    yield Row(
                        line, list(zip(self.header, cells, strict=False)), problem if any(cells[width:]) else None
                    )
        except csv.Error as error:
            raise InputError(f"line {self._start + reader.line_num}: {error}") from error


def meaning(column: str, spellings: dict[str, str]) -> str | None:
    """A remark in brackets, or punctuation, is no part of a column's name."""
    bare = re.sub(r"\(.*\)|[\W_]", "", column)
    return next((name for name, spelling in spellings.items() if re.fullmatch(spelling, bare)), None)


def _column(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().strip('"\ufeff').lower())
