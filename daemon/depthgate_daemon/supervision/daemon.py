"""The supervisor: it puts the parts together and runs the one loop that drives them."""

import logging
import secrets
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Self

from depthgate.arrays import Arrays
from depthgate.methods import load_method
from depthgate.recogniser import Recogniser
from depthgate.results import Outcome
from depthgate.tracking.challenge import require_support
from depthgate_daemon.broker.access_policy import AccessPolicy
from depthgate_daemon.broker.control import Control
from depthgate_daemon.broker.enrolment import EnrolmentService
from depthgate_daemon.broker.feed import Feed
from depthgate_daemon.broker.live import LiveStream
from depthgate_daemon.broker.pool import Pool
from depthgate_daemon.broker.sensors import Sensors
from depthgate_daemon.config import Config, NetworkConfig
from depthgate_daemon.errors import DaemonError
from depthgate_daemon.gallery.lapsed import erasing_lapsed
from depthgate_daemon.gallery.people import Person
from depthgate_daemon.gallery.store import Store
from depthgate_daemon.gallery.sync import GallerySync
from depthgate_daemon.gallery.watch import GalleryWatch
from depthgate_daemon.metrics import Metrics
from depthgate_daemon.outputs.callback import Callback
from depthgate_daemon.outputs.delivery import Delivery
from depthgate_daemon.outputs.opening import deliveries
from depthgate_daemon.records import Record, named, without_candidates
from depthgate_daemon.runtime.children import Children
from depthgate_daemon.runtime.clock import Clock
from depthgate_daemon.supervision.event_log import EventLog
from depthgate_daemon.supervision.monitoring import monitored
from depthgate_daemon.web.server import serving
from depthgate_daemon.wire.directory import AlreadyRunning, Role, claimed, endpoint, socket_directory
from depthgate_daemon.wire.messages import WORKER_PROTOCOL, Message, Setup
from depthgate_daemon.wire.ports import Ports

if TYPE_CHECKING:
    from depthgate_daemon.osdp.bridge import Bridge

log = logging.getLogger(__name__)

TICK_S = 0.05
SHORTEST_RUN_S = 2.0
"""However short a replay is, a subscriber that was started with it has this long to connect."""
SHUTDOWN_GRACE_S = 3.0
"""At the end, subscribers that take nothing for this long are left behind."""
STUCK_AFTER_S = 10.0
SWITCH_INTERVAL_S = 0.0005
"""The loop gives up the GIL at each socket call, and by default waits 5 ms for a busy thread to give it back."""


