"""Real meshes and heads, each turned at random and saved in four units: how many are matched?

python benchmarks/orientations.py DATA [--turns 50] [--seed 0] [--clouds] [--crop MM]

DATA is the folder of real test data. The heads are the frontal, neutral frames of real-faces, as meshes. Each person is
enrolled from the scan as it came, and the probe is the same scan, so a miss is the reader's.
"""

import argparse
import os
import time
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
from scipy.spatial.transform import Rotation

from depthgate import Recogniser
from depthgate.geometry.rigid import transform
from depthgate.geometry.surface import Surface
from depthgate.geometry.views import mesh_of_grid
from depthgate_adapters.formats import parse_scan, read_frame
from depthgate_adapters.formats.orientation import UNITS, best_view


def scans(data, recogniser):
    """Each person's name, points in millimetres, triangles and nose tip."""
    for path in [*sorted(data.glob("meshes/*.ply")), *sorted(data.glob("real-faces/*/26.png"))]:
        frame, name = read_frame(path), path.stem if path.suffix == ".ply" else path.parent.name
        recogniser.enroll(name, [frame])
        nose = recogniser.observe(frame).nose_mm
        if path.suffix == ".ply":
            mesh = parse_scan(path)
            yield name, mesh.points, mesh.triangles, transform(frame.to_input, nose)
        else:
            grid = frame.crop_around(nose, 150).points_mm()
            yield name, grid.reshape(-1, 3), mesh_of_grid(grid, 20), nose


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--turns", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--clouds", action="store_true", help="without the triangles")
    parser.add_argument("--crop", type=float, default=np.inf, help="keep what is this near the nose tip")
    arguments = parser.parse_args()
    recogniser, rng = Recogniser(), np.random.default_rng(arguments.seed)
    print("| Scan |", " | ".join(UNITS.values()), "| Right unit and nose | Median ms | Most ms |\n" + "|---" * 8 + "|")
    for name, points, triangles, nose in list(scans(arguments.data, recogniser)):
        kept = triangles[(np.linalg.norm(points - nose, axis=1) < arguments.crop)[triangles].all(axis=1)]
        used, corners = np.unique(kept, return_inverse=True)
        triangles = None if arguments.clouds else corners.reshape(-1, 3).astype(np.int32)
        matched, placed, times_ms = dict.fromkeys(UNITS, 0), 0, []
        for unit in UNITS:
            for turn in Rotation.random(arguments.turns, rng).as_matrix():
                origin = rng.normal(0, 300, 3)
                began = time.process_time()
                view = best_view(Surface(((points[used] - nose) @ turn.T + origin) / unit, triangles))
                times_ms.append(1000 * (time.process_time() - began))
                result = recogniser.identify(view.frame)
                matched[unit] += result.person == name
                placed += view.unit_mm == unit and np.linalg.norm((result.nose_mm or np.inf) - origin) < 10
        cells = [*matched.values(), placed, round(np.median(times_ms)), round(max(times_ms))]
        print("|", name, "|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
