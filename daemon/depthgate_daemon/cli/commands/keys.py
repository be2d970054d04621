"""`depthgate keys ...`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from depthgate_daemon.cli import output
from depthgate_daemon.cli.options import ConfigFile, GalleryLocation, Json

if TYPE_CHECKING:
    from depthgate_daemon.wire.curve_keys import KeyFolder
    from depthgate_daemon.wire.directory import Role


class Holder(StrEnum):
    SENSOR = "sensor"
    WORKER = "worker"
    SUBSCRIBER = "subscriber"


class Step(StrEnum):
    ADD = "add"
    SWITCH = "switch"
    FORGET = "forget"


Kind = Annotated[Holder, typer.Argument(metavar="KIND", case_sensitive=False, help="sensor, worker or subscriber.")]
Name = Annotated[str, typer.Argument(metavar="NAME", help="For a sensor, the name that it will have.")]


def register(app: typer.Typer) -> None:
    summary = "Make and revoke other hosts' keys; rotate the gallery's master key."
    group = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help=summary)
    group.command()(add)
    group.command("list")(list_keys)
    group.command()(revoke)
    group.command()(rotate)
    app.add_typer(group, name="keys")


def add(
    kind: Kind,
    name: Name,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="The client's key file. [default: NAME.key]")
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Let a client on another host in. Run it as the daemon's user; a running daemon takes the key up by itself."""
    out = out or Path(f"{name}.key")
    _folder(config).add(_role(kind), name, out)
    command = "watch" if kind is Holder.SUBSCRIBER else kind
    output.say(f"move {out} to the other host, and there run: depthgate {command} --connect HOST --key FILE")


def list_keys(config: ConfigFile = None, as_json: Json = False) -> None:
    """List the clients that may connect."""
    folder = _folder(config)
    for kind in Holder:
        for key, name in folder.allowed(_role(kind)).items():
            if as_json:
                output.emit({"type": "key", "kind": kind, "name": name, "public_key": key})
            else:
                output.say(f"{kind:<10}  {key}  {name}")
    output.note(f"keys are in {folder.path}")


def revoke(kind: Kind, name: Name, config: ConfigFile = None) -> None:
    """Shut a client out. A running daemon stops serving it within a second."""
    _folder(config).revoke(_role(kind), name)
    output.say(f"revoked {kind} {name}")


def rotate(
    step: Annotated[
        Step | None,
        typer.Option("--step", help="One step alone, for a shared gallery. [default: add, switch]"),
    ] = None,
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
) -> None:
    """Put the gallery under a new master key. Daemons may go on running, and backups stay good.

    Older keys stay in the key file, for any other gallery or copy that uses it, until --step forget.
    """
    from depthgate_daemon.config import load_config
    from depthgate_daemon.gallery.master import add_master_key, forget_master_keys, switch_master_key

    location = load_config(config, gallery=gallery).location
    if step is None and not isinstance(location.database, Path):
        raise typer.BadParameter(
            "other hosts may share this gallery: use --step add, copy the key file to each, then use --step switch"
        )
    if step in (None, Step.ADD):
        add_master_key(location)
        output.say(f"added a key to {location.key_file}; renew your copies of that file")
    if step in (None, Step.SWITCH):
        output.say(f"{switch_master_key(location):,} enrolled are now under the newest key")
    if step is Step.FORGET:
        output.say(f"older keys taken out of {location.key_file}: {forget_master_keys(location)}")


def _folder(config: Path | None) -> "KeyFolder":
    from depthgate_daemon.config import load_config
    from depthgate_daemon.wire.curve_keys import KeyFolder

    return KeyFolder(load_config(config).network)


def _role(kind: Holder) -> "Role":
    from depthgate_daemon.wire.curve_keys import HOLDERS

    return next(role for role, holder in HOLDERS.items() if holder == kind)
