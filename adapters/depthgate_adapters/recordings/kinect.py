"""Azure Kinect recordings, read without the SDK."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np

from depthgate.arrays import Array
from depthgate.errors import InputError
from depthgate.frame import Camera
from depthgate_adapters.capture import Capture
from depthgate_adapters.lens import Lens

MODES = {
    "NFOV_UNBINNED": (1024, (192, 180), (576, 640)),
    "NFOV_2X2BINNED": (512, (96, 90), (288, 320)),
    "WFOV_UNBINNED": (1024, (0, 0), (1024, 1024)),
    "WFOV_2X2BINNED": (512, (0, 0), (512, 512)),
}
"""The sensor's side after binning, the crop's left and top, and the image's rows and columns."""
SEGMENT_ID = b"\x18\x53\x80\x67"


@dataclass(frozen=True, eq=False)
class RawImage:
    depth_mm: Array
    lens: Lens
    timestamp_s: float


def read_mkv(path: Path) -> Iterator[Capture]:
    for number, raw in enumerate(raw_images(path)):
        yield Capture(str(path), raw.lens.frame(raw.depth_mm, 1.0), timestamp_s=raw.timestamp_s, number=number)


def raw_images(path: Path) -> Iterator[RawImage]:
    """The depth images as recorded, with their distortion."""
    try:
        with path.open("rb") as file, av.open(file, "r", format="matroska") as container:
            stream = next((s for s in container.streams.video if s.metadata.get("title") == "DEPTH"), None)
            mode = None if stream is None else MODES.get(stream.metadata.get("K4A_DEPTH_MODE", ""))
            if stream is None or mode is None:
                _check_complete(path)
                raise InputError("it has no Azure Kinect DEPTH track")
            lens, (rows, columns) = _lens(container, *mode), mode[2]
            for packet in container.demux(stream):
                if packet.size == 2 * rows * columns:
                    depth = np.frombuffer(bytes(packet), ">u2").reshape(rows, columns).astype(np.uint16)
                    yield RawImage(depth, lens, float((packet.pts or 0) * (stream.time_base or 0)))
                elif packet.size:
                    raise InputError(f"it is truncated or damaged: a depth image has {packet.size:,} bytes")
    except (av.FFmpegError, UnicodeDecodeError) as error:
        raise InputError(f"the recording is truncated or damaged ({error})") from error
    _check_complete(path)


def _lens(container: Any, side: int, crop: tuple[int, int], shape: tuple[int, int]) -> Lens:
    try:
        attached = next(s for s in container.streams if s.metadata.get("filename") == "calibration.json")
        cameras = json.loads(attached.data.rstrip(b"\0"))["CalibrationInformation"]["Cameras"]
        depth = next(camera for camera in cameras if camera["Purpose"].endswith("Depth"))
        cx, cy, fx, fy, k1, k2, *k3_to_k6, _, _, p2, p1 = map(float, depth["Intrinsics"]["ModelParameters"][:14])
    except (StopIteration, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError("its calibration.json is missing or damaged") from error
    camera = Camera(fx * side, fy * side, cx * side - crop[0] - 0.5, cy * side - crop[1] - 0.5)
    return Lens.of(camera, shape, [k1, k2, p1, p2, *k3_to_k6])


def _check_complete(path: Path) -> None:
    """FFmpeg ends quietly at a cut. The segment states its size, in as many bytes as its first has leading zeros."""
    with path.open("rb") as file:
        head = file.read(256)
    at = head.find(SEGMENT_ID) + len(SEGMENT_ID)
    width = 9 - int.from_bytes(head[at : at + 1]).bit_length()
    unknown = 2 ** (7 * width) - 1
    size = int.from_bytes(head[at : at + width]) & unknown
    if size != unknown and at + width + size > path.stat().st_size:
        raise InputError(f"it is truncated: it has {path.stat().st_size:,} of its {at + width + size:,} bytes")
