"""`depthgate gallery ...`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from depthgate_daemon.cli import output
from depthgate_daemon.cli.options import ConfigFile, GalleryLocation, Json

if TYPE_CHECKING:
    from depthgate_daemon.gallery.store import Store


def register(app: typer.Typer) -> None:
    group = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="See and change who is enrolled.")
    group.command("list")(list_people)
    group.command()(remove)
    app.add_typer(group, name="gallery")


def list_people(gallery: GalleryLocation = None, config: ConfigFile = None, as_json: Json = False) -> None:
    """List the enrolled people."""
    from depthgate_daemon.config import load_config

    location = load_config(config, gallery=gallery).location
    if not location.exists():
        output.note(f"there is no gallery at {location}; make one with `depthgate enroll`")
        return
    with _open(config, gallery) as store:
        people = store.people()
    if as_json:
        for person in people:
            details = {"id": person.id, "scans": person.scans, "enrolled_at": person.enrolled_at}
            output.emit({"type": "person", "person": person.name, **details})
    else:
        width = max((len(person.name) for person in people), default=0)
        for person in people:
            output.say(f"{person.name:<{width}}  {person.scans:>4} scans  {person.enrolled_at[:10]}  {person.id}")
        output.note(f"{len(people):,} enrolled in {location}")


def remove(
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="Names, or ids.")],
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Erase people, with their scans and templates. It cannot be undone."""
    from depthgate.errors import DepthgateError

    failed = False
    with _open(config, gallery) as store:
        for name in names:
            try:
                store.remove(name)
            except DepthgateError as error:
                failed = True
                output.complain(str(error))
                continue
            if as_json:
                output.emit({"type": "removal", "person": name})
            else:
                output.say(f"removed {name}")
    raise typer.Exit(failed)


def _open(config: Path | None, gallery: str | None) -> "Store":
    from depthgate_daemon.config import load_config
    from depthgate_daemon.errors import GalleryError
    from depthgate_daemon.gallery.store import Store

    location = load_config(config, gallery=gallery).location
    if not location.exists():
        raise GalleryError(f"there is no gallery at {location}")
    return Store(location)
