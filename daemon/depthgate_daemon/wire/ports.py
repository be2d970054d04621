"""The daemon's sockets: one for each role in the private directory, and one more over TCP. They never block."""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from pathlib import Path
from socket import socketpair
from typing import Self

import zmq
from zmq.utils import z85

from depthgate.arrays import Arrays
from depthgate_daemon.config import NetworkConfig
from depthgate_daemon.errors import DaemonError, WireError
from depthgate_daemon.metrics import Metrics
from depthgate_daemon.wire import tcp
from depthgate_daemon.wire.curve_keys import HOLDERS, KeyFolder
from depthgate_daemon.wire.directory import ROLES, Role, endpoint
from depthgate_daemon.wire.messages import MAX_FRAME_BYTES, Message, decode, encode
from depthgate_daemon.wire.sockets import receive_parts, send_parts

log = logging.getLogger(__name__)

MESSAGES_PER_TURN = 64
"""Taken from one socket before the others get their turn."""
SEND_QUEUES: dict[Role, int] = {"sensors": 1000, "workers": 100_000, "results": 16}
REFUSAL_LOG_INTERVAL_S = 5.0
KEYS_READ_INTERVAL_S = 1.0
REMOTE = b"\0remote"
"""Another host's peer is this, then its public key, then its connection's routing id."""
KEY_END = len(REMOTE) + 40

Handler = Callable[[bytes, Message, Arrays], None]


class Sent(Enum):
    QUEUED = "queued"
    FULL = "full"
    GONE = "gone"


class Port:
    """All the peers of one role."""

    def __init__(self, local: zmq.Socket[bytes]) -> None:
        self.local = local
        self.network: zmq.Socket[bytes] | None = None
        self.allowed: dict[str, str] = {}

    def key_name(self, peer: bytes) -> str | None:
        """None for a local peer, and for one whose key has been revoked."""
        return self.allowed.get(peer[len(REMOTE) : KEY_END].decode("latin-1")) if peer.startswith(REMOTE) else None

    def send(self, peer: bytes, body: Message, arrays: Arrays | None = None) -> Sent:
        socket = self.local
        if peer.startswith(REMOTE):
            if self.network is None or self.key_name(peer) is None:
                return Sent.GONE
            socket, peer = self.network, peer[KEY_END:]
        try:
            send_parts(socket, [peer, *encode(body, arrays)])
        except zmq.Again:
            return Sent.FULL
        except zmq.ZMQError as error:
            if error.errno != zmq.EHOSTUNREACH:
                raise
            return Sent.GONE
        return Sent.QUEUED

    def receive(self, socket: zmq.Socket[bytes]) -> tuple[bytes, Message, Arrays]:
        route, *parts = receive_parts(socket)
        peer = route.bytes
        if socket is self.network:
            peer = REMOTE + str(parts[0].get("User-Id")).encode() + peer
            if self.key_name(peer) is None:
                raise WireError("its sender's key has been revoked")
        return peer, *decode([part.buffer for part in parts])


