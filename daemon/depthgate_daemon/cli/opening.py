"""Opening the gallery for a command: with a method to recognise in this process, or only its rows."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from depthgate_daemon.errors import GalleryError
from depthgate_daemon.gallery.actor import local_user
from depthgate_daemon.runtime.gc_freeze import gc_freeze
from depthgate_daemon.runtime.threads import ONE_THREAD

if TYPE_CHECKING:
    from depthgate_daemon.api import Gallery
    from depthgate_daemon.gallery.store import Store


def open_store(config: Path | None, gallery: str | None, *, create: bool = False) -> "Store":
    from depthgate_daemon.config import load_config
    from depthgate_daemon.gallery.store import Store

    location = load_config(config, gallery=gallery).location
    if not (create or location.exists()):
        raise GalleryError(f"there is no gallery at {location}")
    return Store(location, local_user("command line"))


@gc_freeze()
def open_gallery(config: Path | None, gallery: str | None, method: str | None, model: Path | None) -> "Gallery":
    os.environ.update(ONE_THREAD)  # for the libraries still to be loaded, which then start no threads
    from depthgate_daemon.api import Gallery
    from depthgate_daemon.config import load_config

    settings = load_config(config, gallery=gallery, method=method, model=model)
    return Gallery(config=settings, actor=local_user("command line"))
