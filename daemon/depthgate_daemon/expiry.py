"""Whether a decision may still open a door, whatever has been done to the wall clock since it was made."""

import threading
import time
from collections import OrderedDict
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

REMEMBERED = 20_000
CLOCK_SKEW_S = 1.0
"""A decision that is dated further ahead than this was made before the clock was set back."""

_deadlines_s: OrderedDict[str, float] = OrderedDict()
"""By id, when this process's latest decisions expire on the monotonic clock."""
_adding = threading.Lock()


def expire_in(decision_id: str, seconds: float) -> datetime:
    """Note when a new decision expires, and give that time on the wall clock."""
    with _adding:
        _deadlines_s[decision_id] = time.monotonic() + seconds
        if len(_deadlines_s) > REMEMBERED:
            _deadlines_s.popitem(last=False)
    return datetime.now(UTC) + timedelta(seconds=seconds)


def seconds_left(decision: Mapping[str, Any]) -> float:
    """The less of what the two clocks say: the wall clock can be set back, and the other stops during a suspend."""
    now = datetime.now(UTC)
    left_s = (datetime.fromisoformat(decision["expires"]) - now).total_seconds()
    if (deadline_s := _deadlines_s.get(decision.get("id", ""))) is not None:
        return min(left_s, deadline_s - time.monotonic())
    return 0.0 if (datetime.fromisoformat(decision["time"]) - now).total_seconds() > CLOCK_SKEW_S else left_s
