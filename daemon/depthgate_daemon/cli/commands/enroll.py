"""`depthgate enroll`."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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
    Reference,
    Starts,
)
from depthgate_daemon.errors import Conflict

if TYPE_CHECKING:
    from depthgate_adapters.datasets.enrolment_list import Enrollee
    from depthgate_daemon.api import Gallery
    from depthgate_daemon.gallery.people import Details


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
    starts: Starts = None,
    reference: Reference = None,
    allow_duplicate: Annotated[
        bool, typer.Option("--allow-duplicate", help="Enrol a face like someone else's, such as a twin's.")
    ] = False,
    same_person: Annotated[
        bool, typer.Option("--same-person", help="Vouch that this is who already has that name, if unverified.")
    ] = False,
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
    method: MethodName = None,
    model: ModelFile = None,
    as_json: Json = False,
) -> None:
    """Add people to the gallery, from scans of their uncovered faces.

    Scans of a name that is already enrolled are added to it, if they are verified as that person. The exit status is
    1 if anyone is refused.

    \b
      depthgate enroll NAME front.png left.png
      depthgate enroll --from people/
    """
    if dataset is None and pattern is not None:
        raise typer.BadParameter("--pattern goes with --from")
    if (dataset is None) == (name is None) or (name is not None and not scans):
        raise typer.BadParameter("give either NAME SCAN... or --from FOLDER|MANIFEST")
    if dataset is not None and (credential, reference) != (None, None):
        raise typer.BadParameter("--credential and --reference are one person's, so they do not go with --from")

    refused = 0
    with open_gallery(config, gallery, method, model) as opened:
        from depthgate_adapters.datasets.enrolment_list import Enrollee
        from depthgate_daemon.gallery.enrolment import EnrolmentRequest
        from depthgate_daemon.gallery.people import Details

        people = [Enrollee(name or "", scans or [])] if dataset is None else _people_in(dataset, pattern, opened)
        given = Details(None, credential, consent, expires, reference, starts)
        for offered in people:
            record: dict[str, object] = {"type": "enrolment", "source": str(offered.scans[0]), "person": offered.name}
            try:
                request = EnrolmentRequest(
                    offered.name, _details(offered, given), replace, allow_duplicate, same_person
                )
                person, warning, quality = opened.submit(request, offered.scans)
            except (EnrolmentError, InputError, Conflict) as error:
                refused += 1
                record |= {"outcome": "error", "reason": str(error), "scans": 0}
                output.complain(f"{offered.name} was not enrolled: {error}")
            else:
                record |= {
                    "person": person.name,
                    "outcome": "enrolled",
                    "reason": warning or "stored",
                    "scans": person.scans,
                    "quality": quality and vars(quality),
                }
                if warning is not None:
                    output.note(f"warning: {person.name}: {warning}")
                if not as_json:
                    grade = f"; quality: {quality.grade}" if quality else ""
                    barred = f"; {person.barred}, so they are refused" if person.barred else ""
                    output.say(
                        f"enrolled {person.name}, with {person.scans} scan{'s' * (person.scans != 1)}{grade}{barred}"
                    )
            if as_json:
                output.emit(record)
        if dataset is not None:
            output.note(f"{len(people) - refused:,} of {len(people):,} enrolled in {opened.location}")
    raise typer.Exit(refused > 0)


def _people_in(path: Path, pattern: str | None, gallery: "Gallery") -> list["Enrollee"]:
    from depthgate_adapters.datasets import SIMULATED, open_dataset
    from depthgate_adapters.datasets.enrolment_list import enrolment_list
    from depthgate_daemon.config.location import locate

    dataset = open_dataset(path, pattern)
    output.note(dataset.summary())
    people, warnings = enrolment_list(dataset)
    if not people:
        raise InputError(f"{path}: no scan has the role `gallery`, so there is nobody to enrol")
    if (dataset.root / SIMULATED).exists() and gallery.location.database == locate().database:
        warnings.append("simulated people are going into the default gallery; give a real door a gallery of its own")
    for warning in warnings:
        output.note(f"warning: {warning}")
    return people


def _details(offered: "Enrollee", given: "Details") -> "Details":
    """A manifest's cells, and the command's options where those are blank."""
    from depthgate_daemon.gallery.people import Details, new_person

    if offered.problem is not None:
        raise InputError(offered.problem)
    blank = new_person(offered.name)
    listed: dict[str, list[Any]] = offered.details
    for detail, cells in listed.items():
        if len({vars(Details(**{detail: cell}).applied(blank))[detail] for cell in cells}) > 1:
            raise InputError(f"their rows disagree on {detail}: {' and '.join(map(repr, cells[:3]))}")
    return dataclasses.replace(given, **{detail: cells[0] for detail, cells in listed.items()})
