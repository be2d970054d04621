"""Notice when Numba compiles, which takes many seconds and happens once after an install."""

import logging
import sys
from collections.abc import Callable
from functools import cache

log = logging.getLogger(__name__)


def on_compile(notify: Callable[[], object]) -> None:
    """`notify` is called as each function's compiling begins, not when it comes from the cache. Load methods first."""
    if "numba" not in sys.modules:
        return
    from numba.core import event

    class Listener(event.Listener):
        def on_start(self, _: object) -> None:
            notify()

        def on_end(self, _: object) -> None:
            """Only the start matters."""

    event.register("numba:compile", Listener())


@cache
def mention_compiling() -> None:
    log.info("compiling, which takes up to a minute and only happens on the first run")
