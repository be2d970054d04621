"""The two ends of a connection. The daemon's never blocks."""

from collections.abc import Callable, Iterator
from enum import Enum

import zmq

from depthgate.arrays import Arrays
from depthgate_daemon.errors import WireError
from depthgate_daemon.wire.messages import MAX_MESSAGE_BYTES, Message, decode, encode

HELLO_INTERVAL_S = 1.0
MESSAGES_PER_TURN = 64
"""Taken from one socket before the others get their turn."""


class Sent(Enum):
    QUEUED = "queued"
    FULL = "full"
    GONE = "gone"


class Port:
    """The daemon's end, which many peers share."""

    def __init__(self, context: zmq.Context[zmq.Socket[bytes]], endpoint: str, queue: int, linger_ms: int = 0) -> None:
        self.socket = context.socket(zmq.ROUTER)
        self.socket.router_mandatory = True
        self.socket.router_handover = True
        self.socket.maxmsgsize = MAX_MESSAGE_BYTES
        self.socket.rcvhwm = 16
        self.socket.sndhwm = queue
        self.socket.linger = linger_ms
        self.socket.bind(endpoint)

    def send(self, peer: bytes, body: Message, arrays: Arrays | None = None) -> Sent:
        try:
            self.socket.send_multipart([peer, *encode(body, arrays)], zmq.NOBLOCK, copy=False)
        except zmq.Again:
            return Sent.FULL
        except zmq.ZMQError as error:
            if error.errno != zmq.EHOSTUNREACH:
                raise
            return Sent.GONE
        return Sent.QUEUED

    def serve(self, handle: Callable[[bytes, Message, Arrays], None]) -> Iterator[WireError]:
        """Hand over the waiting messages, and yield an error for each that is refused, here or by `handle`."""
        for _ in range(MESSAGES_PER_TURN):
            try:
                peer, *parts = self.socket.recv_multipart(zmq.NOBLOCK, copy=False)
            except zmq.Again:
                return
            try:
                handle(peer.bytes, *decode([part.buffer for part in parts]))
            except WireError as error:
                yield error


class Link:
    """A sensor's, worker's or subscriber's end. It connects, and reconnects, by itself."""

    def __init__(self, endpoint: str, identity: bytes | None = None) -> None:
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.DEALER)
        self._socket.sndhwm = 32
        self._socket.rcvhwm = 20_000  # a subscriber that is busy while a replay ends still gets its last records
        self._socket.linger = 0
        if identity is not None:
            self._socket.routing_id = identity
        self._socket.connect(endpoint)

    def send(self, body: Message, arrays: Arrays | None = None, patience_s: float = 0) -> bool:
        try:
            if patience_s:
                self._socket.poll(round(1000 * patience_s), zmq.POLLOUT)
            self._socket.send_multipart(encode(body, arrays), zmq.NOBLOCK, copy=False)
        except zmq.Again:
            return False
        return True

    def receive(self, timeout_s: float) -> tuple[Message | None, Arrays]:
        if not self._socket.poll(round(1000 * timeout_s)):
            return None, {}
        return decode([part.buffer for part in self._socket.recv_multipart(copy=False)])

    def close(self) -> None:
        self._context.destroy()
