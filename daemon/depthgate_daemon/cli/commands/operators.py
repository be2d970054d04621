"""`depthgate operators ...`."""

from enum import StrEnum
from typing import Annotated

import typer

from depthgate_daemon.cli import output
from depthgate_daemon.cli.opening import open_store
from depthgate_daemon.cli.options import ConfigFile, GalleryLocation, Json

Name = Annotated[str, typer.Argument(metavar="NAME", help="The person or device, as the event log is to name them.")]


class RoleName(StrEnum):
    ADMIN = "admin"
    VIEWER = "viewer"
    CARD_READER = "card-reader"
    SCREEN = "screen"


def register(app: typer.Typer) -> None:
    about = "Give each operator, card reader and door screen a token of their own."
    group = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help=about)
    group.command()(add)
    group.command("list")(list_operators)
    group.command()(revoke)
    app.add_typer(group, name="operators")


def add(
    name: Name,
    role: Annotated[RoleName, typer.Option("--role", case_sensitive=False, help="What the token may do.")],
    sensor: Annotated[
        str | None, typer.Option("--sensor", metavar="NAME", help="A screen's sensor, or a card reader's only one.")
    ] = None,
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Print a new token. Only its hash is stored, so it cannot be shown again."""
    from depthgate_daemon.config import load_config
    from depthgate_daemon.web.operators import add_operator, described
    from depthgate_daemon.web.tokens import Tokens

    with open_store(config, gallery, create=True) as store:
        operator, secret = add_operator(Tokens(load_config(config, gallery=gallery)), store, name, role.value, sensor)
    output.note(f"the token of {described(operator)}, at the daemon whose gallery is {store.location}")
    if as_json:
        output.emit({"type": "operator", **operator.model_dump(), "token": secret})
    else:
        output.say(secret)


def list_operators(gallery: GalleryLocation = None, config: ConfigFile = None, as_json: Json = False) -> None:
    """List whoever has a token, the shared ones included."""
    from depthgate_daemon.config import load_config
    from depthgate_daemon.web.tokens import Tokens

    operators = Tokens(load_config(config, gallery=gallery)).operators()
    if as_json:
        for operator in operators:
            output.emit({"type": "operator", **operator.model_dump()})
    else:
        rows = ((each.name, each.role, each.sensor or "", (each.added_at or "")[:10]) for each in operators)
        output.table(("Name", "Role", "Sensor", "Added"), rows)


def revoke(name: Name, gallery: GalleryLocation = None, config: ConfigFile = None, as_json: Json = False) -> None:
    """Make one token stop working, at once."""
    from depthgate_daemon.config import load_config
    from depthgate_daemon.web.operators import note_revoked
    from depthgate_daemon.web.tokens import Tokens

    settings = load_config(config, gallery=gallery)
    operator = Tokens(settings).revoke(name)
    if as_json:
        output.emit({"type": "revocation", **operator.model_dump()})
    else:
        output.say(f"revoked the token of {operator.name}")
    if settings.location.exists():
        with open_store(config, gallery) as store:
            note_revoked(store, operator)
