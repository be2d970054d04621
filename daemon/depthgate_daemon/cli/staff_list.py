"""`depthgate gallery import` and `depthgate gallery export`."""

import sys
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from depthgate_daemon.cli import output
from depthgate_daemon.cli.opening import open_store
from depthgate_daemon.cli.options import ConfigFile, GalleryLocation, Json


class Order(StrEnum):
    DAY = "day-first"
    MONTH = "month-first"


def import_list(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV, with a row for each person.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")] = False,
    dates: Annotated[
        Order | None, typer.Option("--dates", help="How to read 01/02/2030. [default: like the list's other dates]")
    ] = None,
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Add and change people from a staff list. Their faces can be enrolled later.

    The columns are name, reference, credential, starts, expires, suspended and consent. Only the name is required, and
    a blank cell changes nothing. A row with an error is left out, and makes the exit status 1.
    """
    from depthgate_adapters.files import naming, read_text
    from depthgate_daemon.config import load_config
    from depthgate_daemon.gallery.history import in_words
    from depthgate_daemon.gallery.staff_csv import MAX_BYTES, read_staff_list
    from depthgate_daemon.gallery.staff_import import import_staff, preview

    location = load_config(config, gallery=gallery).location
    with naming(file):
        staff = read_staff_list(read_text(file, MAX_BYTES), dates.value if dates else None, location.time_zone)
    if dry_run and not location.exists():
        report = preview(staff)
    else:
        with open_store(config, gallery, create=True) as store:
            report = import_staff(store, staff, dry_run=dry_run)
    for row in report.rows:
        if as_json:
            output.emit({"type": "staff_row", **asdict(row)})
        elif row.changes:
            changes = {name: was for name, was in row.changes.items() if row.action != "added" or name != "name"}
            output.say(
                f"{row.action:<8} {': '.join(filter(None, (row.person, in_words(changes, location.time_zone))))}"
            )
        if row.reason is not None:
            level = "error" if row.action == "error" else "warning"
            output.note(f"{level}: line {row.line}, {row.person[:80] or 'no name'}: {row.reason}")
    if as_json:
        output.emit({"type": "staff_import", **{key: value for key, value in vars(report).items() if key != "rows"}})
    if report.unused_columns:
        output.note(f"warning: these columns are not used: {', '.join(report.unused_columns)}")
    counts = "{added:,} added, {changed:,} changed, {unchanged:,} unchanged, {error:,} with errors".format_map(
        {str(action): count for action, count in report.counts.items()}
    )
    absent = f"; {report.not_listed:,} in the gallery have no row, and stay as they are" * bool(report.not_listed)
    output.note(f"{'dry run, so nothing is stored: ' * dry_run}{counts}{absent}")
    raise typer.Exit(report.counts["error"] > 0)


def export_list(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="A new file. [default: print it]")] = None,
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
) -> None:
    """Write the staff list as CSV, for a spreadsheet and for `gallery import`. It holds no faces."""
    from depthgate_daemon.gallery.staff_csv import write_staff_list
    from depthgate_daemon.runtime.private_files import private_file

    with open_store(config, gallery) as store:
        text = write_staff_list(people := store.people(), store.zone).encode()
    if file is None:
        sys.stdout.buffer.write(text)
        return
    with private_file(file) as written:
        written.write(text)
    output.note(f"wrote {len(people):,} people to {file}")
