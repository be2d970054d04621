"""The `depthgate` command."""

import gc
import io
import os
import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from depthgate.errors import DepthgateError
from depthgate_daemon.cli import commands, output
from depthgate_daemon.runtime.compiling import compile_on_first_need
from depthgate_daemon.runtime.logs import log_to_stderr

FIRST_IN_HELP = ("demo", "enroll", "recognise", "run", "watch", "gallery")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        output.say(f"depthgate {version('depthgate')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Recognise enrolled people from depth alone, even behind a hand, scarf, hat or glasses.

    Start with: depthgate demo
    """


def build_app() -> typer.Typer:
    # Plain help and tracebacks: Rich's would double the start-up time, and would show local variables.
    app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback()(_root)
    found = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in sorted(found, key=[*FIRST_IN_HELP, *found].index):
        import_module(f"{commands.__name__}.{name}").register(app)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a name that the terminal cannot show
    log_to_stderr()
    compile_on_first_need()
    try:
        build_app()(prog_name="depthgate")
    except DepthgateError as error:
        output.complain(str(error))
        sys.exit(1)
    except OSError as error:
        output.complain(f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else str(error))
        sys.exit(1)
    finally:
        gc.freeze()  # or Python spends 0.2 s on its last collections
