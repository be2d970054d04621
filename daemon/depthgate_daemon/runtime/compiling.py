"""The first command that needs compiled code compiles all of it, so that no later one has to."""

import fcntl
import logging
import os
import subprocess
import sys
from functools import cache

from depthgate.compiled import cache_folder, on_compile
from depthgate_daemon.runtime.threads import ONE_THREAD

log = logging.getLogger(__name__)

NOTICE = "compiling, which takes a few seconds: on the first run only, if ~/.cache or $NUMBA_CACHE_DIR is writable"
PARTS = ("method", "readers")
"""Each has a process. No function has one signature in one and another in the other, which would garble the cache."""


def compile_on_first_need() -> None:
    on_compile(compile_everything)


@cache
def compile_everything() -> None:
    """The default method and the readers. Whatever this leaves out or fails on is compiled as it is called."""
    if (folder := cache_folder()) is None:
        log.info(NOTICE)
        return
    with open(folder / "compiling.lock", "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            fcntl.flock(lock, fcntl.LOCK_SH)  # until the other process has done it
            return
        log.info(NOTICE)
        command = [sys.executable, "-P", "-m", "depthgate_daemon.runtime.warm_up"]
        jobs = [
            subprocess.Popen(
                [*command, part], env=os.environ | ONE_THREAD, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            for part in PARTS
        ]
        for job in jobs:
            job.wait()
