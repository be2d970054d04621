"""ROS 1 and 2 bags and MCAP files, RealSense's among them. Neither ROS nor a camera's SDK is needed."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.interfaces import Connection
from rosbags.typesys import Stores, get_typestore

from depthgate.errors import InputError
from depthgate_adapters.capture import Capture
from depthgate_adapters.lens import Calibration, lens_for
from depthgate_adapters.recordings.messages import (
    encoding_of,
    key_values,
    pixels_of,
    realsense_calibration,
    ros_calibration,
)

IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CAMERA_INFO, STRING = "sensor_msgs/msg/CameraInfo", "std_msgs/msg/String"
VERSION_TOPIC, VERSION = "/depthgate/recording_version", 1
_NOT_DEPTH = re.compile(r"(?<![a-z])(ir|infra(red)?|confidence|disparity|amplitude|thermal)(?![a-z])", re.IGNORECASE)
_TRANSPORT = re.compile("/compressed(Depth)?$")
_RESAMPLED = re.compile("aligned|registered|_to_")


def read_bag(path: Path, topic: str | None) -> Iterator[Capture]:
    try:
        with AnyReader([path], default_typestore=get_typestore(Stores.LATEST)) as reader:
            yield from _captures(reader, str(path), topic)
    except (InputError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:  # SQLite, the decompressors and the deserialiser each raise their own kinds
        raise InputError(
            f"the recording is truncated or damaged ({str(error)[:300] or type(error).__name__})"
        ) from error


def _captures(reader: AnyReader, source: str, wanted: str | None) -> Iterator[Capture]:
    for connection in _on(reader, VERSION_TOPIC):
        if (version := _first(reader, connection).data) != VERSION:
            raise InputError(f"it is a recording of version {version}, and this depthgate reads version {VERSION}")
    topic = _depth_topic(reader, wanted)
    stream = re.sub(r"(/image(/data|_\w+)?|/[^/]*?)$", "", "/" + _TRANSPORT.sub("", topic).lstrip("/"), count=1)
    images, rectified = _on(reader, topic), "rect" in topic.removeprefix(stream)
    info = _info_connection(reader, stream, _first(reader, images[0]).header.frame_id)
    calibration = _calibration(_first(reader, info), rectified)
    unit_mm, numbers, count = _realsense_unit_mm(reader, stream), _realsense_numbers(reader, stream, images), 0
    for connection, time_ns, raw in reader.messages([*images, info]):
        message, own_unit_mm = _deserialised(reader, connection, raw)
        if connection.msgtype not in (IMAGE, COMPRESSED_IMAGE):
            calibration = _calibration(message, rectified)
            continue
        number, count = next(numbers, getattr(message.header, "seq", 0) or count), count + 1
        try:
            pixels = pixels_of(message)
        except InputError as error:
            yield Capture(source, None, f"{source}: frame {number}: {error}", time_ns / 1e9, number)
            continue
        step_mm = (own_unit_mm or unit_mm) if pixels.dtype == np.uint16 else 1000.0
        frame = lens_for(calibration, pixels.shape).frame(pixels, step_mm)
        yield Capture(source, frame, None, time_ns / 1e9, number)


def _on(reader: AnyReader, topic: str) -> list[Connection]:
    return [c for c in reader.connections if c.topic.lstrip("/") == topic.lstrip("/") and c.msgcount]


def _first(reader: AnyReader, connection: Connection) -> Any:
    _, _, raw = next(reader.messages([connection]))
    return _deserialised(reader, connection, raw)[0]


def _deserialised(reader: AnyReader, connection: Connection, raw: bytes) -> tuple[Any, float | None]:
    """A message, and the depth unit in millimetres if it has one.

    Since mid-2021 the RealSense SDK ends each image with its unit in metres, which the bag's own definition leaves out.
    """
    if connection.msgtype != IMAGE or reader.is2 or len(raw) != _ros1_image_size(raw) + 4:
        return reader.deserialize(raw, connection.msgtype), None
    (unit_m,) = struct.unpack("<f", raw[-4:])
    return reader.deserialize(raw[:-4], IMAGE), round(1000 * unit_m, 6) if 1e-6 <= unit_m <= 1 else None


def _ros1_image_size(raw: bytes) -> int:
    at = 0
    for fixed_bytes in (12, 8, 5):  # before frame_id, encoding and data, each of which starts with its length
        at += fixed_bytes + 4 + int.from_bytes(raw[at + fixed_bytes : at + fixed_bytes + 4], "little")
    return at


def _depth_topic(reader: AnyReader, wanted: str | None) -> str:
    """The one depth stream, in the sensor's own pixels rather than resampled to the colour camera's."""
    images = [c for c in reader.connections if c.msgtype in (IMAGE, COMPRESSED_IMAGE) and c.msgcount]
    encodings = {c.topic: encoding for c in images if (encoding := encoding_of(_first(reader, c)))}
    if wanted is not None:
        topics = [topic for topic in encodings if topic.lstrip("/") == wanted.lstrip("/")]
        if not topics:
            raise InputError(f"it has no depth images on {wanted}; it has them on {', '.join(encodings) or 'no topic'}")
        return topics[0]
    topics = [t for t in encodings if "depth" in t.lower() or encodings[t] != "mono16"]
    # Of one stream's transports, the raw one is taken, or else /compressed, which sorts next and rounds nothing.
    topics = list({_TRANSPORT.sub("", t): t for t in sorted(topics, reverse=True) if not _NOT_DEPTH.search(t)}.values())
    topics = [t for t in topics if "depth" in t.lower()] or topics
    topics = [t for t in topics if not _RESAMPLED.search(t)] or topics
    if not topics:
        raise InputError("it has no depth images (16UC1 or 32FC1: raw, PNG, TIFF or compressedDepth, but not JPEG)")
    if len(topics) > 1:
        raise InputError(f"it has several depth streams; choose one with --topic: {', '.join(sorted(topics))}")
    return topics[0]


def _info_connection(reader: AnyReader, stream: str, frame_id: str) -> Connection:
    """The camera_info beside the images or, failing that, one in the same optical frame."""
    for place in ("image/camera_info", "info/camera_info", "camera_info"):
        for connection in _on(reader, f"{stream}/{place}"):
            if connection.msgtype in (CAMERA_INFO, STRING):
                return connection
    for connection in reader.connections:
        if connection.msgtype == CAMERA_INFO and connection.msgcount:  # noqa: SIM102
            if _first(reader, connection).header.frame_id == frame_id:
                return connection
    raise InputError(f"it has no intrinsics for its depth images; record {stream}/camera_info with them")


def _calibration(message: Any, rectified: bool) -> Calibration:
    if hasattr(message, "roi"):
        return ros_calibration(message, rectified)
    return realsense_calibration(message.data)


def _realsense_unit_mm(reader: AnyReader, stream: str) -> float:
    """ROS counts millimetres, but a RealSense recording states its own unit, in metres."""
    sensor = stream.rpartition("/")[0]
    for name in ("Depth Units", "Depth_Units"):
        for connection in _on(reader, f"{sensor}/option/{name}/value"):
            return round(1000 * float(_first(reader, connection).data), 6) or 1.0
    return 1.0


def _realsense_numbers(reader: AnyReader, stream: str, images: list[Connection]) -> Iterator[int]:
    """The camera's frame numbers, which a RealSense .db3 keeps in a message beside each image."""
    for connection in _on(reader, f"{stream}/image/metadata"):
        if connection.msgtype == STRING and connection.msgcount == sum(c.msgcount for c in images):
            for _, _, raw in reader.messages([connection]):
                message: Any = reader.deserialize(raw, STRING)
                if (number := key_values(message.data).get("Frame number")) is None:
                    return
                yield int(number)
