"""The sensors' side of the broker: who may send, how much, and who has gone quiet."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from depthgate.arrays import Arrays
from depthgate.errors import InputError
from depthgate.frame import Frame
from depthgate_daemon.broker.access_policy import AccessPolicy
from depthgate_daemon.broker.camera_health import CameraHealth
from depthgate_daemon.broker.live import LiveStream
from depthgate_daemon.broker.streams import OrderedStream, Stream
from depthgate_daemon.config import MAX_SENSORS
from depthgate_daemon.errors import DaemonError, WireError
from depthgate_daemon.metrics import Metrics
from depthgate_daemon.records import Record, alert_record
from depthgate_daemon.runtime.children import Children
from depthgate_daemon.runtime.clock import Clock
from depthgate_daemon.wire.messages import Admit, Captured, Credit, End, Goodbye, Message, Opening, SensorHello
from depthgate_daemon.wire.ports import Port, Sent

log = logging.getLogger(__name__)

SLOW_START = 6
"""Opening a camera or reading a file may take this many times the sensor timeout."""
SILENT_AFTER_S = 3.0
"""A live sensor is down after this long without a frame, though it is replaced only at the sensor timeout."""
HELD_UP_S = 1.5
"""After such a silence, the frames that a remote camera had credit for may have been on their way all that time."""


@dataclass(eq=False)
class _Sensor:
    stream: Stream
    peer: bytes | None = None
    instance: str | None = None
    heard_s: float = 0.0
    captured_s: float | None = None
    received: int = 0
    granted: int = 0
    stale: int = 0
    """Captures up to this count are dropped."""
    file: int = 0
    frame: int = 0
    failed_starts: int = 0
    """Admissions since its last capture."""
    admissions: int = 0
    ended: bool = False
    health: CameraHealth | None = None
    """Only for a real camera."""


class Sensors:
    def __init__(
        self,
        policy: AccessPolicy,
        port: Port,
        children: Children,
        clock: Clock,
        metrics: Metrics,
        publish: Callable[[Record], None],
    ) -> None:
        self._policy, self._config, self._port, self._children = policy, policy.config, port, children
        self._clock, self._metrics, self._publish = clock, metrics, publish
        self._own = {sensor.name for sensor in self._config.own_sensors}
        self._unfinished = set(self._own)
        self._by_name: dict[str, _Sensor] = {}
        self._by_peer: dict[bytes, _Sensor] = {}
        self._names_seen = set(self._own)
        self._cameras: dict[str, CameraHealth] = {}
        """By name, so that a camera that joins again is still known to be stuck."""
        for sensor in self._config.sensors:
            metrics.add_sensor(sensor.name)

    def streams(self) -> list[Stream]:
        return [sensor.stream for sensor in self._by_name.values()]

    def done(self) -> bool:
        """Every sensor so far has ended, and all its records are out."""
        return bool(self._names_seen) and not self._unfinished and not self._by_name

    def handle(self, peer: bytes, message: Message, arrays: Arrays) -> None:
        if not isinstance(message, SensorHello | Opening | Captured | End):
            raise WireError(f"a sensor cannot send {message.type}")
        sensor = self._by_peer.get(peer)
        if sensor is None:
            if not isinstance(message, SensorHello | End) or self._resume(peer, message.instance):
                return
            if isinstance(message, SensorHello):
                self._admit(peer, message)
            else:
                self._port.send(peer, Goodbye())
            return
        flowing = sensor.stream.kind == "camera" and sensor.received
        if flowing and self._clock.now_s - sensor.heard_s > HELD_UP_S and self._port.key_name(peer) is not None:
            sensor.stale = sensor.granted
        sensor.heard_s = self._clock.now_s
        match message:
            case SensorHello():
                self._port.send(peer, Credit(total=sensor.granted))
            case Opening():
                sensor.file, sensor.frame = message.file, message.frame
            case Captured():
                self._accept(sensor, message, arrays)
            case End():
                self._end(peer, sensor, message)

    def grant(self, workers: int, *, hold_replays: bool) -> None:
        for peer, sensor in self._by_peer.items():
            total = sensor.received + sensor.stream.room(workers)
            # Credit goes in batches, unless the sensor would otherwise run out.
            due = total - sensor.granted >= (2 if sensor.granted > sensor.received else 1)
            if due and not (hold_replays and sensor.stream.kind != "camera"):
                sensor.granted = total
                self._port.send(peer, Credit(total=total))

    def tick(self) -> None:
        for peer, sensor in list(self._by_peer.items()):
            flowing = sensor.stream.kind == "camera" and sensor.received
            limit_s = self._config.sensor_timeout_s * (1 if flowing else SLOW_START)
            if self._clock.now_s - sensor.heard_s > limit_s:
                log.warning("sensor %s has sent nothing for %g s", sensor.stream.name, limit_s)
                self._children.kill(peer)
                self.lost(peer)
            elif sensor.stream.kind != "ordered" and self._clock.now_s - (sensor.captured_s or 0) > SILENT_AFTER_S:
                self._mark(sensor, up=False)
        for name, sensor in list(self._by_name.items()):
            if sensor.ended and sensor.stream.drained():
                sensor.stream.close(broken=False)
                del self._by_name[name]
                self._unfinished.discard(name)

    def lost(self, peer: bytes) -> None:
        """One of our own will be started again, and resumes. Another's begins anew if it comes back."""
        if (sensor := self._detach(peer)) is not None:
            sensor.stream.close(broken=True)
            sensor.ended = sensor.stream.name not in self._own

    def _detach(self, peer: bytes) -> _Sensor | None:
        if (sensor := self._by_peer.pop(peer, None)) is not None:
            sensor.peer = None
            self._mark(sensor, up=False)
        return sensor

    def _mark(self, sensor: _Sensor, *, up: bool) -> None:
        sensor.stream.up = up
        self._metrics.sensor_up.labels(sensor.stream.name).set(up)

    def _resume(self, peer: bytes, instance: str | None) -> bool:
        """A sensor that has a new connection goes on from the last frame that arrived. It says if this is one."""
        for old, sensor in self._by_peer.items():
            if instance and sensor.instance == instance and self._port.key_name(old) == self._port.key_name(peer):
                if self._port.send(peer, Admit(file=sensor.file, frame=sensor.frame)) is Sent.QUEUED:
                    self._detach(old)
                    sensor.stream.close(broken=True)
                    self._attach(peer, sensor)
                return True
        return False

    def _attach(self, peer: bytes, sensor: _Sensor) -> None:
        sensor.peer, sensor.heard_s = peer, self._clock.now_s
        sensor.received = sensor.granted = sensor.stale = 0
        self._by_name[sensor.stream.name] = self._by_peer[peer] = sensor

    def _admit(self, peer: bytes, hello: SensorHello) -> None:
        if (key_name := self._port.key_name(peer)) not in (None, hello.name):
            refusal = f"the key {key_name!r} is not for a sensor named {hello.name!r}"
            self._port.send(peer, Goodbye(refusal=refusal))
            raise WireError(refusal)
        sensor = self._by_name.get(hello.name)
        if sensor and sensor.peer and self._port.send(sensor.peer, Credit(total=sensor.granted)) is Sent.GONE:
            self.lost(sensor.peer)
        if (sensor and sensor.peer) or (hello.name in self._own and not self._children.owns(peer)):
            self._port.send(peer, Goodbye(refusal=f"the daemon already has a sensor named {hello.name!r}"))
            return
        if hello.name not in self._names_seen and len(self._names_seen) >= 4 * MAX_SENSORS:
            self._port.send(peer, Goodbye(refusal="the daemon has seen too many sensor names; restart it"))
            return
        if sensor is not None and sensor.ended:
            return  # its namesake's last frames are still being worked on, and it will ask again
        try:
            sensor = sensor or self._new_sensor(hello)
        except DaemonError as error:
            self._port.send(peer, Goodbye(refusal=str(error)))
            return
        if sensor.health is not None:
            sensor.health.reopened()
        set_aside = sensor.failed_starts >= self._config.workers.attempts
        read_ahead = not sensor.admissions and self._config.workers.attempts > 1
        admit = Admit(file=sensor.file, frame=sensor.frame, set_aside=set_aside, read_ahead=read_ahead)
        if self._port.send(peer, admit) is not Sent.QUEUED:
            return
        self._attach(peer, sensor)
        sensor.instance = hello.instance
        sensor.failed_starts += 1
        sensor.admissions += 1
        self._names_seen.add(hello.name)
        self._children.joined(peer, healthy=hello.kind != "camera")

    def _new_sensor(self, hello: SensorHello) -> _Sensor:
        if hello.kind == "ordered":
            return _Sensor(OrderedStream(hello, self._policy, self._metrics, self._publish))
        rules = self._policy.rules(hello)
        if not rules.outputs and (self._config.mqtt or self._config.webhooks or self._config.osdp):
            log.warning("sensor %s reaches no MQTT broker, webhook or panel; see `outputs` in its config", hello.name)
        health = None if rules.replayed else self._cameras.setdefault(hello.name, CameraHealth())
        return _Sensor(LiveStream(hello, self._policy, self._metrics, self._publish), health=health)

    def _accept(self, sensor: _Sensor, capture: Captured, arrays: Arrays) -> None:
        if sensor.received >= sensor.granted:
            raise WireError(f"sensor {sensor.stream.name} sent a frame without credit")
        sensor.received += 1
        sensor.frame += 1
        sensor.failed_starts = 1
        first, sensor.captured_s = sensor.captured_s is None, self._clock.now_s
        try:
            arrays = {} if capture.error is not None else Frame.from_arrays(arrays).to_arrays()
        except (InputError, KeyError, TypeError, ValueError) as error:
            reason = f"sensor {sensor.stream.name} sent arrays that are not a frame: {error}"
            sensor.stream.accept(capture.model_copy(update={"error": reason}), {})
            raise WireError(reason) from None
        health = sensor.health
        new = health is None or not arrays or health.is_new(arrays["depth"])
        if not sensor.stream.up and new and (health is None or (health.has_seen and not health.stuck)):
            if not first:
                log.info("sensor %s delivers frames again", sensor.stream.name)
            self._mark(sensor, up=True)
        if new and sensor.received > sensor.stale:
            sensor.stream.accept(capture, arrays)
        else:
            for counter in (self._metrics.frames_in, self._metrics.frames_dropped):
                counter.labels(sensor.stream.name).inc(1 + capture.dropped)
        if health is not None and isinstance(sensor.stream, LiveStream):
            self._report_health(sensor, sensor.stream, health)

    def _report_health(self, sensor: _Sensor, stream: LiveStream, health: CameraHealth) -> None:
        self._metrics.sensor_blank.labels(stream.name).set(health.blank)
        if health.fault not in (None, stream.fault):
            self._publish(alert_record(stream.name, "camera_fault", f"the camera {health.fault}"))
            self._mark(sensor, up=False)
            stream.close(broken=True)
        stream.fault = None if stream.up else health.fault or stream.fault
        if health.stuck and (peer := sensor.peer) is not None and stream.name in self._own:
            self._children.kill(peer)  # opening it again may cure it
            self.lost(peer)

    def _end(self, peer: bytes, sensor: _Sensor, end: End) -> None:
        name = sensor.stream.name
        self._port.send(peer, Goodbye())
        if end.fault is None:
            self._detach(peer)
            sensor.ended = True
            self._children.retire(peer)
        elif end.permanent and name in self._own and sensor.admissions == 1 and not sensor.received:
            raise DaemonError(f"sensor {name}: {end.fault}")  # a mistake in the config, best told at the start
        else:
            log.warning("sensor %s: %s", name, end.fault)
            self.lost(peer)
            self._children.expect_exit(peer)
