"""Middleware before every route, so that none can be left open: the token, the role, the size and the headers."""

import json
import logging
from collections.abc import Collection

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from depthgate_daemon.errors import explain
from depthgate_daemon.web.permissions import READING, forbidden, largest_body
from depthgate_daemon.web.tokens import Tokens

log = logging.getLogger(__name__)

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def problem(status: int, detail: str) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return Response(json.dumps({"detail": detail}), status, headers, "application/json")


class Guard:
    def __init__(self, app: ASGIApp, tokens: Tokens, public: Collection[str]) -> None:
        self._app, self._tokens, self._public = app, tokens, public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        try:
            await (self._refusal(scope) or self._app)(scope, receive, send_with_headers)
        except Exception as error:
            log.error("an HTTP request failed: %s", explain(error))
            raise

    def _refusal(self, scope: Scope) -> Response | None:
        headers, method, path = Headers(scope=scope), scope["method"], scope["path"]
        if method in READING and path in self._public:
            return None
        scheme, _, token = headers.get("authorization", "").partition(" ")
        operator = self._tokens.holder_of(token.strip()) if scheme.lower() == "bearer" else None
        if operator is None:
            return problem(401, "send a token from `depthgate token`, as Authorization: Bearer TOKEN")
        scope["operator"], scope["role"] = operator, operator.role
        if (why := forbidden(operator.role, method, path)) is not None:
            return problem(403, why)
        if "transfer-encoding" in headers:
            return problem(411, "send the body with a Content-Length")
        if int(headers.get("content-length", 0)) > (most := largest_body(method, path)):
            return problem(413, f"a body has at most {most:,} bytes")
        return None
