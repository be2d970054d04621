"""The socket, certificate and URL of the console's server and of the metrics'."""

import errno
import logging
import resource
import socket
import ssl

from depthgate_daemon.config import ServerConfig
from depthgate_daemon.errors import DaemonError

log = logging.getLogger(__name__)

MANY_SOCKETS = 65_536


def listen(config: ServerConfig, usual_port: int, what: str) -> socket.socket:
    """A port that the user chose must be free; the usual one gives way to any free port."""
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    port = usual_port if config.port is None else config.port
    try:
        listener = socket.create_server((config.host, port), family=family, backlog=socket.SOMAXCONN)
    except OSError as error:
        if config.port is not None or error.errno != errno.EADDRINUSE:
            raise DaemonError(f"cannot serve {what} at {config.host} port {port}: {error.strerror}") from None
        log.warning("the usual %s port, %d, is busy, so another is used; choose it with --%s-port", what, port, what)
        listener = socket.create_server((config.host, 0), family=family, backlog=socket.SOMAXCONN)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def allow_many_sockets() -> None:
    """Connections that never finish a TLS handshake each hold a file for a minute, and the usual limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MANY_SOCKETS if hard == resource.RLIM_INFINITY else min(hard, MANY_SOCKETS)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def tls_context(config: ServerConfig) -> ssl.SSLContext | None:
    if config.tls_cert is None:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(config.tls_cert, config.tls_key, password="")
    except OSError as error:
        raise DaemonError(
            f"{config.tls_cert} and {config.tls_key} must be a certificate and its unencrypted key, in PEM: {error}"
        ) from None
    return context


def url_of(config: ServerConfig, listener: socket.socket) -> str:
    host = f"[{config.host}]" if ":" in config.host else config.host
    return f"{'https' if config.tls_cert else 'http'}://{host}:{listener.getsockname()[1]}/"
