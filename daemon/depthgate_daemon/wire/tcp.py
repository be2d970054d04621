"""Addresses and socket settings for other hosts. There is no TCP without CURVE."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import zmq
from zmq.utils.monitor import parse_monitor_message

from depthgate.errors import InputError
from depthgate_daemon.config import NetworkConfig
from depthgate_daemon.wire.curve_keys import Remote, read_pass
from depthgate_daemon.wire.directory import ROLES, Role

DEAD_LINK_S = 5
HANDSHAKE_FAILED = (
    zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
)


def tcp_endpoint(host: str, first_port: int, role: Role) -> str:
    return f"tcp://{f'[{host}]' if ':' in host else host}:{first_port + ROLES.index(role)}"


def remote(address: str | None, key_file: str | Path | None, role: Role) -> Remote | None:
    """`address` is HOST or HOST:PORT, with the port that the daemon's config names, whatever the role."""
    if address is None and key_file is None:
        return None
    if address is None or key_file is None:
        raise InputError("--connect and --key go together; make a key at the daemon, with `depthgate keys add`")
    try:
        parts = urlsplit(f"//{address.strip().removeprefix('tcp://')}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = None
    if not host or parts.path.strip("/") or (port is not None and not 0 < port <= 65536 - len(ROLES)):
        raise InputError(f"write the daemon's address as HOST, HOST:PORT or [IPV6]:PORT, not {address!r}")
    return Remote(tcp_endpoint(host, port or NetworkConfig().port, role), read_pass(Path(key_file), role))


def prepare(socket: zmq.Socket[bytes], endpoint: str) -> None:
    """The kernel finds a cut link, idle or not. ZeroMQ's heartbeats would take a slow reader for a dead one."""
    socket.ipv6 = "[" in endpoint
    socket.tcp_maxrt = socket.handshake_ivl = 1000 * DEAD_LINK_S
    socket.tcp_keepalive, socket.tcp_keepalive_idle, socket.tcp_keepalive_intvl = 1, 2, 1
    socket.connect_timeout, socket.reconnect_ivl_max = 2000, 1000


def events(monitor: zmq.Socket[bytes]) -> Iterator[int]:
    """Those that are waiting, up to a number that leaves others their turn."""
    for _ in range(256):
        try:
            yield int(parse_monitor_message(monitor.recv_multipart(zmq.NOBLOCK))["event"])
        except zmq.Again:
            return
