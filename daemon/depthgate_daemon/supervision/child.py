"""What a worker's or sensor's process runs. Its orders come as one line of JSON on standard input."""

import ctypes
import json
import os
import signal
import sys
import threading

from depthgate.errors import DepthgateError
from depthgate_daemon.runtime.compiling import compile_on_first_need
from depthgate_daemon.runtime.gc_freeze import gc_freeze
from depthgate_daemon.runtime.logs import log_to_stderr

PR_SET_PDEATHSIG = 1


def die_with(parent: int) -> None:
    """Even if the supervisor is killed outright. On Linux the kernel sees to it, so it holds for a frozen child too."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    else:
        threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
    if os.getppid() != parent:
        os._exit(1)


def main(role: str, parent: int) -> None:
    line = sys.stdin.readline()
    die_with(parent)
    orders = json.loads(line)
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # it writes to the terminal from a background group
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    log = log_to_stderr(orders["log_format"])
    compile_on_first_need()
    try:
        if role == "worker":
            with gc_freeze():
                from depthgate_daemon.worker import serve

            serve(orders["endpoint"], tuple(orders["stages"]), orders["peer"].encode())
        else:
            with gc_freeze():
                from depthgate_daemon.config import SensorConfig
                from depthgate_daemon.sensor import SensorFault, feed

            try:
                feed(orders["endpoint"], SensorConfig(**orders["sensor"]), orders["peer"].encode())
            except SensorFault:
                sys.exit(1)  # the supervisor has been told why
    except DepthgateError as error:
        log.error("%s: %s", role, error)
        sys.exit(1)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
