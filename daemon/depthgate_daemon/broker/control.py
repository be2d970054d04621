"""Requests to the daemon from other threads. Whatever touches a stream is done by the main loop."""

import math
import time
import unicodedata
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, NoReturn, TypeVar

from depthgate_daemon.broker.live import EnrolmentSession, LatestFrame, LiveStream
from depthgate_daemon.broker.screens import Screen, Screens
from depthgate_daemon.config import Config
from depthgate_daemon.errors import DaemonError, NotFound, TooManyAttempts
from depthgate_daemon.gallery.people import Person
from depthgate_daemon.gallery.store import Store
from depthgate_daemon.gallery.watch import GalleryWatch
from depthgate_daemon.records import Record

T = TypeVar("T")

PATIENCE_S = 5.0


class Control:
    def __init__(
        self,
        config: Config,
        store: Store,
        people: Mapping[str, Person],
        watch: GalleryWatch,
        streams: Callable[[], list[LiveStream]],
        health: Callable[[], Record],
        wake: Callable[[], None],
    ) -> None:
        self.config, self.store, self.screens = config, store, Screens()
        self._people, self._watch, self._streams, self._health, self._wake = people, watch, streams, health, wake
        self.ready = False
        self._requests: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()

    def serve(self) -> None:
        """For the main loop."""
        while not self._requests.empty():
            request, answer = self._requests.get()
            if answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(request())
                except Exception as error:
                    answer.set_exception(error)

    def status(self) -> Record:
        return self._ask(self._status)

    def view(self, sensor: str) -> LatestFrame | None:
        return self._ask(lambda: self._stream(sensor).view)

    def screen(self, sensor: str) -> Screen:
        name = unicodedata.normalize("NFC", sensor)
        return self._ask(lambda: self.screens.screen(next((s for s in self._streams() if s.name == name), None)))

    def lend(self, sensor: str) -> EnrolmentSession:
        return self._ask(lambda: self._stream(sensor).lend())

    def await_enrolment(self, sensor: str, seconds: float) -> None:
        self._ask(lambda: self._stream(sensor).await_enrolment(seconds))

    def verify(self, sensor: str, person: Person) -> str:
        self.catch_up(person.change)
        return self._ask(lambda: self._stream(sensor).verify(person.id))

    def refuse_unknown_card(self, sensor: str) -> NoReturn:
        """Log, alert and count a card that nobody holds, and raise the error that its reader is to get."""
        if left_s := self._ask(lambda: self._stream(sensor).unknown_card()):
            raise TooManyAttempts(f"there were too many failed attempts at sensor {sensor}", math.ceil(left_s))
        raise NotFound("nobody has that credential")

    @property
    def headcount(self) -> int:
        """0 until the daemon is ready."""
        return len(self._people) if self.ready else 0

    def people(self) -> list[Person]:
        self.catch_up()
        return list(self._people.values())

    def catch_up(self, change: int | None = None) -> None:
        """Until the daemon has taken up the gallery as of this change, or of now; for a short while at most."""
        change, deadline_s = change or self.store.change(), time.monotonic() + PATIENCE_S
        if self._watch.checked.change < change:
            self._watch.hurry()
        while self._watch.checked.change < change and time.monotonic() < deadline_s:
            time.sleep(0.002)

    def _ask(self, request: Callable[[], T]) -> T:
        answer: Future[T] = Future()
        self._requests.put((request, answer))
        self._wake()
        try:
            return answer.result(PATIENCE_S)
        except TimeoutError:
            if answer.cancel():
                raise DaemonError("the daemon is not answering") from None
            return answer.result()

    def _stream(self, sensor: str) -> LiveStream:
        sensor = unicodedata.normalize("NFC", sensor)
        for stream in self._streams():
            if stream.name == sensor:
                return stream
        raise NotFound(f"no live sensor named {sensor!r} is connected")

    def _in_brief(self, decision: Record) -> Record:
        people = {role: self._people.get(decision[role]) for role in ("person", "refused", "claimed")}
        names = {role: person and person.name for role, person in people.items()}
        return {key: decision[key] for key in ("id", "outcome", "reason")} | names

    def _status(self) -> Record:
        absent: Record = {"up": False, "face": False} | dict.fromkeys(("mode", "occluded", "hint", "latency_ms"))
        absent |= {"attempts": 0} | dict.fromkeys(
            ("accepted_share", "scale_error", "focal_length_error", "depth_error")
        )
        sensors = {sensor.name: absent for sensor in self.config.sensors if sensor.live}
        faults = {stream.name: stream.fault for stream in self._streams()}
        for stream in self._streams():
            sensors[stream.name] = absent | stream.figures | ({"up": True, "mode": stream.mode} if stream.up else {})
            if stream.up and (view := stream.view) is not None:
                sensors[stream.name] |= {
                    "face": view.face is not None,
                    "occluded": view.face and round(view.face.occluded, 3),
                    "hint": view.hint,
                    "latency_ms": round(1000 * view.latency_s, 1),
                    "frame_age_s": round(time.monotonic() - view.arrived_s, 2),
                    "awaiting_enrolment": stream.awaiting_enrolment,
                    "decision": stream.decision and self._in_brief(stream.decision),
                }
        status: Record = self._health() | {"method": self.config.method}
        status["troubles"] += [
            f"sensor {name} {faults.get(name) or 'is down'}" for name, state in sensors.items() if not state["up"]
        ]
        return status | {"sensors": [{"name": name, **state} for name, state in sensors.items()]}
