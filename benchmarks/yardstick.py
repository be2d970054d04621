"""Y, the unit of every speed figure: one Open3D point-to-plane ICP, on one thread, of a partly covered face-sized dome.

Import this before NumPy or Open3D: it limits them to one thread. ICP's time depends on its input, so that is fixed.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count, islice

import numpy as np
import open3d


def _dome(places_mm: np.ndarray) -> np.ndarray:
    x, y = places_mm[:, 0], places_mm[:, 1]
    nose = 22 * np.exp(-((x / 12) ** 2) - (y / 20) ** 2)
    return np.column_stack([x, y, nose - x**2 / 110 - y**2 / 300])


def _cloud(points_mm: np.ndarray) -> open3d.geometry.PointCloud:
    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points_mm))


def icp_jobs() -> Iterator[Callable[[], object]]:
    """Without end: ten iterations that bring 1,500 noisy points, turned by 10 degrees, onto a 2 mm grid."""
    rng, library = np.random.default_rng(0), open3d.pipelines.registration
    target = _cloud(_dome(np.mgrid[-62:63:2, -62:63:2].reshape(2, -1).T))
    target.estimate_normals()
    settings = 10.0, np.eye(4), library.TransformationEstimationPointToPlane(), library.ICPConvergenceCriteria(0, 0, 10)
    for _ in count():
        points = _dome(rng.uniform(-62, 62, (1500, 2))) + rng.normal(0, 1, (1500, 3))
        points[:, 2] += 30 * (points[:, 1] < -21)
        source = _cloud(points)
        source.rotate(source.get_rotation_matrix_from_xyz((0, np.radians(10), 0)), (0, 0, 0))
        yield partial(library.registration_icp, source, target, *settings)


def times_ms(jobs: Iterable[Callable[[], object]]) -> np.ndarray:
    """Processor time, so that other programs on the machine count for little."""
    spent = []
    for job in jobs:
        began = time.process_time()
        job()
        spent.append(1000 * (time.process_time() - began))
    return np.array(spent)


def yardstick_ms() -> float:
    return float(np.median(times_ms(islice(icp_jobs(), 50))))
