"""`depthgate gallery backup` and `depthgate gallery restore`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from depthgate.errors import InputError
from depthgate_daemon.cli import output
from depthgate_daemon.cli.options import ConfigFile, GalleryLocation, Json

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
    _report("backup", file, people, f"backed up {people:,} enrolled to {file}", as_json)


def restore(
    file: BackupFile,
    replace: Annotated[bool, typer.Option("--replace", help="Discard everyone who is enrolled now.")] = False,
    passphrase_file: PassphraseFile = None,
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Fill a gallery from a backup. It needs only the file and its passphrase."""
    from depthgate_daemon.config import load_config
    from depthgate_daemon.gallery import backup as backups

    location = load_config(config, gallery=gallery).location
    people = backups.restore(location, file, _passphrase(passphrase_file, twice=False), replace=replace)
    _report("restore", file, people, f"restored {people:,} enrolled to {location}", as_json)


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


def _report(kind: str, file: Path, people: int, sentence: str, as_json: bool) -> None:
    if as_json:
        output.emit({"type": kind, "file": str(file), "people": people})
    else:
        output.say(sentence)
