"""`depthgate token`."""

from typing import Annotated

import typer

from depthgate_daemon.cli import output
from depthgate_daemon.cli.opening import open_store
from depthgate_daemon.cli.options import ConfigFile, GalleryLocation, Json


def register(app: typer.Typer) -> None:
    app.command()(token)


def token(
    viewer: Annotated[bool, typer.Option("--viewer", help="The token that can look but change nothing.")] = False,
    card_reader: Annotated[
        bool, typer.Option("--card-reader", help="The token that can only request a verification.")
    ] = False,
    new: Annotated[bool, typer.Option("--new", help="Replace it. The old one stops working at once.")] = False,
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Print the admins' shared token for the console and the HTTP API. For one each, see `operators`."""
    from depthgate_daemon.config import load_config
    from depthgate_daemon.web.tokens import SharedRole, Tokens

    if viewer and card_reader:
        raise typer.BadParameter("choose --viewer or --card-reader, not both")
    role: SharedRole = "viewer" if viewer else "card-reader" if card_reader else "admin"
    settings = load_config(config, gallery=gallery)
    secret = Tokens(settings).token(role, new=new)
    if new and settings.location.exists():
        with open_store(config, gallery) as store:
            store.note("operator", f"token replaced: shared {role}")
    output.note(f"the {role} token of the daemon whose gallery is {settings.location}")
    if as_json:
        output.emit({"type": "token", "role": role, "token": secret})
    else:
        output.say(secret)
