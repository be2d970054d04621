"""Ctrl-C, SIGTERM and a closed terminal all mean: stop in good order."""

import signal
from collections.abc import Callable


def on_stop(stop: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, lambda *_: stop())


def exit_quietly(status: int = 0) -> None:
    """For `on_stop`, where unwinding the stack is all that stopping takes."""
    raise SystemExit(status)
