"""glTF 2.0 and GLB, through trimesh: every mesh and cloud of the scene, with its node's transform applied."""

import io
import json
import struct
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import trimesh

from depthgate.errors import InputError
from depthgate.geometry.rigid import transform
from depthgate.geometry.surface import MAX_TRIANGLES, Surface, check_point_count, joined
from depthgate_adapters.files import MAX_SCAN_BYTES, read_bytes

GLB_HEADER = struct.Struct("<4sIII4s")
MAX_NODES = 5000
MAX_VALUES = 6 * MAX_TRIANGLES
_APPEARANCE = ("material", "texture", "light")


def parse_gltf(data: bytes, path: Path) -> Surface:
    is_binary = data.startswith(b"glTF")
    try:
        document = _document(data, is_binary)
        _check(document)
        files = _buffer_files(document, path.parent)
        options: dict[str, Any] = {"resolver": trimesh.resolvers.ZipResolver(files), "skip_materials": True}
        scene = trimesh.load_scene(io.BytesIO(data), "glb" if is_binary else "gltf", process=False, **options)
        placed = [(pose, scene.geometry[name]) for pose, name in map(scene.graph.get, scene.graph.nodes_geometry)]
    except InputError:
        raise
    except Exception as error:  # trimesh raises whatever a missing key or a short buffer happens to cause
        raise InputError(f"it is truncated, or not a glTF 2.0 file ({error!r:.120})") from error
    placed = [(pose, shape) for pose, shape in placed if isinstance(shape, trimesh.Trimesh | trimesh.PointCloud)]
    check_point_count(sum(len(shape.vertices) for _, shape in placed))
    if sum(len(shape.faces) for _, shape in placed if isinstance(shape, trimesh.Trimesh)) > MAX_TRIANGLES:
        raise InputError(f"it has more than the limit of {MAX_TRIANGLES:,} triangles")
    return joined([_surface(pose, shape) for pose, shape in placed if len(shape.vertices)])


def _document(data: bytes, is_binary: bool) -> Any:
    if not is_binary:
        return json.loads(data)
    _, _, length, json_length, _ = GLB_HEADER.unpack_from(data)
    if length > len(data):
        raise InputError(f"it is truncated: it has {len(data):,} bytes, and its header claims {length:,}")
    return json.loads(data[GLB_HEADER.size : GLB_HEADER.size + json_length])


def _check(document: Any) -> None:
    """For what trimesh would misread in silence, or allocate without a limit."""
    required = document.get("extensionsRequired", [])
    if unread := [name for name in required if not any(word in name for word in _APPEARANCE)]:
        raise InputError(f"it needs the extension {unread[0]!s:.60}; export it without compression")
    if (count := sum(abs(accessor["count"]) for accessor in document.get("accessors", []))) > MAX_VALUES:
        raise InputError(f"it claims {count:,} values; the limit is {MAX_VALUES:,}")
    if len(document.get("nodes", [])) > MAX_NODES:
        raise InputError(f"it has more than the limit of {MAX_NODES:,} nodes")


def _buffer_files(document: Any, folder: Path) -> dict[str, bytes]:
    """Only files in its own folder or below are opened."""
    files: dict[str, bytes] = {}
    for uri in {buffer.get("uri", "data:") for buffer in document.get("buffers", [])}:
        if not uri.startswith("data:"):
            name = Path(unquote(uri))
            if name.is_absolute() or ".." in name.parts or not (folder / name).is_file():
                raise InputError(f"its buffer {uri!r:.80} is not a file in its folder")
            files[uri] = read_bytes(folder / name, MAX_SCAN_BYTES - sum(map(len, files.values())))
    return files


def _surface(pose: Any, shape: Any) -> Surface:
    if np.shape(shape.vertices)[1:] != (3,):
        raise InputError("it is damaged: its positions are not triples")
    has_faces = isinstance(shape, trimesh.Trimesh) and len(shape.faces)
    with np.errstate(all="ignore"):
        return Surface(
            transform(pose, np.asarray(shape.vertices)), np.array(shape.faces, np.int32) if has_faces else None
        )
