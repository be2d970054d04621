"""`depthgate gallery ...`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from depthgate_daemon.cli import options, output
from depthgate_daemon.cli.backups import backup, restore
from depthgate_daemon.cli.gallery_checks import audit, rebuild
from depthgate_daemon.cli.opening import open_store
from depthgate_daemon.cli.options import ConfigFile, GalleryLocation, Json

if TYPE_CHECKING:
    from depthgate_daemon.gallery.people import Details

Name = Annotated[str, typer.Argument(metavar="NAME", help="A name, or an id.")]


def register(app: typer.Typer) -> None:
    group = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="See and change who is enrolled.")
    group.command("list")(list_people)
    group.command("set")(set_details)
    for command in (show, rename, remove, backup, restore, rebuild, audit, log):
        group.command()(command)
    app.add_typer(group, name="gallery")


def list_people(gallery: GalleryLocation = None, config: ConfigFile = None, as_json: Json = False) -> None:
    """List the enrolled people: name, credential, scans, day of enrolment and id."""
    from depthgate_daemon.config import load_config

    settings = load_config(config, gallery=gallery)
    if not (location := settings.location).exists():
        output.note(f"there is no gallery at {location}; make one with `depthgate enroll`")
        return
    with open_store(config, gallery) as store:
        people, failures = store.people(), store.failures(settings.method)
    if as_json:
        for person in people:
            output.emit(person.to_record(failures.get(person.id)))
    else:
        width = max((len(person.name) for person in people), default=0)
        for person in people:
            scans = f"{person.scans:>4} {'scan ' if person.scans == 1 else 'scans'}"
            facts = f"{person.credential:<12}  {scans}  {person.enrolled_at[:10]}  {person.id}"
            flags = "  expired" * person.expired + "  cannot be recognised" * (person.id in failures)
            output.say(f"{person.name:<{width}}  {facts}{flags}")
        output.note(f"{len(people):,} enrolled in {location}")


def show(name: Name, gallery: GalleryLocation = None, config: ConfigFile = None, as_json: Json = False) -> None:
    """Show what is stored about one person."""
    _show(config, gallery, name, None, as_json)


def rename(
    name: Name,
    new_name: Annotated[str, typer.Argument(metavar="NEW_NAME")],
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Change a person's name, in the event log too."""
    from depthgate_daemon.gallery.people import Details

    _show(config, gallery, name, Details(name=new_name), as_json)


def set_details(
    name: Name,
    credential: options.Credential = None,
    consent: options.Consent = None,
    expires: options.Expires = None,
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Change a person's credential, consent record or expiry."""
    from depthgate_daemon.gallery.people import Details

    _show(config, gallery, name, Details(None, credential, consent, expires), as_json)


def remove(
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="Names, or ids.")],
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Erase people, with their scans, templates and name in the event log. It cannot be undone."""
    from depthgate.errors import DepthgateError

    failed = False
    with open_store(config, gallery) as store:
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


def log(
    after: Annotated[
        int, typer.Option("--after", metavar="SEQ", min=0, max=1 << 53, help="Only what came after this entry.")
    ] = 0,
    search: Annotated[
        str | None, typer.Option("--search", metavar="TEXT", help="Part of a name, credential or sensor's name.")
    ] = None,
    since: Annotated[str | None, typer.Option("--since", metavar="DATE", help="As 2030-12-31, or with a time.")] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, for a spreadsheet.")] = False,
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Print the event log, oldest first: decisions, alerts and changes to the gallery."""
    from depthgate_daemon.gallery import history

    with open_store(config, gallery) as store:
        records = history.read_all(store, history.Query(after=after, search=search, since=since))
        if as_csv and not as_json:
            sys.stdout.buffer.writelines(line.encode() for line in history.as_csv(records))
            return
        for record in records:
            if as_json:
                output.emit(record)
            else:
                who = record.get("person") or record.get("claimed") or ("(erased)" if record["erased"] else None)
                what = ": ".join(filter(None, (record.get("source"), who, record["reason"])))
                output.say(f"{record['seq']}  {record['time']}  {record.get('outcome', record['type']):<9}  {what}")


def _show(config: Path | None, gallery: str | None, name: str, details: "Details | None", as_json: bool) -> None:
    """After changing the `details`, if there are any."""
    from depthgate_daemon.config import load_config

    with open_store(config, gallery) as store:
        person = store.get(name) if details is None else store.amend(name, details)
        record = person.to_record(store.failures(load_config(config).method, [person.id]).get(person.id))
    if as_json:
        output.emit(record)
        return
    if record["unusable"] is not None:
        record["unusable"] = f"cannot be recognised: {record['unusable']}"
    for field, value in record.items():
        if field != "type":
            output.say(f"{field.replace('_', ' '):<12} {'-' if value is None else value}")
