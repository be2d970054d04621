"""The HTTP server's thread. It loads nothing until its first caller, so a daemon that nobody asks starts no slower."""

import select
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from depthgate_daemon.broker.control import Control
from depthgate_daemon.broker.enrolment import EnrolmentService
from depthgate_daemon.config import Config
from depthgate_daemon.runtime.gc_freeze import gc_freeze
from depthgate_daemon.runtime.listening import allow_many_sockets, listen, tls_context, url_of
from depthgate_daemon.web.tokens import Tokens

if TYPE_CHECKING:
    import uvicorn

USUAL_PORT = 8478
MANY_PEOPLE = 5000
"""With this many it waits for no caller, as their search index takes a while to make."""


@contextmanager
def serving(config: Config, control: Control, enrolments: EnrolmentService) -> Iterator[str]:
    """Gives the console's URL."""
    tls_context(config.http)  # so that a bad certificate is told at the start
    allow_many_sockets()
    with listen(config.http, USUAL_PORT, "http") as listener:
        thread = _Server(listener, control, enrolments)
        thread.start()
        try:
            yield url_of(config.http, listener)
        finally:
            thread.stop()


class _Server(threading.Thread):
    def __init__(self, listener: socket.socket, control: Control, enrolments: EnrolmentService) -> None:
        super().__init__(name="http", daemon=True)
        self._listener, self._control, self._enrolments = listener, control, enrolments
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
        while not poller.poll(100) and self._control.headcount < MANY_PEOPLE:
            if self._stopping:
                return
        with gc_freeze():
            import uvicorn

            from depthgate_daemon.web.app import make_app
            from depthgate_daemon.web.connections import LimitedConnection

            app = make_app(self._control, Tokens(self._control.config), self._enrolments)
        http = self._control.config.http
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
            http=LimitedConnection,
        )
        self._server = uvicorn.Server(settings)
        if not self._stopping:
            self._server.run([self._listener])