class Ports:
    def __init__(self, directory: Path, network: NetworkConfig, metrics: Metrics) -> None:
        self._directory, self._network, self._metrics = directory, network, metrics
        self._ports: dict[Role, Port] = {}
        self._routers: dict[zmq.Socket[bytes], Role] = {}
        self._monitors: dict[zmq.Socket[bytes], Role] = {}
        self._keys = KeyFolder(network)
        self._zap: zmq.Socket[bytes] | None = None
        self._readable: list[zmq.Socket[bytes]] = []
        self._keys_read_s = self._logged_s = float("-inf")

    def __enter__(self) -> Self:
        self._context, self._poller = zmq.Context(), zmq.Poller()
        self._wake_sender, self._wake_receiver = socketpair()
        self._wake_sender.setblocking(False)
        self._poller.register(self._wake_receiver.fileno(), zmq.POLLIN)
        try:
            for role in ROLES:
                self._ports[role] = port = Port(self._router(role))
                port.local.bind(endpoint(self._directory, role))
            if self._network.listen is not None:
                self._listen(self._network.listen)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for socket in self._routers:
            socket.disable_monitor()
        self._context.destroy()
        self._wake_sender.close()
        self._wake_receiver.close()

    def __getitem__(self, role: Role) -> Port:
        return self._ports[role]

    def wait(self, timeout_s: float) -> None:
        """Until there is something to serve, or another thread calls `wake`."""
        readable = dict(self._poller.poll(round(1000 * timeout_s)))
        if readable.pop(self._wake_receiver.fileno(), None):
            self._wake_receiver.recv(4096)
        self._readable = list(readable)

    def wake(self) -> None:
        with suppress(OSError):  # a wake-up is waiting already, or it is closed
            self._wake_sender.send(b"!")

    def serve(self, handlers: Mapping[Role, Handler]) -> None:
        """Hand over the waiting messages, and count each that is refused, here or by its handler."""
        if self._zap is not None and time.monotonic() - self._keys_read_s >= KEYS_READ_INTERVAL_S:
            self._read_keys()
        for socket in self._readable:
            if socket is self._zap:
                self._check_key(socket)
            elif socket in self._monitors:
                self._count_events(socket, self._monitors[socket])
            else:
                self._take(socket, self._routers[socket], handlers)

    def _router(self, role: Role) -> zmq.Socket[bytes]:
        socket = self._context.socket(zmq.ROUTER)
        socket.router_mandatory = socket.router_handover = True
        socket.maxmsgsize = MAX_FRAME_BYTES
        socket.rcvhwm, socket.sndhwm = 16, SEND_QUEUES[role]
        socket.linger = 1000 if role == "results" else 0
        address = f"inproc://monitor-{len(self._monitors)}"
        monitor = self._context.socket(zmq.PAIR)
        monitor.rcvhwm = 0  # a full queue of events would stall all of ZeroMQ's traffic
        socket.monitor(address, zmq.EVENT_DISCONNECTED | tcp.HANDSHAKE_FAILED)
        monitor.connect(address)
        self._routers[socket] = self._monitors[monitor] = role
        for each in (socket, monitor):
            self._poller.register(each, zmq.POLLIN)
        for counter in (self._metrics.refused, self._metrics.connections_refused, self._metrics.connections_closed):
            counter.labels(role)
        return socket

    def _listen(self, host: str) -> None:
        secret_key = self._keys.own().secret_key.encode()
        self._zap = self._context.socket(zmq.REP)
        self._zap.linger = 0
        self._zap.bind("inproc://zeromq.zap.01")
        self._poller.register(self._zap, zmq.POLLIN)
        for role, port in self._ports.items():
            address = tcp.tcp_endpoint(host, self._network.port, role)
            port.network = socket = self._router(role)
            tcp.prepare(socket, address)
            socket.router_handover = False
            socket.curve_secretkey, socket.curve_server, socket.zap_domain = secret_key, True, role.encode()
            try:
                socket.bind(address)
            except zmq.ZMQError as error:
                raise DaemonError(
                    f"cannot listen at {address}: {error.strerror}; "
                    "network.listen must be one of this host's IP addresses, with three free ports from network.port"
                ) from None
        log.info("other hosts can join at %s", tcp.tcp_endpoint(host, self._network.port, ROLES[0]))

    def _read_keys(self) -> None:
        self._keys_read_s = time.monotonic()
        for role, port in self._ports.items():
            port.allowed = self._keys.allowed(role)

    def _check_key(self, zap: zmq.Socket[bytes]) -> None:
        """ZAP, which is ZeroMQ's RFC 27."""
        version, request, domain, address, _, mechanism, *credentials = zap.recv_multipart()
        role = next(role for role in ROLES if role.encode() == domain)
        key = z85.encode(credentials[0]) if mechanism == b"CURVE" else b""
        if key.decode() not in self._ports[role].allowed:
            self._read_keys()  # it may have been added this moment
        if key.decode() in self._ports[role].allowed:
            zap.send_multipart([version, request, b"200", b"OK", key, b""])
        else:
            zap.send_multipart([version, request, b"400", b"unlisted key", b"", b""])
            self._warn(f"refused a connection from {address.decode()}: its key is not a listed {HOLDERS[role]}'s")

    def _count_events(self, monitor: zmq.Socket[bytes], role: Role) -> None:
        for event in tcp.events(monitor):
            closed = event == zmq.EVENT_DISCONNECTED
            (self._metrics.connections_closed if closed else self._metrics.connections_refused).labels(role).inc()

    def _take(self, socket: zmq.Socket[bytes], role: Role, handlers: Mapping[Role, Handler]) -> None:
        for _ in range(MESSAGES_PER_TURN):
            try:
                handlers[role](*self._ports[role].receive(socket))
            except zmq.Again:
                return
            except WireError as error:
                self._metrics.refused.labels(role).inc()
                self._warn(f"refused a message on the {role} socket: {error}")

    def _warn(self, text: str) -> None:
        if time.monotonic() - self._logged_s >= REFUSAL_LOG_INTERVAL_S:
            self._logged_s = time.monotonic()
            log.warning("%s", text)
