"""`depthgate gallery ...`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from depthgate_daemon.cli import options, output
from depthgate_daemon.cli.backups import backup, restore
from depthgate_daemon.cli.gallery_checks import audit, rebuild, report
from depthgate_daemon.cli.opening import open_store
from depthgate_daemon.cli.options import ConfigFile, GalleryLocation, Json
from depthgate_daemon.cli.staff_list import export_list, import_list

if TYPE_CHECKING:
    from depthgate_daemon.gallery.people import Details

Name = Annotated[str, typer.Argument(metavar="NAME", help="A name, a reference or an id.")]
Names = Annotated[list[str], typer.Argument(metavar="NAME...", help="Names, references or ids.")]


def register(app: typer.Typer) -> None:
    group = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="See and change who is enrolled.")
    group.command("list")(list_people)
    group.command("set")(set_details)
    group.command("import")(import_list)
    group.command("export")(export_list)
    for command in (add, show, rename, suspend, resume, ungrow, remove, backup, restore, rebuild, audit, report, log):
        group.command()(command)
    app.add_typer(group, name="gallery")


def list_people(gallery: GalleryLocation = None, config: ConfigFile = None, as_json: Json = False) -> None:
    """List the enrolled people: name, credential, scans, day of enrolment and id."""
    from depthgate_daemon.config import load_config
    from depthgate_daemon.gallery.dates import on_the_clock

    settings = load_config(config, gallery=gallery)
    if not (location := settings.location).exists():
        output.note(f"there is no gallery at {location}; make one with `depthgate enroll`")
        return
    with open_store(config, gallery) as store:
        records = store.records(people := store.people(), settings.method)
    if as_json:
        for record in records:
            output.emit(record)
    else:
        width = max((len(person.name) for person in people), default=0)
        for person, record in zip(people, records, strict=True):
            scans = f"{person.scans:>4} {'scan ' if person.scans == 1 else 'scans'}"
            facts = (
                f"{person.credential:<12}  {scans}  {on_the_clock(person.enrolled_at, store.zone)[:10]}  {person.id}"
            )
            flags = f"  reference {person.reference}" * bool(person.reference)
            flags += f"  {person.standing.replace('_', ' ')}" * (person.standing != "active")
            flags += "  cannot be recognised" * bool(record["unusable"])
            output.say(f"{person.name:<{width}}  {facts}{flags}")
        output.note(f"{len(people):,} enrolled in {location}")


def add(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    reference: options.Reference = None,
    credential: options.Credential = None,
    consent: options.Consent = None,
    starts: options.Starts = None,
    expires: options.Expires = None,
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Add a person whose face will be enrolled later."""
    from depthgate_daemon.gallery.people import Details

    with open_store(config, gallery, create=True) as store:
        person = store.add(name, Details(None, credential, consent, expires, reference, starts))
    _show(config, gallery, person.id, None, as_json)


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
    starts: options.Starts = None,
    reference: options.Reference = None,
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Change a person's credential, consent record, dates or reference."""
    from depthgate_daemon.gallery.people import Details

    _show(config, gallery, name, Details(None, credential, consent, expires, reference, starts), as_json)


def suspend(name: Name, gallery: GalleryLocation = None, config: ConfigFile = None, as_json: Json = False) -> None:
    """Refuse a person until `gallery resume`. Nothing is erased."""
    from depthgate_daemon.gallery.people import Details

    _show(config, gallery, name, Details(suspended=True), as_json)


def resume(name: Name, gallery: GalleryLocation = None, config: ConfigFile = None, as_json: Json = False) -> None:
    """End a person's suspension."""
    from depthgate_daemon.gallery.people import Details

    _show(config, gallery, name, Details(suspended=False), as_json)


def ungrow(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Names, references or ids.")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Everyone.")] = False,
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Remove the scans that came from people's entries. Those of their enrolment stay."""
    if everyone == bool(names):
        raise typer.BadParameter("give either NAME... or --all")
    with open_store(config, gallery) as store:
        for person in [store.get(name) for name in names] if names else filter(lambda p: p.grown_scans, store.people()):
            store.drop_grown_scans(person.id)
            if as_json:
                output.emit({"type": "ungrow", "person": person.name, "id": person.id, "removed": person.grown_scans})
            else:
                output.say(f"{person.name}: removed {person.grown_scans} of {person.scans} scans")


def remove(
    names: Names,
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
        str | None, typer.Option("--search", metavar="TEXT", help="Part of a name, card, reference or sensor's name.")
    ] = None,
    since: Annotated[str | None, typer.Option("--since", metavar="DATE", help="As 2030-12-31, or with a time.")] = None,
    refusals: Annotated[bool, typer.Option("--refusals", help="Only who was refused, and why.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, for a spreadsheet.")] = False,
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Print the event log, oldest first: decisions, alerts and changes to the gallery."""
    from depthgate_daemon.gallery import history
    from depthgate_daemon.gallery.dates import on_the_clock, zone_name

    with open_store(config, gallery) as store:
        records = history.read_all(store, history.Query(after=after, search=search, since=since, refusals=refusals))
        if as_csv and not as_json:
            sys.stdout.buffer.writelines(line.encode() for line in history.as_csv(records, store.zone))
            return
        if not as_json:
            output.note(f"times are in {zone_name(store.zone)}")
        for record in records:
            if as_json:
                output.emit(record)
            else:
                card = record.get("claimed") and f"the card of {record['claimed']}"
                who = (
                    record.get("person") or record.get("refused") or card or ("(erased)" if record["erased"] else None)
                )
                what = ": ".join(filter(None, (record.get("source"), who, record["reason"])))
                if record.get("changes"):
                    what += f" ({history.in_words(record['changes'], store.zone)})"
                if "by" in record:
                    what += f"; by {record['by']}, via {record['via']}"
                when, outcome = on_the_clock(record["time"], store.zone), record.get("outcome", record["type"])
                output.say(f"{record['seq']}  {when}  {outcome:<9}  {what}")


def _show(config: Path | None, gallery: str | None, name: str, details: "Details | None", as_json: bool) -> None:
    """After changing the `details`, if there are any."""
    from depthgate_daemon.config import load_config
    from depthgate_daemon.gallery.dates import on_the_clock, zone_name

    with open_store(config, gallery) as store:
        person = store.get(name) if details is None else store.amend(name, details)
        (record,) = store.records([person], load_config(config).method)
    if as_json:
        output.emit(record)
        return
    if record["unusable"] is not None:
        record["unusable"] = f"cannot be recognised: {record['unusable']}"
    for field in ("enrolled_at", "consent_at", "starts", "expires", "grown_at", "last_seen"):
        record[field] = record[field] and f"{on_the_clock(record[field], store.zone)} {zone_name(store.zone)}"
    for field, value in record.items():
        if field != "type":
            output.say(f"{field.replace('_', ' '):<14} {'-' if value is None else value}")
