"""Recorded depth streams: ROS and RealSense bags, MCAP, and Azure Kinect's Matroska."""

from collections.abc import Iterator
from pathlib import Path

from depthgate.errors import InputError
from depthgate_adapters.capture import Capture
from depthgate_adapters.files import naming
from depthgate_adapters.formats.suffixes import suffix_of

_SIGNATURES = {
    ".bag": ("ROS 1 bag", b"#ROSBAG"),
    ".db3": ("ROS 2 database", b"SQLite format 3"),
    ".mcap": ("MCAP file", b"\x89MCAP"),
    ".mkv": ("Matroska file", b"\x1a\x45\xdf\xa3"),
}


def read_recording(path: Path, topic: str | None = None) -> Iterator[Capture]:
    """Every depth frame, in order and undistorted. Damage raises an InputError once the frames before it are out."""
    with naming(path):
        suffix = "" if path.is_dir() else suffix_of(path.name)
        if suffix in _SIGNATURES:
            _check_signature(path, *_SIGNATURES[suffix])
        # Imported here, because each library takes a while to load.
        if suffix == ".mkv":
            from depthgate_adapters.recordings.kinect import read_mkv

            captures = read_mkv(path)
        else:
            from depthgate_adapters.recordings.bags import read_bag

            captures = read_bag(path, topic)
        capture = None
        for capture in captures:
            yield capture
        if capture is None:
            raise InputError("the recording has no depth frames")


def _check_signature(path: Path, kind: str, signature: bytes) -> None:
    if not path.stat().st_size:
        raise InputError("the file is empty")
    with path.open("rb") as file:
        if file.read(len(signature)) != signature:
            raise InputError(f"it is mislabelled or damaged: it does not start as a {kind} does")
