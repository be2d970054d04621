"""Where other threads ask things of the daemon. Whatever touches a stream is done by the main loop."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

from depthgate_daemon.broker.live import Appointment, LiveStream, View
from depthgate_daemon.config import Config
from depthgate_daemon.errors import DaemonError, NotFound
from depthgate_daemon.gallery.people import Person
from depthgate_daemon.gallery.store import Store
from depthgate_daemon.records import Record

T = TypeVar("T")

PATIENCE_S = 5.0
SILENT_AFTER_S = 3.0


class Desk:
    def __init__(
        self,
        config: Config,
        store: Store,
        people: Mapping[str, Person],
        streams: Callable[[], list[LiveStream]],
        health: Callable[[], Record],
    ) -> None:
        self.config, self.store = config, store
        self._people, self._streams, self._health = people, streams, health
        self._errands: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()

    def serve(self) -> None:
        """For the main loop."""
        while not self._errands.empty():
            errand, answer = self._errands.get()
            if answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(errand())
                except Exception as error:
                    answer.set_exception(error)

    def status(self) -> Record:
        return self._ask(self._status)

    def view(self, sensor: str) -> View | None:
        return self._ask(lambda: self._stream(sensor).view)

    def lend(self, sensor: str) -> Appointment:
        return self._ask(lambda: self._stream(sensor).lend())

    def verify(self, sensor: str, person: Person) -> str:
        self.await_person(person)
        return self._ask(lambda: self._stream(sensor).verify(person.id))

    def await_person(self, person: Person) -> None:
        """Until the workers have been sent this state of the person, or for a short while at most."""
        deadline_s = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline_s and not ((p := self._people.get(person.id)) and p.change >= person.change):
            time.sleep(0.02)

    def _ask(self, errand: Callable[[], T]) -> T:
        answer: Future[T] = Future()
        self._errands.put((errand, answer))
        try:
            return answer.result(PATIENCE_S)
        except TimeoutError:
            if answer.cancel():
                raise DaemonError("the daemon is not answering") from None
            return answer.result()

    def _stream(self, sensor: str) -> LiveStream:
        for stream in self._streams():
            if stream.name == sensor:
                return stream
        raise NotFound(f"no live sensor named {sensor!r} is connected")

    def _status(self) -> Record:
        absent: Record = {"up": False, "face": False} | dict.fromkeys(("mode", "occluded", "hint", "latency_ms"))
        sensors = {sensor.name: absent for sensor in self.config.sensors if sensor.live}
        for stream in self._streams():
            sensors[stream.name] = absent
            if (view := stream.view) is not None and time.monotonic() - view.arrived_s < SILENT_AFTER_S:
                sensors[stream.name] = {
                    "up": True,
                    "mode": stream.mode,
                    "face": view.face is not None,
                    "occluded": view.face and round(view.face.occluded, 3),
                    "hint": view.hint,
                    "latency_ms": round(1000 * view.latency_s, 1),
                }
        listed = [{"name": name, **state} for name, state in sensors.items()]
        return self._health() | {"method": self.config.method, "people": len(self._people), "sensors": listed}
