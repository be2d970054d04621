"""The HTTP server's thread. It loads nothing until its first caller, so a daemon that nobody asks starts no slower."""

import errno
import logging
import select
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from depthgate_daemon.config import Config, HttpConfig
from depthgate_daemon.errors import DaemonError
from depthgate_daemon.lasting import lasting
from depthgate_daemon.supervision.desk import Desk
from depthgate_daemon.web.tokens import Tokens

if TYPE_CHECKING:
    import uvicorn

log = logging.getLogger(__name__)

USUAL_PORT = 8478
MAX_CONNECTIONS = 256


@contextmanager
def serving(config: Config, desk: Desk) -> Iterator[str]:
    """Gives the console's URL. A port that the user chose must be free; the usual one gives way to any free port."""
    http = config.http
    _check_certificate(http)
    with _listen(http) as listener:
        thread = _Server(listener, desk)
        thread.start()
        try:
            host = f"[{http.host}]" if ":" in http.host else http.host
            yield f"{'https' if http.tls_cert else 'http'}://{host}:{listener.getsockname()[1]}/"
        finally:
            thread.stop()


class _Server(threading.Thread):
    def __init__(self, listener: socket.socket, desk: Desk) -> None:
        super().__init__(name="http", daemon=True)
        self._listener, self._desk = listener, desk
        self._server: uvicorn.Server | None = None
        self._stopping = False

    def stop(self) -> None:
        self._stopping = True
        if self._server is not None:
            self._server.should_exit = self._server.force_exit = True
        self.join(2)

    def run(self) -> None:
        poller = select.poll()
        poller.register(self._listener, select.POLLIN)
        while not poller.poll(100):
            if self._stopping:
                return
        with lasting():
            import uvicorn

            from depthgate_daemon.web.app import make_app

            app = make_app(self._desk, Tokens(self._desk.config))
        http = self._desk.config.http
        settings = uvicorn.Config(
            app,
            ssl_certfile=http.tls_cert,
            ssl_keyfile=http.tls_key,
            log_config=None,
            log_level="critical",  # its lines would quote URLs, which may hold names
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            limit_concurrency=MAX_CONNECTIONS,
        )
        self._server = uvicorn.Server(settings)
        if not self._stopping:
            self._server.run([self._listener])


def _listen(http: HttpConfig) -> socket.socket:
    family, port = socket.AF_INET6 if ":" in http.host else socket.AF_INET, http.port
    try:
        listener = socket.create_server((http.host, USUAL_PORT if port is None else port), family=family)
    except OSError as error:
        if port is not None or error.errno != errno.EADDRINUSE:
            raise DaemonError(f"cannot serve the console at {http.host}: {error.strerror}") from None
        log.warning("the usual console port, %d, is busy, so another is used; choose it with --http-port", USUAL_PORT)
        listener = socket.create_server((http.host, 0), family=family)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _check_certificate(http: HttpConfig) -> None:
    if http.tls_cert is not None:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(http.tls_cert, http.tls_key, password="")
        except OSError as error:
            raise DaemonError(
                f"{http.tls_cert} and {http.tls_key} must be a certificate and its unencrypted key, in PEM: {error}"
            ) from None
