"""Saving a stream as MCAP, in ROS 2's standard messages, so that other tools read it too."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from depthgate.errors import InputError
from depthgate.frame import Frame
from depthgate_adapters.capture import Capture
from depthgate_adapters.files import naming
from depthgate_adapters.recordings.bags import CAMERA_INFO, IMAGE, VERSION, VERSION_TOPIC

IMAGE_TOPIC, INFO_TOPIC = "/depth/image_rect", "/depth/camera_info"
UINT32 = "std_msgs/msg/UInt32"
_STORE = get_typestore(Stores.LATEST)


@contextmanager
def recording(path: Path) -> Iterator[Callable[[Capture], None]]:
    """Gives a function that saves a capture's frame. However the block ends, the frames saved so far are kept.

    The file shows faces, so only its owner can read it. Until it is complete it lies in a folder PATH.partial.
    """
    partial = path.with_name(path.name + ".partial")
    with naming(path):
        if path.suffix != ".mcap":
            raise InputError("a recording's name must end in .mcap")
        if taken := [name for name in (path, partial) if name.exists()]:
            raise InputError(f"{taken[0].name} exists already; move it, or choose another name")
        partial.mkdir(mode=0o700)
        bag = _Bag(partial / "bag")
    try:
        yield bag.add
    finally:
        with naming(path):
            bag.writer.close()
            if bag.last_ns is not None:
                file = partial / "bag" / "bag.mcap"
                file.chmod(0o600)
                file.rename(path)
            shutil.rmtree(partial)


class _Bag:
    def __init__(self, folder: Path) -> None:
        self.writer = Writer(folder, version=9, storage_plugin=StoragePlugin.MCAP)
        self.writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        self.writer.open()
        topics = {VERSION_TOPIC: UINT32, INFO_TOPIC: CAMERA_INFO, IMAGE_TOPIC: IMAGE}
        self._connections = {kind: self.writer.add_connection(t, kind, typestore=_STORE) for t, kind in topics.items()}
        self.last_ns: int | None = None
        self._last_clocks = (0.0, 0.0)

    def add(self, capture: Capture) -> None:
        """Times start at the wall clock's and go on by the stream's own, unless that jumps back."""
        assert capture.frame is not None
        now_s = time.monotonic()
        clocks = (now_s if capture.timestamp_s is None else capture.timestamp_s, now_s)
        with naming(self.writer.path):
            if self.last_ns is None:
                time_ns = time.time_ns()
                self._write(UINT32, time_ns, data=VERSION)
            else:
                stream_s, wall_s = np.subtract(clocks, self._last_clocks)
                time_ns = self.last_ns + max(1, round(1e9 * (stream_s if stream_s > 0 else wall_s)))
            self._write_frame(capture.frame, time_ns)
        self.last_ns, self._last_clocks = time_ns, clocks

    def _write_frame(self, frame: Frame, time_ns: int) -> None:
        stamp = _STORE.types["builtin_interfaces/msg/Time"](*divmod(time_ns, 10**9))
        rows, columns = frame.depth.shape
        common = {"header": _STORE.types["std_msgs/msg/Header"](stamp, "depth"), "height": rows, "width": columns}
        fx, fy, cx, cy = frame.camera.as_array()
        p = np.array([[fx, 0, cx, 0], [0, fy, cy, 0], [0, 0, 1, 0]])
        roi = _STORE.types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
        lens = {"distortion_model": "plumb_bob", "d": np.zeros(5), "k": p[:, :3].ravel(), "r": np.eye(3).ravel()}
        self._write(CAMERA_INFO, time_ns, **common, **lens, p=p.ravel(), binning_x=0, binning_y=0, roi=roi)
        # By ROS's rule, whole numbers are millimetres and anything else is metres.
        whole = frame.depth.dtype == np.uint16 and frame.unit_mm == 1
        pixels = frame.depth.astype("<u2") if whole else (frame.depth_mm() / 1000).astype("<f4")
        layout = {"encoding": "16UC1" if whole else "32FC1", "is_bigendian": 0, "step": columns * pixels.itemsize}
        self._write(IMAGE, time_ns, **common, **layout, data=pixels.ravel().view(np.uint8))

    def _write(self, kind: str, time_ns: int, **fields: Any) -> None:
        self.writer.write(self._connections[kind], time_ns, _STORE.serialize_cdr(_STORE.types[kind](**fields), kind))
