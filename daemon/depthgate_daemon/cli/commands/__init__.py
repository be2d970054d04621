"""One module a command, or a few related ones. Each has `register(app: typer.Typer) -> None`.

All of them are imported for `depthgate --help`, so each imports heavy things inside its command.
"""
