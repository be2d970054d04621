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
    str | None, typer.Option("--method", metavar="NAME", help="default, thesis, parts, rcm or a plug-in's name.")
]
ModelFile = Annotated[
    Path | None, typer.Option("--model", metavar="FILE", help="A model made by `depthgate train` for that method.")
]
