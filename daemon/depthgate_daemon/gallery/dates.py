"""Dates as people and spreadsheets write them. One without an offset is in `zone`; None is this machine's."""

import re
from bisect import bisect
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from itertools import product
from typing import Literal

from tzlocal import get_localzone_name

from depthgate.errors import InputError

DateOrder = Literal["day-first", "month-first"]
END_OF_DAY = time(23, 59, 59)
_WEEK_S = 7 * 86_400
_NUMERIC: dict[DateOrder, str] = {"day-first": "%d %m %Y", "month-first": "%m %d %Y"}
_UNAMBIGUOUS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_TIMES_OF_DAY = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def parse_time(text: str, time_of_day: time = time.min, zone: tzinfo | None = None) -> datetime:
    """ISO 8601, to UTC. A date alone gets `time_of_day`."""
    with suppress(ValueError, OverflowError):
        return datetime.combine(date.fromisoformat(text.strip()), time_of_day, zone).astimezone(UTC)
    with suppress(ValueError, OverflowError):
        return _in_utc(datetime.fromisoformat(text.strip()), zone)
    raise InputError(f"write a date as 2030-12-31, or with a time as 2030-12-31T17:00, not {text[:40]!r}")


def parse_date(text: str, time_of_day: time, order: DateOrder | None = None, zone: tzinfo | None = None) -> datetime:
    """`parse_time`, and also a spreadsheet's spelling if that, given the `order`, has only one meaning."""
    with suppress(InputError):
        return parse_time(text, time_of_day, zone)
    readings = {read for each, read in _readings(text, time_of_day).items() if order is None or each in (order, None)}
    if len(readings) > 1:
        raise InputError(f"{text.strip()!r} could have the day or the month first; write a date as 2030-12-31")
    with suppress(ValueError, OverflowError, KeyError):
        return _in_utc(readings.pop(), zone)
    return parse_time(text)


def order_shown(text: str) -> DateOrder | None:
    """That of a date which can be read in only one, such as 31/12/2030."""
    orders = list(_readings(text, time.min))
    return orders[0] if len(orders) == 1 else None


def spelt(moment: str, time_of_day: time, zone: tzinfo | None) -> str:
    """What `parse_time` reads back: the date alone, if the time is `time_of_day`."""
    local = datetime.fromisoformat(moment).astimezone(zone)
    return local.date().isoformat() if local.time() == time_of_day else local.isoformat()


def on_the_clock(moment: str, zone: tzinfo | None) -> str:
    """As 2030-12-31 17:00:00, which a spreadsheet reads as a date."""
    return datetime.fromisoformat(moment).astimezone(zone).isoformat(" ", "seconds")[:19]


def zone_name(zone: tzinfo | None) -> str:
    """As Europe/Berlin. A machine that knows no name for its zone gives its present offset, as +01:00."""
    with suppress(LookupError, ValueError):
        if name := str(zone) if zone else get_localzone_name():
            return name
    return datetime.now().astimezone().isoformat(timespec="seconds")[19:]


def offset_changes(first: datetime, last: datetime, zone: tzinfo | None) -> Iterator[tuple[datetime, timedelta]]:
    """The offset from UTC at `first`, and each later one up to `last`, with the second at which it begins."""

    def offset(seconds: int) -> timedelta:
        return datetime.fromtimestamp(seconds, UTC).astimezone(zone).utcoffset() or timedelta()

    def change_in(week: range) -> int:
        return week[bisect(week, False, key=lambda seconds: offset(seconds) != offset(week[0]))]

    yield first, offset(first_s := int(first.timestamp()))
    for start_s in range(first_s, int(last.timestamp()), _WEEK_S):
        if offset(start_s) != offset(start_s + _WEEK_S):
            change_s = change_in(range(start_s, start_s + _WEEK_S + 1))
            yield datetime.fromtimestamp(change_s, UTC), offset(change_s)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _in_utc(moment: datetime, zone: tzinfo | None) -> datetime:
    return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)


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
