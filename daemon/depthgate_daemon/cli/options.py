"""Options that several commands share. Each needs its default where it is used: `as_json: Json = False`."""

from pathlib import Path
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines, and nothing else, on standard output.")]
GalleryLocation = Annotated[
    str | None,
    typer.Option("--gallery", metavar="PATH|URL", help="The gallery's file or database. [default: your data folder]"),
]
ConfigFile = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", envvar="DEPTHGATE_CONFIG", help="A TOML file of settings."),
]
MethodName = Annotated[
    str | None,
    typer.Option("--method", metavar="NAME", help="default, thesis, parts or rcm; default:matcher=NAME for a plug-in."),
]
ModelFile = Annotated[
    Path | None, typer.Option("--model", metavar="FILE", help="A model made by `depthgate train` for that method.")
]
SocketDir = Annotated[
    Path | None,
    typer.Option("--socket-dir", metavar="FOLDER", help="Where the daemon's sockets are. [default: by gallery]"),
]
Connect = Annotated[
    str | None,
    typer.Option("--connect", metavar="HOST[:PORT]", envvar="DEPTHGATE_CONNECT", help="A daemon on another host."),
]
KeyFile = Annotated[
    Path | None,
    typer.Option("--key", metavar="FILE", envvar="DEPTHGATE_KEY", help="With --connect: from `depthgate keys add`."),
]
Credential = Annotated[
    str | None,
    typer.Option("--credential", metavar="NUMBER", help="Their card's number. A new person gets a random one."),
]
Consent = Annotated[str | None, typer.Option("--consent", metavar="TEXT", help="How they consented. It is dated now.")]
Expires = Annotated[
    str | None, typer.Option("--expires", metavar="DATE", help="Refuse them after this day, as 2030-12-31, or `never`.")
]
Starts = Annotated[
    str | None, typer.Option("--starts", metavar="DATE", help="Refuse them before this day, as 2030-01-01, or `none`.")
]
Reference = Annotated[
    str | None,
    typer.Option("--reference", metavar="TEXT", help="The employer's own number for them. Namesakes need one each."),
]
HttpPort = Annotated[
    int | None,
    typer.Option("--http-port", metavar="N", help="The console's port; 0 takes any free one. [default: 8478]"),
]
Jobs = Annotated[int | None, typer.Option("--jobs", min=1, max=512, help="Processes. [default: up to one a core]")]
Fps = Annotated[float | None, typer.Option("--fps", metavar="N", help="Replay as a live camera, at this frame rate.")]
RecordedSpeed = Annotated[bool, typer.Option("--recorded-speed", help="Replay as a live camera, at its own speed.")]
Loop = Annotated[bool, typer.Option("--loop", help="Repeat a live replay without end.")]
Topic = Annotated[str | None, typer.Option("--topic", help="The depth stream to replay, in a bag that has several.")]
CameraOptions = Annotated[
    list[str] | None, typer.Option("--option", metavar="KEY=VALUE", help="One of the camera's settings.")
]


def parse_pairs(pairs: list[str] | None) -> dict[str, str]:
    """Values stay text: the camera's own options say what type each has."""
    if bad := [pair for pair in pairs or () if "=" not in pair]:
        raise typer.BadParameter(f"write KEY=VALUE, not {bad[0]!r}", param_hint="--option")
    return {key.strip(): value.strip() for key, _, value in (pair.partition("=") for pair in pairs or ())}


def check_new_file(out: Path) -> None:
    """Before long work, that its result can be written without replacing anything."""
    if out.exists() or not out.parent.is_dir():
        problem = "exists already" if out.exists() else "is in a folder that does not exist"
        raise typer.BadParameter(f"{out} {problem}", param_hint="--out")
