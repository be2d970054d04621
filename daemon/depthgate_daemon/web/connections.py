"""Limits on HTTP connections, such that callers with no token cannot crowd out a card reader."""

import asyncio
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

MAX_CONNECTIONS = 256
IDLE_S = 10.0


class LimitedConnection(H11Protocol):
    """A new connection is always served. At the limit, the one with the least claim is closed to make room."""

    dropped = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        others = [other for other in self.connections if isinstance(other, LimitedConnection) and not other.dropped]
        if len(others) >= MAX_CONNECTIONS:
            min(others, key=LimitedConnection.claim).drop()
        super().connection_made(transport)
        self._active_s = self.loop.time()
        self._timer = self.loop.call_later(IDLE_S, self._drop_if_idle)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def on_response_complete(self) -> None:
        self._active_s = self.loop.time()
        super().on_response_complete()

    def claim(self) -> tuple[Any, ...]:
        """Least for one that has shown no token, then one that is idle, then any but a card reader's; oldest first."""
        return self._role is not None, self._serving, self._role == "card-reader", self._active_s

    def drop(self) -> None:
        self.dropped = True
        self.transport.abort()

    @property
    def _role(self) -> str | None:
        """That of the token in its latest request, as `Guard` found it."""
        return self.cycle and dict(self.cycle.scope).get("role")  # type: ignore[return-value]

    @property
    def _serving(self) -> bool:
        return self._role is not None and not self.cycle.response_complete

    def _drop_if_idle(self) -> None:
        left_s = IDLE_S if self._serving else self._active_s + IDLE_S - self.loop.time()
        if left_s > 0:
            self._timer = self.loop.call_later(left_s, self._drop_if_idle)
        else:
            self.drop()
