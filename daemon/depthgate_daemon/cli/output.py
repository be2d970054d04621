"""Printing. Results go to standard output; logs, errors and progress go to standard error."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, NoReturn

from depthgate_daemon.runtime.logs import printable

if TYPE_CHECKING:
    from rich.console import Console


@cache
def console(stderr: bool = False) -> "Console":
    """A Rich console on which a plain string is never taken for markup."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def emit(record: Mapping[str, Any]) -> None:
    """One line of JSON on standard output."""
    print(json.dumps(record) + "\n", end="", flush=True)


def say(text: str) -> None:
    print(printable(text), flush=True)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def complain(text: str) -> None:
    note(f"error: {text}")


def leave(status: int, unwritten: int) -> NoReturn:
    """Exit. If records are stuck behind a pipe that nobody reads, Python's own shutdown would hang on them."""
    if unwritten:
        os._exit(status)
    raise SystemExit(int(status))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    from rich import box
    from rich.table import Column, Table

    grid = Table(*(Column(heading, overflow="fold") for heading in headings), title=title, box=box.SIMPLE_HEAD)
    for row in rows:
        grid.add_row(*(printable(str(cell)) for cell in row))
    console().print(grid)


@contextmanager
def progress() -> Iterator[Callable[[str, int, int], None]]:
    """Gives a `depthgate.methods.Progress`, with a bar for each step. Off a terminal, only the last state is shown."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    remaining = TimeRemainingColumn(elapsed_when_finished=True)
    tasks: dict[str, TaskID] = {}
    bars = Progress(*columns, remaining, console=console(stderr=True), redirect_stdout=sys.stdout.isatty())
    with ExitStack() as shown:

        def report(step: str, done: int, total: int) -> None:
            if not tasks:
                shown.enter_context(bars)
            if step not in tasks:
                tasks[step] = bars.add_task(printable(step), total=None)
            bars.update(tasks[step], completed=done, total=total or None)

        yield report
