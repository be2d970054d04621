"""Towards the door panel, a sensor is a card reader: an OSDP peripheral device (PD)."""

import logging
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import osdp
from osdp import Capability, LEDColor, commands

from depthgate.errors import InputError
from depthgate_daemon.config.osdp import OsdpLinkConfig
from depthgate_daemon.errors import explain
from depthgate_daemon.expiry import seconds_left
from depthgate_daemon.gallery.people import Person
from depthgate_daemon.metrics import Metrics
from depthgate_daemon.osdp.bus import NO_SECURE_CHANNEL, Channel, Link
from depthgate_daemon.osdp.cards import CardHolders
from depthgate_daemon.osdp.keys import read_key, write_key
from depthgate_daemon.osdp.ports import Port
from depthgate_daemon.records import PanelOutcome, Record, panel_record

log = logging.getLogger(__name__)

ON_THE_WIRE_S = 0.1
"""A card is not sent this close to its expiry. At 9,600 baud its packet takes about 35 ms."""
ANSWER_S = 3.0
SILENT_S = 8.0
CAPABILITIES = (Capability.CardDataFormat, 1, 0), (Capability.LEDControl, 4, 1), (Capability.AudibleControl, 2, 1)
"""Each with its level and count: cards as bits, one timed three-colour LED, one timed buzzer."""

Signal = commands.LED | commands.Buzzer


@dataclass
class _Sent:
    decision: Record
    at_s: float
    stayed_red: bool = False


