"""Dates as people and spreadsheets write them. One without a zone is on this machine's clock."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time
from functools import lru_cache
from itertools import product
from typing import Literal

from depthgate.errors import InputError

DateOrder = Literal["day-first", "month-first"]
END_OF_DAY = time(23, 59, 59)
_NUMERIC: dict[DateOrder, str] = {"day-first": "%d %m %Y", "month-first": "%m %d %Y"}
_UNAMBIGUOUS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_TIMES_OF_DAY = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def parse_time(text: str, time_of_day: time = time.min) -> datetime:
    """ISO 8601, to UTC. A date alone gets `time_of_day`."""
    with suppress(ValueError, OverflowError):
        return datetime.combine(date.fromisoformat(text.strip()), time_of_day).astimezone(UTC)
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(text.strip()).astimezone(UTC)
    raise InputError(f"write a date as 2030-12-31, or with a time as 2030-12-31T17:00, not {text[:40]!r}")


def parse_date(text: str, time_of_day: time, order: DateOrder | None = None) -> datetime:
    """`parse_time`, and also a spreadsheet's spelling if that, given the `order`, has only one meaning."""
    with suppress(InputError):
        return parse_time(text, time_of_day)
    readings = {read for each, read in _readings(text, time_of_day).items() if order is None or each in (order, None)}
    if len(readings) > 1:
        raise InputError(f"{text.strip()!r} could have the day or the month first; write a date as 2030-12-31")
    with suppress(ValueError, OverflowError, KeyError):
        return readings.pop().astimezone(UTC)
    return parse_time(text)


def order_shown(text: str) -> DateOrder | None:
    """That of a date which can be read in only one, such as 31/12/2030."""
    orders = list(_readings(text, time.min))
    return orders[0] if len(orders) == 1 else None


def spelt(moment: str, time_of_day: time) -> str:
    """What `parse_time` reads back: the date alone, if the time is `time_of_day`."""
    local = datetime.fromisoformat(moment).astimezone()
    return local.date().isoformat() if local.time() == time_of_day else local.isoformat()


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@lru_cache(maxsize=10_000)
def _readings(text: str, time_of_day: time) -> dict[DateOrder | None, datetime]:
    words = " ".join(re.sub(r"[-/.,]", " ", text[:100]).split())
    forms: list[tuple[DateOrder | None, str]] = [*_NUMERIC.items(), *((None, form) for form in _UNAMBIGUOUS)]
    if re.match(r"\s*[0-9]{1,2}\.", text):  # wherever dates are written with full stops, the day comes first
        forms = [(None, form) for order, form in forms if order != "month-first"]
    readings = {}
    for (order, form), clock in product(forms, _TIMES_OF_DAY[1:] if ":" in words else _TIMES_OF_DAY[:1]):
        with suppress(ValueError):
            read = datetime.strptime(words, form + clock)
            readings[order] = read if clock else datetime.combine(read, time_of_day)
    return readings
