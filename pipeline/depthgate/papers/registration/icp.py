"""Iterative closest points, by Open3D, from a part of the average face to a scan."""

from functools import cache
from typing import Any

import numpy as np

from depthgate.arrays import Array
from depthgate.errors import ModelError
from depthgate.geometry.rigid import angle_between_deg, invert
from depthgate.papers.registration.average_face import AverageFace

REACH_MM = 10.0
ITERATIONS = 12
MODEL_POINTS = 700


@cache
def require_open3d() -> Any:
    try:
        import open3d
    except (ImportError, OSError) as error:
        raise ModelError(
            f"this method needs Open3D, which did not load: {error}. On Debian or Ubuntu it needs the packages "
            "libgl1 libegl1 libx11-6 libusb-1.0-0 libudev1 libidn2-0"
        ) from error
    open3d.utility.set_verbosity_level(open3d.utility.VerbosityLevel.Error)
    return open3d


def align(average: AverageFace, cells: Array, points_mm: Array, pose: Array) -> Array:
    """Refine a pose so that those cells of the average face lie on the scan, point to plane."""
    open3d = require_open3d()
    icp, vectors = open3d.pipelines.registration, open3d.utility.Vector3dVector
    model = average.points_mm[cells]
    local = (points_mm.reshape(-1, 3) - pose[:3, 3]) @ pose[:3, :3]
    local = local[np.abs(local[:, 2]) < 70]
    at = np.round((local[:, 1::-1] - average.points_mm[0, 0, 1::-1]) / np.diff(average.points_mm[0, :2, 0])).astype(int)
    inside = ((at >= 0) & (at < cells.shape)).all(axis=1)
    local = local[inside][cells[tuple(at[inside].T)]]
    if len(local) < 30:
        return pose
    target = open3d.geometry.PointCloud(vectors(model))
    target.normals = vectors(average.normals[cells])
    source = open3d.geometry.PointCloud(vectors(np.ascontiguousarray(local[:: 1 + len(local) // MODEL_POINTS])))
    estimator = icp.TransformationEstimationPointToPlane(icp.TukeyLoss(REACH_MM))
    found = icp.registration_icp(
        source, target, REACH_MM, np.eye(4), estimator, icp.ICPConvergenceCriteria(1e-4, 1e-3, ITERATIONS)
    )
    correction = np.array(found.transformation)
    slid = np.linalg.norm(correction[:3, :3] @ model.mean(0) + correction[:3, 3] - model.mean(0))
    if not (slid < 2 * REACH_MM and angle_between_deg(correction, np.eye(4)) < 25):
        return pose  # a smooth patch, such as a forehead, can slide off the face
    return pose @ invert(correction)
