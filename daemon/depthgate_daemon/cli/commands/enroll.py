"""`depthgate enroll`."""

from pathlib import Path
from typing import Annotated

import typer

from depthgate.errors import EnrolmentError, InputError
from depthgate_daemon.cli import output
from depthgate_daemon.cli.opening import open_gallery
from depthgate_daemon.cli.options import (
    ConfigFile,
    Consent,
    Credential,
    Expires,
    GalleryLocation,
    Json,
    MethodName,
    ModelFile,
)
from depthgate_daemon.errors import Conflict


def register(app: typer.Typer) -> None:
    app.command()(enroll)


def enroll(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="The person's name.")] = None,
    scans: Annotated[
        list[Path] | None, typer.Argument(metavar="[SCAN]...", help="Scan files, recordings or folders.")
    ] = None,
    dataset: Annotated[
        Path | None,
        typer.Option("--from", metavar="FOLDER|MANIFEST", help="A folder for each person, or a manifest's gallery."),
    ] = None,
    pattern: Annotated[
        str | None, typer.Option("--pattern", help="With --from: how the files' names give the person.")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Discard the scans already under that name.")] = False,
    credential: Credential = None,
    consent: Consent = None,
    expires: Expires = None,
    allow_duplicate: Annotated[
        bool, typer.Option("--allow-duplicate", help="Enrol a face that matches someone else, such as a twin's.")
    ] = False,
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
    method: MethodName = None,
    model: ModelFile = None,
    as_json: Json = False,
) -> None:
    """Add people to the gallery, from scans of their uncovered faces.

    Scans of a name that is already enrolled are added to it. The exit status is 1 if anyone is refused.

    \b
      depthgate enroll NAME front.png left.png
      depthgate enroll --from people/
    """
    if dataset is not None and name is None:
        people = _people_in(dataset, pattern)
    elif dataset is None and name is not None and scans and pattern is None:
        people = {name: scans}
    elif dataset is None and pattern is not None:
        raise typer.BadParameter("--pattern goes with --from")
    else:
        raise typer.BadParameter("give either NAME SCAN... or --from FOLDER|MANIFEST")
    if dataset is not None and credential is not None:
        raise typer.BadParameter("--credential is one person's, so it does not go with --from")

    refused = 0
    with open_gallery(config, gallery, method, model) as opened:
        for offered, paths in people.items():
            record: dict[str, object] = {"type": "enrolment", "source": str(paths[0]), "person": offered}
            try:
                person = opened.enroll_all(
                    offered,
                    paths,
                    replace=replace,
                    allow_duplicate=allow_duplicate,
                    credential=credential,
                    consent=consent,
                    expires=expires,
                )
            except (EnrolmentError, InputError, Conflict) as error:
                refused += 1
                record |= {"outcome": "error", "reason": str(error), "scans": 0}
                output.complain(f"{offered} was not enrolled: {error}")
            else:
                record |= {"person": person.name, "outcome": "enrolled", "reason": "stored", "scans": person.scans}
                if not as_json:
                    output.say(f"enrolled {person.name}, with {person.scans} scan{'s' * (person.scans != 1)}")
            if as_json:
                output.emit(record)
        if dataset is not None:
            output.note(f"{len(people) - refused:,} of {len(people):,} enrolled in {opened.location}")
    raise typer.Exit(refused > 0)


def _people_in(path: Path, pattern: str | None) -> dict[str, list[Path]]:
    from depthgate_adapters.datasets import open_dataset

    dataset = open_dataset(path, pattern)
    output.note(dataset.summary())
    people: dict[str, list[Path]] = {}
    for entry in dataset.gallery():
        people.setdefault(entry.person, []).append(entry.path)
    if not people:
        raise InputError(f"{path}: no scan has the role `gallery`, so there is nobody to enrol")
    return people
