"""What the door makes of a decision: an outdated gallery, expired enrolments, cards, cool-down and refusals."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import replace

from depthgate.results import Outcome
from depthgate_daemon.broker.live import alert
from depthgate_daemon.broker.streams import Event
from depthgate_daemon.config import Config
from depthgate_daemon.errors import failure
from depthgate_daemon.gallery.people import Person
from depthgate_daemon.records import Record, record_of, vetted


class AccessPolicy:
    def __init__(self, config: Config, people: Mapping[str, Person]) -> None:
        self._config, self._people = config.approach, people
        self._outdated = failure(
            f"the gallery has been unreadable for over {config.gallery_timeout_s:g} s, so nobody is let in"
        )
        self._need_cards = {sensor.name for sensor in config.sensors if sensor.card_required}
        self._let_in_s: dict[str, dict[str, float]] = defaultdict(dict)
        self._refused_s: dict[str, deque[float]] = defaultdict(deque)

    def records(self, event: Event, *, outdated: bool = False) -> Iterator[Record]:
        """The event's own, then any alert that it sets off. They hold ids.

        While the templates are `outdated`, whoever they match may have been removed.
        """
        extra, result = event.extra or {}, event.result
        if outdated and result is not None and (result.candidates or result.person):
            result = self._outdated
        if result is None:
            yield {"type": event.kind, "source": event.source, **extra}
        elif event.kind != "decision":
            yield record_of(result, event.source) | {"type": event.kind} | extra
        else:
            result, now_s = vetted(result, self._people), extra["seen_s"]
            if result.person is not None and extra["claimed"] is None and event.source in self._need_cards:
                result = replace(result, outcome=Outcome.UNSURE, reason="no card was shown", person=None)
                extra = extra | {"hint": "show your card"}
                refused = False
            else:
                refused = result.outcome in (Outcome.UNKNOWN, Outcome.UNSURE)
            repeat = extra["claimed"] is None and self._is_repeat(event.source, result.person, now_s)
            yield record_of(result, event.source) | {"type": event.kind} | extra | {"repeat": repeat}
            if refused and self._is_one_too_many(event.source, now_s):
                reason = f"{self._config.alert_after_refusals} refusals within {self._config.alert_window_s:g} s"
                yield from self.records(alert(event.source, "refusals", reason))

    def _is_repeat(self, sensor: str, person: str | None, now_s: float) -> bool:
        recent = {
            key: at_s for key, at_s in self._let_in_s[sensor].items() if 0 <= now_s - at_s < self._config.cool_down_s
        }
        self._let_in_s[sensor] = recent if person is None else {person: now_s} | recent
        return person in recent

    def _is_one_too_many(self, sensor: str, now_s: float) -> bool:
        times_s = self._refused_s[sensor]
        times_s.append(now_s)
        while not 0 <= now_s - times_s[0] <= self._config.alert_window_s:
            times_s.popleft()
        if reached := len(times_s) >= self._config.alert_after_refusals:
            times_s.clear()
        return reached
