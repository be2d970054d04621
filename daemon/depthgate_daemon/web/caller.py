"""Who is asking: what routes depend on to learn the token's holder, and to log changes as theirs."""

from typing import Annotated

from fastapi import Depends, Query, Request
from fastapi.security import HTTPBearer

from depthgate_daemon.gallery.actor import Actor
from depthgate_daemon.web.tokens import Operator

BEARER = HTTPBearer()
Text = Annotated[str | None, Query(max_length=200, pattern="^[^\\x00]*$")]


async def _operator(request: Request) -> Operator:
    operator: Operator = request.scope["operator"]
    return operator


async def _actor(request: Request) -> Actor:
    """A browser marks the requests that this daemon's own pages make."""
    from_console = request.headers.get("sec-fetch-site") == "same-origin"
    return Actor(request.scope["operator"].name, "console" if from_console else "api")


Holder = Annotated[Operator, Depends(_operator)]
Caller = Annotated[Actor, Depends(_actor)]
