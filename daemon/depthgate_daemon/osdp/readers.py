"""Towards the card readers on one bus, depthgate is the panel: an OSDP control panel (CP)."""

import time
from collections import deque
from collections.abc import Callable, Sequence

import osdp

from depthgate_daemon.config.osdp import OsdpLinkConfig
from depthgate_daemon.metrics import Metrics
from depthgate_daemon.osdp.bus import NO_SECURE_CHANNEL, Channel, Link
from depthgate_daemon.osdp.cards import Card
from depthgate_daemon.osdp.keys import read_key
from depthgate_daemon.osdp.ports import Port

RETRY_S = 4.0
"""Left alone, libosdp would not try a lost reader again for five minutes."""
MAX_SIGNALS = 64


class Readers:
    """`swiped` gets a sensor's name and a card, and must not block. Any thread may `signal`."""

    def __init__(
        self, configs: Sequence[OsdpLinkConfig], port: Port, metrics: Metrics, swiped: Callable[[str, Card], None]
    ) -> None:
        self.links = [Link(config, "reader", metrics) for config in configs]
        self._port, self._swiped, self._channel = port, swiped, Channel(port.send)
        self._signals: deque[tuple[str, osdp.commands.Command]] = deque(maxlen=MAX_SIGNALS)
        self._tried_s = dict.fromkeys(self.links, time.monotonic())
        self._heard_s = dict.fromkeys(self.links, -2 * RETRY_S)
        self._panel = osdp.ControlPanel([self._info(config) for config in configs], osdp.LogLevel.Error)

    def signal(self, sensor: str, command: osdp.commands.Command) -> None:
        """For the LED or buzzer of that sensor's reader, if it is on this bus and up."""
        self._signals.append((sensor, command))

    def step(self, received: bytes) -> None:
        self._channel.add(received)
        while self._signals:
            sensor, command = self._signals.popleft()
            for link in self.links:
                if link.config.sensor == sensor and link.trouble is None:
                    self._panel.submit_command(link.config.address, command)
        self._panel.ctx.refresh()
        for link in self.links:
            self._take_events(link)
            self._retry(link)
            link.report(self._trouble(link))

    def _info(self, config: OsdpLinkConfig) -> osdp.PDInfo:
        """Without `EnforceSecure`, libosdp gives its key to a reader that still has the standard's install key."""
        flags = [osdp.LibFlag.EnableNotification]
        if config.secure and not config.install_mode:
            flags.append(osdp.LibFlag.EnforceSecure)
        key = None if config.key_file is None else read_key(config.key_file)
        return osdp.PDInfo(config.address, self._channel, key, flags=flags, baud_rate=config.baud)

    def _take_events(self, link: Link) -> None:
        while (event := self._panel.get_event(link.config.address, timeout=-1)) is not None:
            if isinstance(event, osdp.events.Notification):
                link.note(event)
            elif isinstance(event, osdp.events.CardRead) and link.trusted:
                self._swiped(link.config.sensor, Card.from_bytes(event.data, event.bits or 0))

    def _retry(self, link: Link) -> None:
        address, now_s = link.config.address, time.monotonic()
        if not self._panel.is_pd_enabled(address):
            self._panel.enable_pd(address)
            self._tried_s[link] = now_s
        elif link.trusted:
            self._tried_s[link] = now_s
        elif now_s - self._tried_s[link] >= RETRY_S:
            self._panel.disable_pd(address)
            self._tried_s[link] = now_s

    def _trouble(self, link: Link) -> str | None:
        counts = self._panel.get_metrics(link.config.address)
        if counts is not None and counts.packets_received and not link.trusted:
            self._heard_s[link] = time.monotonic()
        if self._port.trouble or link.trusted:
            return self._port.trouble
        answers = link.config.secure and time.monotonic() - self._heard_s[link] < 2 * RETRY_S
        return NO_SECURE_CHANNEL if answers else "the reader does not answer"
