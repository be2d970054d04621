"""Live cameras by kind: the built-in ones, and those that other packages add under `depthgate.cameras`.

Each is a module (or any object) with `captures(options: Mapping[str, Any]) -> Iterator[Capture]`, a generator that
opens the camera, yields its frames as they come and releases it when closed. It raises CameraError when the camera
is absent or lost, and InputError when the options are wrong.
"""

from collections.abc import Generator, Mapping
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from depthgate.errors import DepthgateError, InputError
from depthgate_adapters.capture import Capture

BUILT_IN = ("realsense", "orbbec", "simulated")
FROZEN_AFTER = 15
"""How many times running a camera may repeat a frame. A working one never does: its noise always differs."""

Options = TypeVar("Options", bound=BaseModel)


class CameraError(DepthgateError):
    """A camera is absent, was unplugged or has stopped working. Opening it again may help."""


def camera_provider(kind: str) -> Any:
    if (plain := kind.strip().lower()) in BUILT_IN:
        return import_module(f"{__name__}.{plain}")
    plugins = entry_points(group="depthgate.cameras")
    if kind not in plugins.names:
        raise InputError(
            f"there is no camera kind {kind!r}; choose from {', '.join([*BUILT_IN, *sorted(plugins.names)])}"
        )
    return plugins[kind].load()


def parse_options(model: type[Options], options: Mapping[str, Any]) -> Options:
    try:
        return model.model_validate(dict(options))
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(map(str, problem["loc"]))
        raise InputError(
            f"camera option {name}: {problem['msg']} (options: {', '.join(model.model_fields)})"
        ) from error


def open_camera(kind: str, options: Mapping[str, Any] | None = None, rotate: int = 0) -> Generator[Capture, None, None]:
    """A camera's frames, without repeats, turned `rotate` degrees clockwise.

    It raises CameraError when the camera is lost or frozen.
    """
    stream = iter(camera_provider(kind).captures(options or {}))
    last, repeats = None, 0
    try:
        for capture in stream:
            repeats = repeats + 1 if last is not None and _repeats(last, capture) else 0
            if repeats >= FROZEN_AFTER:
                raise CameraError(f"the {kind} camera is frozen: it repeated one frame {repeats} times")
            if not repeats:
                last = capture
                yield capture.rotated(rotate)
    finally:
        if hasattr(stream, "close"):
            stream.close()


def _repeats(last: Capture, new: Capture) -> bool:
    if last.frame is None or new.frame is None or last.frame.depth.tobytes() != new.frame.depth.tobytes():
        return False
    # With nothing in range a working camera gives blank frames, but its clock runs on.
    return bool(np.any(new.frame.depth > 0)) or (new.timestamp_s is not None and new.timestamp_s == last.timestamp_s)
