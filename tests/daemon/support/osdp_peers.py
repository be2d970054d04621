"""libosdp's own panel and card reader, at the far end of a pseudo-terminal or a socket."""

import os
import tty
from contextlib import suppress

import osdp
from osdp import commands

KEY, OTHER_KEY = bytes(range(1, 17)), bytes(range(2, 18))
GREEN, RED = osdp.LEDColor.Green, osdp.LEDColor.Red


class Wire(osdp.Channel):
    """The daemon opens `path`. While the wire is `cut`, bytes are lost both ways; while it is `deaf`, the daemon's."""

    def __init__(self, path=None):
        self.path, self.cut, self.deaf, self.heard, self.handle = path, False, False, b"", -1
        self._ends = ()
        if path is not None:
            self.plug()

    def plug(self):
        self._ends = near, far = os.openpty()
        tty.setraw(far)
        os.set_blocking(near, False)
        self.path.symlink_to(os.ttyname(far))
        self.handle = near

    def unplug(self):
        self.path.unlink()
        self.close()

    def close(self):
        ends, self._ends, self.handle = self._ends, (), -1
        for end in ends:
            os.close(end)

    def read(self, max_bytes):
        with suppress(OSError):
            self.heard += (read := os.read(self.handle, max_bytes))
            return b"" if self.cut or self.deaf else read
        return b""

    def write(self, buf):
        with suppress(OSError):
            self.cut or os.write(self.handle, buf)
        return len(buf)

    def flush(self):
        pass


def flash(colour):
    return commands.LED(temporary=commands.TemporaryLEDParams(on_color=colour, on_count=10, timer_count=10))


def as_text(card):
    return "".join(f"{byte:08b}" for byte in card.data)[: card.bits]


class Panel:
    """It answers each card with the commands in `answers`."""

    def __init__(self, stack, wire, key=KEY, addresses=(0,), enforce=True):
        flags = [osdp.LibFlag.EnforceSecure] if key and enforce else []
        self.cards, self.answers = [], [flash(GREEN)]
        infos = [osdp.PDInfo(address, wire, key, flags=flags) for address in addresses]
        self.device = osdp.ControlPanel(infos, osdp.LogLevel.Emergency, self._take)
        self.device.start()
        stack.callback(self.device.teardown)

    def _take(self, address, event):
        if isinstance(event, osdp.events.CardRead):
            self.cards.append((address, as_text(event)))
            for answer in self.answers:
                self.device.submit_command(address, answer)
        return 0


class Reader:
    def __init__(self, stack, wire, key=KEY, flags=(osdp.LibFlag.EnforceSecure,)):
        self.colours = []
        capabilities = osdp.PDCapabilities([(osdp.Capability.LEDControl, 4, 1), (osdp.Capability.AudibleControl, 2, 1)])
        info = osdp.PDInfo(0, wire, key, flags=list(flags))
        self.device = osdp.PeripheralDevice(info, capabilities, osdp.LogLevel.Emergency, self._obey)
        self.device.start()
        stack.callback(self.device.teardown)

    def _obey(self, command):
        if isinstance(command, commands.LED):
            self.colours.append(command.temporary.on_color)

    def swipe(self, bits):
        data = int(bits.ljust(len(bits) + -len(bits) % 8, "0"), 2).to_bytes(-(-len(bits) // 8))
        assert self.device.submit_event(osdp.events.CardRead(data=data, bits=len(bits)))
