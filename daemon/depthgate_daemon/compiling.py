"""Say when Numba compiles, which takes many seconds and happens once after an install."""

import logging
from functools import cache

from depthgate.compiled import on_compile

__all__ = ["mention_compiling", "on_compile"]

log = logging.getLogger(__name__)


@cache
def mention_compiling() -> None:
    log.info("compiling, which takes up to a minute and only happens on the first run")
