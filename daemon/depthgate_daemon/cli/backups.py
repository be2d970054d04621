"""`depthgate gallery backup` and `depthgate gallery restore`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from depthgate.errors import InputError
from depthgate_daemon.cli import output
from depthgate_daemon.cli.options import ConfigFile, GalleryLocation, Json
from depthgate_daemon.gallery.actor import local_user

MOST_NAMED = 20

BackupFile = Annotated[Path, typer.Argument(metavar="FILE", help="The backup.")]
PassphraseFile = Annotated[
    Path | None,
    typer.Option(
        "--passphrase-file", metavar="FILE", help="Its first line. [default: $DEPTHGATE_PASSPHRASE, or else ask]"
    ),
]


def backup(
    file: BackupFile,
    passphrase_file: PassphraseFile = None,
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Save the gallery and its key in one file, under a passphrase. Daemons may go on running."""
    from depthgate_daemon.config import load_config
    from depthgate_daemon.gallery.backup import back_up

    people = back_up(load_config(config, gallery=gallery).location, file, _passphrase(passphrase_file, twice=True))
    if as_json:
        output.emit({"type": "backup", "file": str(file), "people": people})
    else:
        output.say(f"backed up {people:,} enrolled to {file}")


def restore(
    file: BackupFile,
    replace: Annotated[bool, typer.Option("--replace", help="Restore into a gallery that has people.")] = False,
    passphrase_file: PassphraseFile = None,
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Fill a gallery from a backup. It needs only the file and its passphrase.

    Erasures, changes and enrolments that the gallery has had since the backup all stand.
    """
    from depthgate_daemon.config import load_config
    from depthgate_daemon.gallery import backup as backups
    from depthgate_daemon.gallery.merge import MEANINGS

    location = load_config(config, gallery=gallery).location
    passphrase = _passphrase(passphrase_file, twice=False)
    report = backups.restore(location, file, passphrase, replace=replace, actor=local_user("command line"))
    if as_json:
        fates = {fate: [name for name in names.values() if name] for fate, names in report.fates.items()}
        counts = {fate: len(names) for fate, names in report.fates.items()}
        facts = {"people": report.people, "counts": counts, "names": fates, "unknown_after": report.unknown_after}
        output.emit({"type": "restore", "file": str(file), **facts})
    else:
        output.say(f"restored {file} to {location}, which now has {report.people:,} enrolled")
        for fate, people in report.fates.items():
            names = sorted(filter(None, people.values()))
            listed = ", ".join(names[:MOST_NAMED]) + ", ..." * (len(names) > MOST_NAMED)
            output.say(f"  {len(people):,} {MEANINGS[fate]}{': ' * bool(names)}{listed}")
    if report.unknown_after is not None:
        output.note(
            f"warning: the backup knows nothing after {report.unknown_after}, and this gallery has no record of its "
            "people. Any erasure, withdrawn card or new expiry since then is undone: make those changes again"
        )


def _passphrase(file: Path | None, *, twice: bool) -> str:
    """Never from the command line, which other users can read."""
    if file is not None:
        return file.read_text(encoding="utf-8-sig", errors="surrogateescape").partition("\n")[0]
    if passphrase := os.environ.get("DEPTHGATE_PASSPHRASE"):
        return passphrase
    if sys.stdin.isatty():
        return typer.prompt("Passphrase", hide_input=True, confirmation_prompt=twice, err=True)
    if passphrase := sys.stdin.readline().rstrip("\r\n"):
        return passphrase
    raise InputError("give the passphrase with --passphrase-file, in DEPTHGATE_PASSPHRASE or on standard input")
