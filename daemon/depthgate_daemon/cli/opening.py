"""What the commands that recognise in this process do first."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from depthgate_daemon.runtime.gc_freeze import gc_freeze
from depthgate_daemon.runtime.threads import ONE_THREAD

if TYPE_CHECKING:
    from depthgate_daemon.api import Gallery


@gc_freeze()
def open_gallery(config: Path | None, gallery: str | None, method: str | None, model: Path | None) -> "Gallery":
    os.environ.update(ONE_THREAD)  # for the libraries still to be loaded, which then start no threads
    from threadpoolctl import threadpool_limits

    from depthgate_daemon.api import Gallery
    from depthgate_daemon.config import load_config

    opened = Gallery(config=load_config(config, gallery=gallery, method=method, model=model))
    threadpool_limits(1)  # as in a worker: sums then come in the same order, and matrices this small gain nothing
    return opened
