"""Joins the daemon to its OSDP links: swipes start card plus face, and matches go on to the panel."""

import logging
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from typing import get_args

import osdp

from depthgate.errors import DepthgateError
from depthgate_daemon.broker.control import Control
from depthgate_daemon.config.osdp import OsdpConfig, OsdpLinkConfig
from depthgate_daemon.errors import NotFound, TooManyAttempts
from depthgate_daemon.gallery.people import Person
from depthgate_daemon.metrics import Metrics
from depthgate_daemon.osdp.bus import Bus
from depthgate_daemon.osdp.cards import Card, CardHolders
from depthgate_daemon.osdp.panel import PanelLink
from depthgate_daemon.osdp.ports import Port
from depthgate_daemon.osdp.readers import Readers
from depthgate_daemon.records import PanelOutcome, Record

log = logging.getLogger(__name__)

MAX_WAITING_SWIPES = 64
FLASH_TENTHS = 15


class Bridge:
    """`settled` is given each panel record, on another thread. The links end with the stack."""

    def __init__(
        self,
        stack: ExitStack,
        config: OsdpConfig,
        people: Mapping[str, Person],
        control: Control,
        metrics: Metrics,
        settled: Callable[[Record], None],
    ) -> None:
        osdp.set_log_handler(lambda address, _level, message, *_: log.debug("OSDP address %d: %s", address, message))
        self._control, self._metrics, self._settled = control, metrics, settled
        self._cards = CardHolders(config, people)
        self._swipes, self._room = ThreadPoolExecutor(1, "swipes"), threading.Semaphore(MAX_WAITING_SWIPES)
        stack.callback(self._swipes.shutdown, wait=False, cancel_futures=True)
        self._readers: list[Readers] = []
        self._panels: dict[str, PanelLink] = {}
        for links in _by_bus(config.readers):
            self._readers.append(Readers(links, port := Port(links[0]), metrics, self._swiped))
            stack.callback(Bus(port, self._readers[-1:]).close)
        for links in _by_bus(config.panels):
            port = Port(links[0])
            for link in links:
                signal = partial(self._signal, link.sensor)
                self._panels[link.sensor] = PanelLink(link, port, people, self._cards, metrics, self._settle, signal)
                for outcome in get_args(PanelOutcome):
                    metrics.osdp_cards.labels(link.sensor, outcome)
            stack.callback(Bus(port, [self._panels[link.sensor] for link in links]).close)

    def outputs(self) -> list[Record]:
        """For the status."""
        links = [(panel.links[0], panel.waiting) for panel in self._panels.values()]
        links += [(link, 0) for readers in self._readers for link in readers.links]
        return [{"name": link.name, "trouble": link.trouble, "waiting": waiting} for link, waiting in links]

    def offer(self, record: Record) -> None:
        """A record of a sensor that may open a door, with ids."""
        if record["type"] != "decision":
            return
        sensor, matched = record["source"], record["outcome"] == "match"
        if matched and sensor in self._panels:
            self._panels[sensor].offer(record)
        elif record["claimed"] is not None:
            self._flash(sensor, osdp.LEDColor.Green if matched else osdp.LEDColor.Red)

    def _settle(self, record: Record) -> None:
        self._metrics.osdp_cards.labels(record["source"], record["outcome"]).inc()
        if record["outcome"] == "not_sent":
            log.warning("a match at sensor %s did not go to the panel: %s", record["source"], record["reason"])
            self._flash(record["source"], osdp.LEDColor.Red)
        self._settled(record)

    def _swiped(self, sensor: str, card: Card) -> None:
        if self._room.acquire(blocking=False):
            self._swipes.submit(self._verify, sensor, card).add_done_callback(lambda _: self._room.release())

    def _verify(self, sensor: str, card: Card) -> None:
        """Not on a bus's thread, since it waits for the main loop."""
        try:
            if len(holders := self._cards.holders(card)) == 1:
                self._control.verify(sensor, holders[0])
                return
            if holders:
                log.error("a card at sensor %s was refused: it is the credential of %d people", sensor, len(holders))
            with suppress(NotFound, TooManyAttempts):
                self._control.refuse_unknown_card(sensor)
        except DepthgateError as error:
            log.warning("a card at sensor %s was refused: %s", sensor, error)
        self._flash(sensor, osdp.LEDColor.Red)

    def _flash(self, sensor: str, colour: osdp.LEDColor) -> None:
        flash = osdp.commands.TemporaryLEDParams(on_color=colour, on_count=FLASH_TENTHS, timer_count=FLASH_TENTHS)
        self._signal(sensor, osdp.commands.LED(temporary=flash))

    def _signal(self, sensor: str, command: osdp.commands.Command) -> None:
        for readers in self._readers:
            readers.signal(sensor, command)


def _by_bus(links: Iterable[OsdpLinkConfig]) -> Iterable[list[OsdpLinkConfig]]:
    buses: dict[str, list[OsdpLinkConfig]] = {}
    for link in links:
        buses.setdefault(link.bus, []).append(link)
    return buses.values()
