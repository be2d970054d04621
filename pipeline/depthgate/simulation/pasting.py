"""Real occluders, cut from depth frames and held before simulated faces."""

import numpy as np
from scipy import ndimage

from depthgate.errors import InputError
from depthgate.frame import Frame
from depthgate.simulation.meshes import Mesh, sheet

_DEPTH_MM, _RADIUS_MM = 110.0, 170.0


def nearest_thing(frame: Frame) -> Mesh:
    """The largest surface at the front of a frame, such as a hand held out, centred on the origin."""
    points = frame.points_mm()[::2, ::2]
    labels, count = ndimage.label(points[..., 2] < np.nanpercentile(points[..., 2], 1) + _DEPTH_MM)
    if not count:
        raise InputError("the frame has no readings")
    chosen = labels == np.bincount(labels.ravel())[1:].argmax() + 1
    mesh = sheet(points - np.median(points[chosen], axis=0))
    kept = chosen.ravel() & (np.linalg.norm(mesh.vertices, axis=1) < _RADIUS_MM)
    triangles = mesh.triangles[kept[mesh.triangles].all(axis=1)]
    triangles = triangles[np.ptp(mesh.vertices[triangles, 2], axis=1) < 12]
    return Mesh(mesh.vertices[kept], (np.cumsum(kept) - 1)[triangles])
