"""The pages that monitors read: /metrics, /healthz and /readyz."""

import socket
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler

from prometheus_client import CollectorRegistry, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from depthgate_daemon.config import MetricsConfig
from depthgate_daemon.runtime.listening import listen, tls_context, url_of

USUAL_PORT = 9478

Check = Callable[[], str | None]
"""Says what is wrong, if anything. It is called on the server's threads."""


class _Handler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, *_: Any) -> None:
        """A scrape is not worth a line."""


class _Server(ThreadingWSGIServer):
    def __init__(self, listener: socket.socket) -> None:
        super().__init__(address := listener.getsockname()[:2], _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket, (self.server_name, self.server_port) = listener, address
        self.setup_environ()

    def handle_error(self, *_: Any) -> None:
        """A client that stalls, leaves or fails its handshake is not our fault."""


@contextmanager
def monitored(config: MetricsConfig, registry: CollectorRegistry, checks: Mapping[str, Check]) -> Iterator[str]:
    """Gives the metrics' URL."""
    metrics = make_wsgi_app(registry)

    def app(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        if (check := checks.get(environ["PATH_INFO"])) is None:
            return metrics(environ, start_response)
        trouble = check()
        start_response("503 Service Unavailable" if trouble else "200 OK", [("Content-Type", "text/plain")])
        return [f"{trouble or 'ok'}\n".encode()]

    tls, listener = tls_context(config), listen(config, USUAL_PORT, "metrics")
    if tls is not None:  # the handshake is left to the request's thread, so that a silent client holds up nobody
        listener = tls.wrap_socket(listener, server_side=True, do_handshake_on_connect=False)
    with _Server(listener) as server:
        server.set_app(app)
        threading.Thread(target=server.serve_forever, args=[0.1], name="monitoring", daemon=True).start()
        try:
            yield f"{url_of(config, listener)}metrics"
        finally:
            server.shutdown()
