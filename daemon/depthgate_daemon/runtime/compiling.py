"""Say when Numba compiles, which takes many seconds and happens once after an install."""

import logging
from functools import cache

from depthgate.compiled import on_compile

log = logging.getLogger(__name__)

NOTICE = "compiling, which takes up to a minute: on the first run only, if ~/.cache or $NUMBA_CACHE_DIR is writable"


def mention_compiling() -> None:
    """Once, if it ever comes to that."""
    on_compile(cache(lambda: log.info(NOTICE)))
