"""Run every compiled loop of the readers once, so that no scan has to wait for the compiler."""

import struct

import numpy as np

from depthgate.frame import Camera, Frame
from depthgate.geometry.raster import grid_triangles
from depthgate.geometry.surface import Surface
from depthgate.geometry.views import Scene
from depthgate_adapters.formats.pcd import parse_pcd
from depthgate_adapters.formats.ply import parse_ply
from depthgate_adapters.formats.wavefront import parse_obj
from depthgate_adapters.recordings.messages import decompressed

_QUAD_PLY = (
    b"ply\nformat %s 1.0\nelement vertex 1\nproperty uchar x\nproperty uchar y\nproperty uchar z\n"
    b"element face 1\nproperty list uchar uchar vertex_indices\nend_header\n"
)
_PACKED_PCD = b"FIELDS x y z\nSIZE 1 1 1\nTYPE U U U\nWIDTH 1\nDATA binary_compressed\n"


def warm_up_readers() -> None:
    parse_obj(b"v 0 0 0\nf 1 1 1\n")
    parse_ply(_QUAD_PLY % b"ascii" + b"0 0 0 4 0 0 0 0")
    parse_ply(_QUAD_PLY % b"binary_little_endian" + bytes([0, 0, 0, 4, 0, 0, 0, 0]))
    parse_pcd(_PACKED_PCD + struct.pack("<II", 4, 3) + bytes([2, 1, 1, 1]))
    decompressed(struct.pack("<iffIII", 0, 0, 0, 1, 1, 1 << 28), inverse=False, is_rvl=True)
    wall = Frame(np.full((16, 16), 1000, np.uint16), Camera(100, 100, 8, 8)).points_mm().reshape(-1, 3)
    wall -= wall.mean(axis=0)
    for surface in (Surface(wall, grid=(16, 16)), Surface(wall, grid_triangles(16, 16)), Surface(wall)):
        Scene(surface).view(np.eye(3), 1.0)
