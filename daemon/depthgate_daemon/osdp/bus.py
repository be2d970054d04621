"""One wire, and the thread that drives libosdp on it.

The library's own threads are not used: only between two of its steps can a card be withdrawn before it is sent.
"""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from typing import Protocol

import osdp

from depthgate_daemon.config.osdp import OsdpLinkConfig
from depthgate_daemon.errors import explain
from depthgate_daemon.metrics import Metrics
from depthgate_daemon.osdp.ports import READ_BYTES, Port

log = logging.getLogger(__name__)

STEP_S = 0.02
"""libosdp must be served at least every 50 ms."""
QUIET_START_S = 10.0
"""A link has this long to come up before its trouble is logged."""
NO_SECURE_CHANNEL = "there is no secure channel; check that both ends have the same key"


class Channel(osdp.Channel):
    """One libosdp device's view of a port. Each device on the bus is given all that comes in."""

    def __init__(self, send: Callable[[bytes], None]) -> None:
        self._send, self._unread = send, b""

    def add(self, received: bytes) -> None:
        self._unread = (self._unread + received)[-READ_BYTES:]

    def read(self, max_bytes: int) -> bytes:
        read, self._unread = self._unread[:max_bytes], self._unread[max_bytes:]
        return read

    def write(self, buf: bytes) -> int:
        self._send(buf)
        return len(buf)

    def flush(self) -> None:
        self._unread = b""


class Link:
    """The state of one sensor's link to its `peer`, a panel or a reader."""

    def __init__(self, config: OsdpLinkConfig, peer: str, metrics: Metrics) -> None:
        self.config, self.name = config, f"the OSDP {peer} of sensor {config.sensor}"
        self.trouble: str | None = "it is starting"
        self._online = self._secured = False
        self._up = metrics.osdp_link_up.labels(config.sensor, peer)
        self._logged: str | None = None
        self._quiet_until_s = time.monotonic() + QUIET_START_S
        if not config.secure:
            log.warning("%s has no secure channel, so anyone at its wire can read and make up cards", self.name)
        elif config.install_mode:
            log.warning("%s is in install mode; turn that off once its key is set", self.name)

    @property
    def trusted(self) -> bool:
        """Cards may pass. The standard's well-known install key secures nothing."""
        return self._secured if self.config.secure else self._online

    def note(self, news: osdp.events.Notification | osdp.commands.Notification) -> None:
        if news.type is osdp.NotificationType.PeripheralDeviceStatus:
            self._online, self._secured = news.online, self._secured and news.online
        elif news.type is osdp.NotificationType.SecureChannelStatus:
            self._secured = news.active and not news.scbk_d

    def report(self, trouble: str | None) -> None:
        self.trouble = trouble
        self._up.set(trouble is None)
        if trouble is None:
            self._quiet_until_s = 0.0
        if trouble != self._logged and time.monotonic() >= self._quiet_until_s:
            log.warning("%s %s", self.name, f"is down: {trouble}" if trouble else "is up again")
            self._logged = trouble


class Device(Protocol):
    @property
    def links(self) -> Sequence[Link]: ...

    def step(self, received: bytes) -> None: ...


class Bus:
    def __init__(self, port: Port, devices: Sequence[Device]) -> None:
        self._port, self._devices, self._stopping = port, devices, False
        self._thread = threading.Thread(target=self._run, name="osdp", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopping = True
        self._thread.join(2)

    def _run(self) -> None:
        links = [link for device in self._devices for link in device.links]
        while not self._stopping:
            received = self._port.receive(STEP_S, working=any(link.trouble is None for link in links))
            for device in self._devices:
                try:
                    device.step(received)
                except Exception as error:  # whatever a peer sends, the bus goes on
                    for link in device.links:
                        link.report(explain(error))
        self._port.close()
