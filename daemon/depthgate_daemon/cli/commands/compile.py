"""`depthgate compile`."""

import time

import typer

from depthgate_daemon.cli import options, output


def register(app: typer.Typer) -> None:
    app.command("compile")(compile_all)


def compile_all(
    config: options.ConfigFile = None, method: options.MethodName = None, model: options.ModelFile = None
) -> None:
    """Compile now what would be compiled on first use.

    Run it after an install or an upgrade, as the daemon's user. It covers the method and every scan format.
    """
    from depthgate.methods import load_method
    from depthgate_adapters.warm_up import warm_up_readers
    from depthgate_daemon.config import load_config
    from depthgate_daemon.runtime.warm_up import warm_up

    began, settings = time.monotonic(), load_config(config, method=method, model=model)
    warm_up_readers()
    warm_up(load_method(settings.method, settings.model))
    if settings.method != "default":
        warm_up(load_method())  # the readers find faces with it
    output.note(f"the {settings.method} method and the readers are compiled, in {time.monotonic() - began:.0f} s")