class PanelLink:
    """Any thread may `offer`. `settle` gets the panel record of each match, and `signal` its LED and buzzer."""

    def __init__(
        self,
        config: OsdpLinkConfig,
        port: Port,
        people: Mapping[str, Person],
        cards: CardHolders,
        metrics: Metrics,
        settle: Callable[[Record], None],
        signal: Callable[[Signal], None],
    ) -> None:
        self._config, self._port, self._people, self._cards = config, port, people, cards
        self._settled, self._signal = settle, signal
        self.links = [link := Link(config, "panel", metrics)]
        self._link, self._channel = link, Channel(self._send)
        self._waiting: deque[Record] = deque()
        self._submitted = False
        """The first of those waiting is in libosdp's queue."""
        self._unanswered: _Sent | None = None
        self._packet = b""
        """The last one written."""
        self._unconfirmed: Record | None = None
        """Whose card is in that packet. If the panel missed it, it asks again and libosdp repeats it."""
        self._discarded = False
        self._heard_s = -SILENT_S
        self._device = osdp.PeripheralDevice(
            self._info(),
            osdp.PDCapabilities([*CAPABILITIES]),
            osdp.LogLevel.Error,
            self._obey,
            self._completed,
        )

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def offer(self, match: Record) -> None:
        self._waiting.append(match)

    def step(self, received: bytes) -> None:
        self._channel.add(received)
        self._submit()
        self._device.ctx.refresh()
        while self._device.get_command(timeout=-1) is not None:  # `_obey` has had them, but the library keeps a queue
            pass
        if self._unconfirmed is not None and not self._discarded and self._objection(self._unconfirmed):
            self._port.discard_unsent()
            self._discarded = True
        if self._unanswered is not None and time.monotonic() - self._unanswered.at_s > ANSWER_S:
            self._give_up_answer()
        self._link.report(self._trouble())

    def _info(self) -> osdp.PDInfo:
        config, key, flags = self._config, None, [osdp.LibFlag.EnableNotification]
        if config.key_file is not None:
            if config.install_mode and not config.key_file.exists():
                flags.append(osdp.LibFlag.InstallMode)
            else:
                key = read_key(config.key_file)
                flags.append(osdp.LibFlag.EnforceSecure)
        return osdp.PDInfo(config.address, self._channel, key, flags=flags, baud_rate=config.baud)

    def _submit(self) -> None:
        """Before each of libosdp's steps, so that its queue never holds a card that must not go now."""
        while self._waiting and (objection := self._objection(self._waiting[0])):
            self._withdraw()
            self._settle(self._waiting.popleft(), "not_sent", objection)
        if not self._waiting or self._submitted or self._link.trouble or not self._link.trusted:
            return
        try:
            card = self._cards.card_of(self._people[self._waiting[0]["person"]])
        except InputError as error:
            self._settle(self._waiting.popleft(), "not_sent", str(error))
            return
        if self._objection(self._waiting[0]) is None:  # in a large gallery the search took time
            kind = osdp.CardFormat.Unspecified if self._cards.raw else osdp.CardFormat.Wiegand
            event = osdp.events.CardRead(format=kind, data=card.to_bytes(), bits=card.bits)
            self._submitted = self._device.submit_event(event)

    def _objection(self, match: Record) -> str | None:
        if seconds_left(match) <= ON_THE_WIRE_S:
            return "the decision expired before the panel took it"
        return "no longer enrolled" if (person := self._people.get(match["person"])) is None else person.barred

    def _withdraw(self) -> None:
        if self._submitted:
            self._submitted = False
            self._device.flush_events()

    def _send(self, packet: bytes) -> None:
        if packet != self._packet:
            self._packet, self._unconfirmed = packet, None
        if self._unconfirmed is None or not self._objection(self._unconfirmed):
            self._port.send(packet)

    def _completed(self, _event: osdp.events.Event, status: osdp.CompletionStatus) -> None:
        """For libosdp, `Ok` means written. Any other card was not, and is submitted again."""
        self._submitted = False
        if status is osdp.CompletionStatus.Ok:
            self._give_up_answer()
            self._unconfirmed, self._discarded = self._waiting.popleft(), False
            self._unanswered = _Sent(self._unconfirmed, time.monotonic())

    def _obey(self, command: commands.Command) -> commands.Command | None:
        match command:
            case commands.Notification():
                self._link.note(command)
                if not self._link.trusted:
                    self._withdraw()  # libosdp tells of this before it answers the packet that caused it
            case commands.LED() | commands.Buzzer():
                if self._link.trusted:
                    self._read_answer(command)
                    self._signal(command)
            case commands.Status(type=osdp.StatusReportType.Local):
                return commands.Status(type=command.type, report=bytes(2))  # no tampering, no power failure
            case commands.Keyset() if self._config.key_file is not None:
                try:
                    write_key(self._config.key_file, command.data)
                except OSError as error:
                    log.error("%s set a key that cannot be stored: %s", self._link.name, explain(error))
                    raise osdp.NakError(osdp.NakCode.Record) from None
                log.warning("%s set a new key, which is now in %s", self._link.name, self._config.key_file)
            case commands.Comset() if (command.address, command.baud_rate) == (self._config.address, self._config.baud):
                pass
            case commands.ComsetDone():
                pass
            case _:
                raise osdp.NakError(osdp.NakCode.Record)
        return None

    def _read_answer(self, command: Signal) -> None:
        """OSDP has no message for a grant or a denial. A panel shows them on the reader's LED."""
        if (sent := self._unanswered) is None or not isinstance(command, commands.LED):
            return
        flash = command.temporary
        flash = flash if flash and flash.control_code is osdp.TemporaryLEDControlCode.Set else None
        if (light := flash or command.permanent) is None:
            return
        colour = light.on_color if light.on_count else light.off_color
        if colour is LEDColor.Red and flash is None:
            sent.stayed_red = True  # which is also how many panels show a locked door, so green may yet follow
        elif colour in (LEDColor.Green, LEDColor.Red):
            self._unanswered, granted = None, colour is LEDColor.Green
            self._settle(sent.decision, "granted" if granted else "denied", f"the panel showed {colour.name.lower()}")

    def _give_up_answer(self) -> None:
        sent, self._unanswered = self._unanswered, None
        if sent is not None and sent.stayed_red:
            self._settle(sent.decision, "denied", "the panel showed red")
        elif sent is not None:
            self._settle(sent.decision, "unanswered", "the panel showed neither green nor red")

    def _settle(self, match: Record, outcome: PanelOutcome, reason: str) -> None:
        self._settled(panel_record(match, outcome, reason))

    def _trouble(self) -> str | None:
        counts = self._device.get_metrics()  # since the last call
        if counts is not None and counts.packets_received:
            self._heard_s = time.monotonic()
        if self._port.trouble or self._link.trusted:
            return self._port.trouble
        polled = self._config.secure and time.monotonic() - self._heard_s < SILENT_S
        return NO_SECURE_CHANNEL if polled else "the panel does not poll"
