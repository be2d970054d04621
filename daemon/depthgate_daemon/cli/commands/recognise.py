"""`depthgate identify` and `depthgate verify`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from depthgate_daemon.cli import output
from depthgate_daemon.cli.opening import open_gallery
from depthgate_daemon.cli.options import ConfigFile, GalleryLocation, Json, MethodName, ModelFile, Topic
from depthgate_daemon.cli.showing import show

if TYPE_CHECKING:
    from depthgate.results import Result
    from depthgate_adapters.sources import Capture
    from depthgate_daemon.api import Gallery

Scans = Annotated[list[Path], typer.Argument(metavar="SCAN...", help="Scan files, recordings or folders.")]


def register(app: typer.Typer) -> None:
    app.command()(identify)
    app.command()(verify)


def identify(
    scans: Scans,
    together: Annotated[bool, typer.Option("--together", help="The scans are one approach: give one result.")] = False,
    topic: Topic = None,
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
    method: MethodName = None,
    model: ModelFile = None,
    as_json: Json = False,
) -> None:
    """Say who is in each scan.

    The exit status is 1 if any result is an error.
    """
    with open_gallery(config, gallery, method, model) as opened:
        if not opened.location.exists():
            output.note(f"warning: there is no gallery at {opened.location}; make one with `depthgate enroll`")
        session = _Session(opened, as_json)
        if together:
            session.approach(scans, topic)
        else:
            for capture in session.readable(scans, topic):
                session.report(session.attempt(iter([capture])), capture.source, capture.number)
    raise typer.Exit(session.failed)


def verify(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Who the scans are claimed to show.")],
    scans: Scans,
    topic: Topic = None,
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
    method: MethodName = None,
    model: ModelFile = None,
    as_json: Json = False,
) -> None:
    """Check one approach against one enrolled person.

    The exit status is 0 only on a match.
    """
    with open_gallery(config, gallery, method, model) as opened:
        session = _Session(opened, as_json)
        result = session.approach(scans, topic, name)
    raise typer.Exit(session.failed or result.person is None)


class _Session:
    def __init__(self, gallery: "Gallery", as_json: bool) -> None:
        self._gallery, self._as_json = gallery, as_json
        self._frames = 0
        self.failed = False

    def report(self, result: "Result", source: str, number: int | None = None) -> None:
        from depthgate_daemon.records import record_of

        self.failed |= result.outcome == "error"
        show(record_of(result, source, number), self._as_json)

    def readable(self, scans: list[Path], topic: str | None) -> Iterator["Capture"]:
        """A file that cannot be read is reported on the way."""
        from depthgate_adapters.sources import replay
        from depthgate_daemon.errors import failure

        for scan in scans:
            for capture in replay(scan, topic=topic):
                if capture.error is None:
                    self._frames += 1
                    yield capture
                else:
                    self.report(failure(capture.error), capture.source, capture.number)

    def attempt(self, captures: Iterator["Capture"], claim: str | None = None) -> "Result":
        from depthgate_daemon.errors import explain, failure

        try:
            return self._gallery.approach(captures, claim)
        except BrokenPipeError:
            raise
        except Exception as error:  # as in a worker: a fault in the method costs one result
            return failure(explain(error))

    def approach(self, scans: list[Path], topic: str | None, claim: str | None = None) -> "Result":
        result = self.attempt(self.readable(scans, topic), claim)
        if self._frames or result.outcome == "error":
            self.report(result, str(scans[0]))
        return result
