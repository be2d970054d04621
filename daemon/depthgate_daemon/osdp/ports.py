"""A bus's bytes, over a serial device or TCP. A port that fails is opened again, without end."""

import os
import select
import socket
import struct
import termios
import time
from contextlib import suppress

import serial

from depthgate_daemon.config.osdp import OsdpLinkConfig, host_and_port
from depthgate_daemon.errors import DaemonError

REOPEN_S, CONNECT_TIMEOUT_S = 0.5, 1.0
READ_BYTES = 4096


class Port:
    def __init__(self, link: OsdpLinkConfig) -> None:
        self._link, self._tried_s = link, -REOPEN_S
        self._open: serial.Serial | socket.socket | None = None
        self._listener = None if link.listen is None else _listener(link.listen)
        self.trouble: str | None = f"nothing has connected to {link.bus}" if link.listen else f"{link.bus} is not open"

    def receive(self, timeout_s: float, *, working: bool) -> bytes:
        """What has come, or comes within the time. While the link is `working`, no new caller takes its place."""
        if self._open is None and self._listener is None and time.monotonic() - self._tried_s >= REOPEN_S:
            self._reopen()
        poller = select.poll()
        for source in filter(None, (self._open, self._listener)):
            poller.register(source, select.POLLIN)
        ready = {handle for handle, _ in poller.poll(1000 * timeout_s)}
        if self._listener is not None and self._listener.fileno() in ready:
            self._accept(self._listener, working)
        elif self._open is not None and ready:
            with suppress(OSError):
                if received := os.read(self._open.fileno(), READ_BYTES):
                    return received
            self._cut()
        return b""

    def send(self, packet: bytes) -> None:
        """At once or never: the protocol repeats what is lost, and nothing must wait here to arrive late."""
        if self._open is not None:
            with suppress(OSError):
                if os.write(self._open.fileno(), packet) == len(packet):
                    return
            self._cut()

    def discard_unsent(self) -> None:
        """TCP would deliver it when a cut link came back, however late."""
        if isinstance(self._open, socket.socket):
            self._cut()
        elif self._open is not None:
            with suppress(termios.error):
                self._open.reset_output_buffer()

    def close(self) -> None:
        self._cut()
        if self._listener is not None:
            self._listener.close()

    def _reopen(self) -> None:
        link = self._link
        try:
            if link.connect is not None:
                self._take(socket.create_connection(host_and_port(link.connect), CONNECT_TIMEOUT_S))
            else:
                self._open, self.trouble = serial.Serial(link.bus, link.baud, timeout=0, exclusive=True), None
        except (OSError, ValueError, termios.error) as error:
            self.trouble = f"cannot open {link.bus}: {error}"
        self._tried_s = time.monotonic()

    def _accept(self, listener: socket.socket, working: bool) -> None:
        with suppress(OSError):
            connection, _ = listener.accept()
            if working and self._open is not None:
                connection.close()
            else:
                self._cut()
                self._take(connection)

    def _take(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # closing drops the unsent
        self._open, self.trouble = connection, None

    def _cut(self) -> None:
        if self._open is not None:
            with suppress(OSError):
                self._open.close()
            self._open, self.trouble = None, f"{self._link.bus} was cut"


def _listener(address: str) -> socket.socket:
    host, port = host_and_port(address)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise DaemonError(f"cannot listen for OSDP at {address}: {error.strerror}") from None
    listener.setblocking(False)
    return listener
