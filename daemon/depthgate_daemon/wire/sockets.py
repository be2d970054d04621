"""A sensor's, worker's or subscriber's end of a connection."""

import logging
from collections.abc import Sequence

import zmq

from depthgate.arrays import Arrays
from depthgate_daemon.errors import DaemonError
from depthgate_daemon.wire import tcp
from depthgate_daemon.wire.curve_keys import HOLDERS, Remote
from depthgate_daemon.wire.messages import Message, decode, encode

log = logging.getLogger(__name__)

HELLO_INTERVAL_S = 1.0
_NOW, _MORE_NOW = int(zmq.NOBLOCK), int(zmq.NOBLOCK | zmq.SNDMORE)

Address = str | Remote
"""A local endpoint, or another host's with the key for it."""


class Refused(DaemonError):
    """The daemon will not have this client, and asking again would not help."""


def send_parts(socket: zmq.Socket[bytes], parts: Sequence[bytes | memoryview]) -> None:
    """Without waiting. Copying a frame costs less than lending it, which wakes another thread to release it."""
    for part in parts[:-1]:
        socket.send(part, _MORE_NOW)
    socket.send(parts[-1], _NOW)


def receive_parts(socket: zmq.Socket[bytes]) -> list[zmq.Frame]:
    """Without waiting. pyzmq's own spends several times as long on each part."""
    parts = [socket.recv(_NOW, copy=False)]
    while parts[-1].more:
        parts.append(socket.recv(_NOW, copy=False))
    return parts


class Link:
    """It connects, and reconnects, by itself.

    Over TCP each connection is a new peer to the daemon. Messages may have been lost with the last one, and a worker
    that had missed a removal would go on recognising that person.
    """

    def __init__(self, address: Address, identity: bytes | None = None) -> None:
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.DEALER)
        self._socket.sndhwm = 32
        self._socket.rcvhwm = 20_000  # a subscriber that is busy while a replay ends still gets its last records
        self._socket.linger = 0
        self._remote = address if isinstance(address, Remote) else None
        self._last_event = 0
        if isinstance(address, Remote):
            self._secure(address)
        elif identity is not None:
            self._socket.routing_id = identity
        try:
            self._socket.connect(address.endpoint if isinstance(address, Remote) else address)
        except zmq.ZMQError as error:
            self.close()
            raise DaemonError(f"cannot connect to the daemon: {error}") from None

    def send(self, body: Message, arrays: Arrays | None = None, patience_s: float = 0) -> bool:
        try:
            if patience_s:
                self._socket.poll(round(1000 * patience_s), zmq.POLLOUT)
            send_parts(self._socket, encode(body, arrays))
        except zmq.Again:
            return False
        return True

    def receive(self, timeout_s: float) -> tuple[Message | None, Arrays]:
        if not self._socket.poll(round(1000 * timeout_s)):
            if self._remote is not None:
                self._follow_events(self._remote)
            return None, {}
        return decode([part.buffer for part in receive_parts(self._socket)])

    def close(self) -> None:
        if self._remote is not None and not self._socket.closed:
            self._socket.disable_monitor()
        self._context.destroy()

    def _secure(self, remote: Remote) -> None:
        tcp.prepare(self._socket, remote.endpoint)
        self._socket.curve_serverkey = remote.key.daemon_key.encode()
        self._socket.curve_publickey = remote.key.public_key.encode()
        self._socket.curve_secretkey = remote.key.secret_key.encode()
        wanted = tcp.HANDSHAKE_FAILED | zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
        self._monitor = self._socket.get_monitor_socket(wanted)

    def _follow_events(self, remote: Remote) -> None:
        for event in tcp.events(self._monitor):
            if event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
                holder = HOLDERS[remote.key.socket]
                raise Refused(f"the daemon does not list the {holder} key {remote.key.name!r}; see `depthgate keys`")
            if event == zmq.EVENT_DISCONNECTED and self._last_event != zmq.EVENT_HANDSHAKE_SUCCEEDED:
                continue
            if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                log.info("connected to %s", remote.endpoint)
            elif event == zmq.EVENT_DISCONNECTED:
                log.warning("lost the connection to %s; trying again", remote.endpoint)
            elif event != self._last_event:
                log.warning("no handshake with %s: is it the daemon that this key was made for?", remote.endpoint)
            self._last_event = event
