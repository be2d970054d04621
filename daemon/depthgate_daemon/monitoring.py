"""The pages that monitors read: /metrics, /healthz and /readyz."""

import errno
import logging
import socket
import ssl
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

from prometheus_client import CollectorRegistry, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from depthgate_daemon.config import MetricsConfig
from depthgate_daemon.errors import DaemonError

log = logging.getLogger(__name__)

USUAL_PORT = 9478

Check = Callable[[], str | None]
"""Says what is wrong, if anything. It is called on the server's threads."""


class _Handler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, *_: Any) -> None:
        """A scrape is not worth a line."""


class _Server(ThreadingWSGIServer):
    def handle_error(self, *_: Any) -> None:
        """A client that stalls, leaves or fails its handshake is not our fault."""


class _Server6(_Server):
    address_family = socket.AF_INET6


@contextmanager
def monitored(config: MetricsConfig, registry: CollectorRegistry, checks: Mapping[str, Check]) -> Iterator[str]:
    """Gives the metrics' URL. A port that the user chose must be free; the usual one gives way to any free port."""
    metrics = make_wsgi_app(registry)

    def app(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        if (check := checks.get(environ["PATH_INFO"])) is None:
            return metrics(environ, start_response)
        trouble = check()
        start_response("503 Service Unavailable" if trouble else "200 OK", [("Content-Type", "text/plain")])
        return [f"{trouble or 'ok'}\n".encode()]

    def listen(port: int) -> WSGIServer:
        return make_server(config.host, port, app, _Server6 if ":" in config.host else _Server, _Handler)

    tls = _tls(config)
    port = USUAL_PORT if config.port is None else config.port
    try:
        server = listen(port)
    except OSError as error:
        if config.port is not None or error.errno != errno.EADDRINUSE:
            raise DaemonError(f"cannot serve metrics at {config.host} port {port}: {error.strerror}") from None
        log.warning("the usual metrics port, %d, is busy, so another is used; choose it with --metrics-port", port)
        server = listen(0)
    if tls is not None:  # the handshake is left to the request's thread, so that a silent client holds up nobody
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    with server:
        threading.Thread(target=server.serve_forever, args=[0.1], name="monitoring", daemon=True).start()
        try:
            host = f"[{config.host}]" if ":" in config.host else config.host
            yield f"{'https' if tls else 'http'}://{host}:{server.server_port}/metrics"
        finally:
            server.shutdown()


def _tls(config: MetricsConfig) -> ssl.SSLContext | None:
    if config.tls_cert is None:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(config.tls_cert, config.tls_key, password="")
    except OSError as error:
        raise DaemonError(f"cannot use the certificate {config.tls_cert} with {config.tls_key}: {error}") from None
    return context
