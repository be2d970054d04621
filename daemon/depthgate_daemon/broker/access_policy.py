"""What a door makes of the tracker's decisions: barred people, cards, cool-down, retries and alerts."""

import math
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from depthgate.frame import Frame
from depthgate.results import Outcome, Result
from depthgate.tracking import Decision
from depthgate.tracking.sensor_scale import SensorScale
from depthgate_daemon.broker.backoff import Backoff
from depthgate_daemon.broker.scales import Scales, larger_error
from depthgate_daemon.config import Config, ZoneConfig
from depthgate_daemon.errors import DaemonError, failure
from depthgate_daemon.records import Enrolled, Record, alert_record, decision_record, vetted
from depthgate_daemon.wire.messages import SensorHello

FIRST_SENSOR_PAUSE_S, FIRST_CARD_PAUSE_S = 1.0, 5.0
REFUSALS = (Outcome.UNKNOWN, Outcome.UNSURE)
RECENT_ATTEMPTS = 100
SHOW_CARD = "show your card"


@dataclass(frozen=True)
class DoorRules:
    zone: ZoneConfig
    card_required: bool
    replayed: bool
    """A replay or a simulation."""
    outputs: bool
    """Its records go to MQTT, webhooks and an OSDP panel."""
    challenge: bool


class AccessPolicy:
    """What all doors share. While the gallery is `outdated`, whoever its templates match may have been removed."""

    def __init__(
        self,
        config: Config,
        people: Mapping[str, Enrolled],
        outdated: Callable[[], bool] = lambda: False,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.config, self.people, self.clock, self._outdated = config, people, clock, outdated
        self.scales = Scales()
        self._doors: dict[str, Door] = {}
        self._cards: dict[str, Backoff] = {}
        self.on_verified_entry: Callable[[str, str, Frame], None] = lambda *_: None
        """Given the sensor, the person and the frame of each entry by card and face."""

    def rules(self, hello: SensorHello) -> DoorRules:
        """From the config. A sensor that is not in it is bound by the zone and the rules of every one that is."""
        replayed = hello.kind != "camera" or hello.simulated
        for sensor in self.config.sensors:
            if sensor.name == hello.name:
                outputs = not replayed if sensor.outputs is None else sensor.outputs
                return DoorRules(sensor.zone, sensor.card_required, replayed, outputs, sensor.challenge)
        doors = [sensor for sensor in self.config.sensors if sensor.live and hello.kind != "ordered"]
        zones = [hello.zone, *(door.zone for door in doors)]
        near_mm, far_mm = max(zone.near_mm for zone in zones), min(zone.far_mm for zone in zones)
        if near_mm >= far_mm:
            raise DaemonError(f"add a sensor {hello.name!r} to the daemon's config, with external = true and its zone")
        zone = ZoneConfig(near_mm=near_mm, far_mm=far_mm, half_width_mm=min(zone.half_width_mm for zone in zones))
        card_required, challenge = any(door.card_required for door in doors), any(door.challenge for door in doors)
        return DoorRules(zone, card_required, replayed, not replayed, challenge)

    def door(self, hello: SensorHello) -> "Door":
        """A sensor that joins again finds its failures still counted, and its scale still known."""
        rules = self.rules(hello)
        if hello.name not in self._doors:
            self._doors[hello.name] = Door(hello.name, rules, self)
        door = self._doors[hello.name]
        door.rules, door.scale = rules, self.scales.of(hello.name, camera=not rules.replayed)
        return door

    def drives_outputs(self, sensor: str) -> bool:
        return sensor in self._doors and self._doors[sensor].rules.outputs

    def current(self, result: Result) -> Result:
        if not ((result.candidates or result.person) and self._outdated()):
            return result
        timeout_s = self.config.gallery_timeout_s
        return failure(f"the gallery has been unreadable for over {timeout_s:g} s, so nobody is let in")

    def card(self, holder: str) -> Backoff:
        """Their card's failures, at whichever door."""
        if holder not in self._cards:
            self._cards = {person: card for person, card in self._cards.items() if card.failures}
            retries = self.config.retries
            self._cards[holder] = Backoff(retries.free_failures, FIRST_CARD_PAUSE_S, retries.longest_card_pause_s)
        self._cards[holder].advance(self.clock())
        return self._cards[holder]


class Door:
    """One live sensor's rules and recent history. The records that it gives hold ids."""

    def __init__(self, name: str, rules: DoorRules, policy: AccessPolicy) -> None:
        self.name, self.rules, self._policy = name, rules, policy
        self._config, retries = policy.config.approach, policy.config.retries
        self.backoff = Backoff(retries.free_failures, FIRST_SENSOR_PAUSE_S, retries.longest_sensor_pause_s)
        """On the stream's own clock. While it has a pause left, decisions wait."""
        self.scale = SensorScale()
        self.attempts: deque[bool] = deque(maxlen=RECENT_ATTEMPTS)
        """Whether each of the latest attempts was accepted."""
        self._let_in_s: dict[str, float] = {}
        self._refused_s: deque[float] = deque()
        self._unknown_cards, self._unknown_told_s = 0, -math.inf

    def decide(self, decision: Decision, age_s: float, request: str | None = None) -> list[Record]:
        """The decision's record, then the alerts that it sets off."""
        recognised = self._policy.current(decision.result)
        result, hint = vetted(recognised, self._policy.people), decision.hint
        refused = result.outcome in REFUSALS
        if result.person is not None and decision.claim is None and self.rules.card_required:
            result = replace(result, outcome=Outcome.UNSURE, reason="no card was shown", person=None)
            hint = SHOW_CARD
        repeat = decision.claim is None and self._is_repeat(result.person, decision.seen_s)
        seen = recognised.person or decision.failed_challenge
        turned_away = seen if result.person is None and seen in self._policy.people else None
        records = [self._record(replace(decision, result=result, hint=hint), age_s, request, repeat, turned_away)]
        if refused and self._is_one_too_many(decision.seen_s):
            reason = f"{self._config.alert_after_refusals} refusals within {self._config.alert_window_s:g} s"
            records.append(alert_record(self.name, "refusals", reason))
        if result.person is not None:
            self.backoff.succeed()
            if decision.claim is not None:
                self._policy.card(decision.claim).succeed()
        elif decision.claim is None:
            records += self.failed_without_card() if refused else []
        elif result.outcome is not Outcome.ERROR:
            records += self._card_failed(decision.claim) + (self._failed() if refused else [])
        return records

    def count_attempt(self, decision: Decision) -> bool | None:
        """Whether the face was accepted, whatever the person's standing. None if it could not open the door."""
        outcome = decision.result.outcome
        if outcome not in (Outcome.MATCH, *REFUSALS) or (self.rules.card_required and decision.claim is None):
            return None
        self.attempts.append(outcome is Outcome.MATCH)
        return self.attempts[-1]

    def failed_without_card(self) -> list[Record]:
        """Where a card is required that is no attempt, since it could not have opened the door."""
        return [] if self.rules.card_required else self._failed()

    def refuse_card(self, holder: str, request: str, time_s: float) -> Record | None:
        """The decision for a card that has failed too often, or has no face to go with it. None if it may be tried."""
        if left_s := self._policy.card(holder).pause_left_s:
            reason, hint = "this card has failed too often", f"try again in {math.ceil(left_s)} s"
        elif (person := self._policy.people.get(holder)) is not None and not person.scans:
            reason, hint = "the card's holder has no face enrolled", None
        else:
            return None
        result = Result(Outcome.UNSURE, reason, timings_ms={"total": 0.0})
        return self._record(Decision(result, time_s, time_s, 0, hint, holder), 0.0, request, repeat=False)

    def unknown_card(self) -> list[Record]:
        self._unknown_cards += 1
        return self.unknown_card_alerts() + self._failed()

    def unknown_card_alerts(self) -> list[Record]:
        """One for each card or, during a pause, one a second with their number, so that none can flood the log."""
        now_s = self._policy.clock()
        if not self._unknown_cards or (self.backoff.pause_left_s and now_s - self._unknown_told_s < 1):
            return []
        count, self._unknown_cards, self._unknown_told_s = self._unknown_cards, 0, now_s
        reason = "a card was shown that nobody holds" if count == 1 else f"{count} cards were shown that nobody holds"
        return [alert_record(self.name, "unknown_card", reason)]

    def _record(
        self, decision: Decision, age_s: float, request: str | None, repeat: bool, refused: str | None = None
    ) -> Record:
        return decision_record(
            decision,
            self.name,
            valid_s=self._config.expires_after_s - age_s,
            replayed=self.rules.replayed,
            repeat=repeat,
            request=request,
            scale_error=larger_error(self.scale.estimate),
            refused=refused,
        )

    def _failed(self) -> list[Record]:
        if not self.backoff.fail():
            return []
        reason = f"{self.backoff.failures} failed attempts in a row: decisions now wait after each further one"
        return [alert_record(self.name, "sensor_slowed", reason)]

    def _card_failed(self, holder: str) -> list[Record]:
        if not (card := self._policy.card(holder)).fail():
            return []
        reason = f"one card has failed {card.failures} times in a row, and is paused after each further failure"
        return [alert_record(self.name, "card_paused", reason)]

    def _is_repeat(self, person: str | None, now_s: float) -> bool:
        recent = {key: at_s for key, at_s in self._let_in_s.items() if 0 <= now_s - at_s < self._config.cool_down_s}
        self._let_in_s = recent if person is None else {person: now_s} | recent
        return person in recent

    def _is_one_too_many(self, now_s: float) -> bool:
        times_s = self._refused_s
        times_s.append(now_s)
        while not 0 <= now_s - times_s[0] <= self._config.alert_window_s:
            times_s.popleft()
        if reached := len(times_s) >= self._config.alert_after_refusals:
            times_s.clear()
        return reached