class Daemon:
    """Enter it to start everything, `run` it on the same thread, and leave it to end everything.

    With `exit_when_done` it stops once its sensors have ended. `consume` is given each record, on another thread.
    """

    def __init__(self, config: Config, consume: Callable[[Record], None], *, exit_when_done: bool = False) -> None:
        self.config = config
        self.metrics = Metrics()
        self.metrics_url: str | None = None
        self.console_url: str | None = None
        self.people: dict[str, Person] = {}
        """By id, of everyone who is enrolled."""
        self.errors = 0
        """How many records had the outcome `error`."""
        self.ready = False
        """It has begun to take frames."""
        self._consume, self._exit_when_done = consume, exit_when_done
        self._clock = Clock()
        self._policy = AccessPolicy(config, self.people, lambda: self._watch.outdated)
        self._event_log: EventLog | None = None
        self._deliveries: list[Delivery] = []
        self._osdp: Bridge | None = None
        self._sensors_up: dict[str, bool] = {}
        self._stopping = False
        self._unready: str | None = "starting"

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._start(stack)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def unconsumed(self) -> int:
        return self._callback.waiting

    def stop(self) -> None:
        """Safe to call from a signal handler or another thread."""
        self._stopping = True

    def run(self) -> bool:
        """Until stopped, or done. It says whether all the sensors had ended."""
        sys.setswitchinterval(SWITCH_INTERVAL_S)
        ticked_s = active_s = 0.0
        sending = False
        while not self._stopping:
            self._ports.wait(0 if sending else TICK_S)
            self._clock.step()
            now_s = self._clock.now_s
            self._take_changes()
            self._ports.serve(self._handlers)
            self._control.serve()
            if ticking := now_s - ticked_s >= TICK_S:
                ticked_s = now_s
                self._tick()
            if self.ready:
                self._pool.dispatch(self._sensors.streams())
                self._sensors.grant(len(self._pool), hold_replays=self._callback.congested)
            sending = self._feed.flush(retry_stalled=ticking)
            active_s = now_s if sending or not self._feed.finished else active_s
            if self._feed.finished and self._can_leave(now_s - active_s):
                break
        return self._sensors.done() and not self._callback.waiting

    def _start(self, stack: ExitStack) -> None:
        config = self.config
        self.directory = self._claim(stack)
        # A replay beside the door's own daemon must leave it its network ports too.
        network = config.network if self.directory == socket_directory(config) else NetworkConfig()
        self._ports = stack.enter_context(Ports(self.directory, network, self.metrics))
        self._bound_s = time.monotonic()
        if config.metrics.enabled:
            checks = {"/healthz": self._stuck, "/readyz": lambda: self._stuck() or self._unready}
            self.metrics_url = stack.enter_context(monitored(config.metrics, self.metrics.registry, checks))

        self._children = Children(self._clock, self.metrics, {"log_format": config.log_format})
        stack.callback(self._children.stop)
        self._start_children()
        recogniser = Recogniser(load_method(config.method, config.model), config.stranger_rate)
        if any(sensor.challenge for sensor in config.sensors):
            require_support(recogniser.method)
        self._watch = self._watch_gallery(stack, recogniser)
        self._callback = Callback(self._consume)
        stack.callback(self._callback.close)

        setup = Setup(
            run=secrets.token_hex(8),
            method=config.method,
            model=str(config.model.absolute()) if config.model else None,
            method_version=recogniser.method.version,
            stranger_rate=config.stranger_rate,
            protocol=WORKER_PROTOCOL,
        )
        shared = self._children, self._clock, self.metrics
        self._pool = Pool(config.workers, setup, self._ports["workers"], *shared)
        self._sensors = Sensors(self._policy, self._ports["sensors"], *shared, self._publish)
        self._feed = Feed(setup.run, self._ports["results"], self.people, self.metrics)
        self._handlers: dict[Role, Callable[[bytes, Message, Arrays], None]] = {
            "sensors": self._sensors.handle,
            "workers": self._pool.handle,
            "results": self._feed.handle,
        }
        self._control = Control(
            config, self.store, self.people, self._watch, self._live_streams, self._health, self._ports.wake
        )
        self._enrolments = EnrolmentService(self._control, self._watch)
        if self.directory == socket_directory(config):  # a replay beside the door's own daemon must not open the door
            self._open_outputs(stack)
        log.info("sockets in %s%s", self.directory, f", metrics at {self.metrics_url}" if self.metrics_url else "")

    def _claim(self, stack: ExitStack) -> Path:
        directory = socket_directory(self.config)
        try:
            stack.enter_context(claimed(directory))
        except AlreadyRunning:
            if not self._exit_when_done or self.config.socket_dir is not None:
                raise
            # A replay may run beside the door's own daemon, whose subscribers must not get its results.
            directory = directory.with_name(secrets.token_hex(8))
            stack.enter_context(claimed(directory))
            log.warning("another daemon serves this gallery; to watch this one, use --socket-dir %s", directory)
        return directory

    def _start_children(self) -> None:
        for number, stages in enumerate(self.config.workers.stages_served(), 1):
            orders = {"endpoint": endpoint(self.directory, "workers"), "stages": stages}
            self._children.add("worker", f"worker {number}", orders)
        for sensor in self.config.own_sensors:
            settings = sensor.model_dump(mode="json", exclude={"replay"}) | {"replay": list(map(str, sensor.replay))}
            self._children.add(
                "sensor", f"sensor {sensor.name}", {"endpoint": endpoint(self.directory, "sensors"), "sensor": settings}
            )

    def _watch_gallery(self, stack: ExitStack, recogniser: Recogniser) -> GalleryWatch:
        self.store = stack.enter_context(Store(self.config.location))
        watch = GalleryWatch(
            GallerySync(self.store, recogniser), self.config.gallery_timeout_s, self.metrics, self._ports.wake
        )
        stack.callback(watch.stop)
        return watch

    def _open_outputs(self, stack: ExitStack) -> None:
        config = self.config
        self._policy.scales.open(config)
        stack.callback(self._policy.scales.close)
        event_log = EventLog(self.store, config.log, self.metrics)
        stack.callback(event_log.close)
        self._event_log = event_log
        self._policy.on_verified_entry = lambda sensor, person, frame: self._enrolments.learn_from_entry(
            sensor, self.people[person], frame
        )
        stack.enter_context(erasing_lapsed(self.store, self.people, config.people.erase_after_expiry_days))
        self._deliveries = stack.enter_context(deliveries(config, self.people, self.metrics, lambda: self._sensors_up))
        self._osdp = self._open_osdp(stack, event_log)
        if config.http.enabled and (config.http.port is not None or not self._exit_when_done):
            self.console_url = stack.enter_context(serving(config, self._control, self._enrolments))

    def _open_osdp(self, stack: ExitStack, event_log: EventLog) -> "Bridge | None":
        if self.config.osdp is None:
            return None
        try:
            from depthgate_daemon.osdp.bridge import Bridge
        except ImportError as error:
            raise DaemonError(f"[osdp] needs libosdp and pyserial: install the `osdp` extra ({error})") from None

        def settled(record: Record) -> None:
            event_log.offer(record)
            self._control.screens.note(record)

        return Bridge(stack, self.config.osdp, self.people, self._control, self.metrics, settled)

    def _publish(self, record: Record) -> None:
        kind, source = record["type"], record["source"]
        self._feed.add(record)
        if kind != "result":
            self._control.screens.note(record)
            if self._event_log is not None:
                self._event_log.offer(record)
            if self._policy.drives_outputs(source) and not record.get("repeat"):
                for delivery in self._deliveries:
                    delivery.offer(without_candidates(record))
                if self._osdp is not None:
                    self._osdp.offer(record)
        if kind == "alert":
            self.metrics.alerts.labels(source, record["alert"]).inc()
            log.warning("alert at sensor %s: %s", source, record["reason"])
            return
        if kind == "decision":
            self.metrics.decisions.labels(source, record["outcome"]).inc()
        self.errors += record["outcome"] == Outcome.ERROR
        if not self._callback.offer(named(record, self.people)):
            self.metrics.records_missed.labels("output").inc()

    def _live_streams(self) -> list[LiveStream]:
        return [stream for stream in self._sensors.streams() if isinstance(stream, LiveStream)]

    def _health(self) -> Record:
        troubles = [self._unready, self._event_log and self._event_log.trouble and "the event log cannot be written"]
        outputs = [{"name": each.name, "trouble": each.trouble, "waiting": each.waiting} for each in self._deliveries]
        outputs += self._osdp.outputs() if self._osdp is not None else []
        troubles += [f"{each['name']} is failing" for each in outputs if each["trouble"]]
        if unusable := len(self._watch.unusable):
            troubles.append(f"{unusable} enrolled cannot be recognised")
        troubles.append(self._watch.key_trouble and "the gallery's master key is missing or wrong")
        counts = {"workers": len(self._pool), "people": self._pool.people, "people_unusable": unusable}
        return {"troubles": list(filter(None, troubles)), **counts, "outputs": outputs}

    def _take_changes(self) -> None:
        for changes in self._watch.changes():
            changes.apply_to(self.people)
            self._pool.update(changes.templates, changes.removed)
            self.metrics.people.set(self._pool.people)
            if self.ready and (changes.people or changes.removed):  # without ids, which must not outlast a removal
                log.info("gallery: %d enrolled or changed, %d removed", len(changes.people), len(changes.removed))

    def _tick(self) -> None:
        if self._callback.error is not None:
            raise self._callback.error
        for peer in self._children.tick():
            self._pool.lost(peer)
            self._sensors.lost(peer)
        self._pool.tick()
        self._sensors.tick()
        for stream in (streams := self._live_streams()):
            stream.tick()
        doors_up = {stream.name: stream.up for stream in streams if self._policy.drives_outputs(stream.name)}
        self._sensors_up = dict.fromkeys(self._sensors_up, False) | doors_up
        if not self.ready and self._watch.loaded and self._pool.serves_every_stage() and self._pool.up_to_date:
            self.ready = self._control.ready = len(self._feed) >= self.config.wait_for_subscribers
            if self.ready:
                log.info("ready, with method %s and %d people", self.config.method, self._pool.people)
        self._feed.finished |= self._exit_when_done and self._sensors.done()
        unreadable = self._watch.trouble is not None or self._watch.outdated
        self.metrics.gallery_up.set(not unreadable)
        self.metrics.gallery_key_up.set(self._watch.key_trouble is None)
        troubles = {
            "starting": not self.ready,
            "a stage has no worker": not self._pool.serves_every_stage(),
            "the gallery cannot be read, so nobody is let in": self._watch.outdated,
            "the gallery cannot be read": unreadable,
        }
        self._unready = next((trouble for trouble, present in troubles.items() if present), None)

    def _stuck(self) -> str | None:
        return "the broker is stuck" if self._clock.now_s and self._clock.idle_s() > STUCK_AFTER_S else None

    def _can_leave(self, idle_s: float) -> bool:
        subscribers_served = not self._feed.behind() or idle_s >= SHUTDOWN_GRACE_S
        return subscribers_served and not self._callback.waiting and time.monotonic() - self._bound_s >= SHORTEST_RUN_S
