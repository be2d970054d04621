"""What a file is, going by its name."""

from pathlib import Path

IMAGES = (".png", ".tif", ".tiff")
SURFACES = (".bnt", ".abs", ".abs.gz", ".wrl", ".vrml", ".ply", ".obj", ".stl", ".pcd", ".gltf", ".glb")
SCANS = (*IMAGES, ".npy", ".exr", ".raw", *SURFACES)
CLOSED = (".vvd", ".cdm", ".cam")
"""Minolta's own formats, which have no public specification."""
RECORDINGS = (".bag", ".db3", ".mcap", ".mkv")


def suffix_of(name: str) -> str:
    """In lower case, with .abs.gz as one suffix."""
    name = name.lower()
    return ".abs.gz" if name.endswith(".abs.gz") else name[name.rfind(".") :] if "." in name else ""


def stem_of(name: str) -> str:
    return name[: len(name) - len(suffix_of(name))]


def is_recording(path: Path) -> bool:
    """A recording's file, or a ROS 2 bag's folder."""
    if path.is_dir():
        return (path / "metadata.yaml").is_file() and any(any(path.glob(f"*{kind}*")) for kind in (".db3", ".mcap"))
    return suffix_of(path.name) in RECORDINGS
