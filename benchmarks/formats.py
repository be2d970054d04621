"""Read time for each scan format, beside the plain NumPy or Open3D way, in one run on one thread.

Both sides go from a path to the file's numbers. The last column is the whole of `read_frame`, which for a mesh, grid
or cloud also finds which way it faces and renders it. The scan is one simulated 640 x 480 laser frame.
"""

import gzip
import os
import struct
import tempfile
import time
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
import open3d as o3d
from PIL import Image

from depthgate.geometry.views import mesh_of_grid
from depthgate.simulation.dataset import Plan, simulate
from depthgate.simulation.heads import load_heads
from depthgate_adapters.formats import parse_scan, read_frame
from depthgate_adapters.formats.camera_file import camera_text
from depthgate_adapters.formats.inspeck import format_bnt
from depthgate_adapters.formats.minolta import format_abs
from depthgate_adapters.formats.vrml import format_vrml


def numpy_bnt(path):
    with path.open("rb") as file:
        rows, columns, background, length = struct.unpack("<HHdH", file.read(14))
        planes = np.fromfile(file, "<f8", offset=length + 4).reshape(5, rows, columns)[:, ::-1]
    return np.where(planes[:3] == background, np.nan, planes[:3])


def numpy_abs(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        flags, *xyz = np.loadtxt(file, skiprows=3)
    return np.where(flags == 1, xyz, np.nan)


def numpy_wrl(path):
    text = path.read_text().replace(",", " ")
    lists = (text.partition(f"{name} [")[2].partition("]")[0] for name in ("point", "coordIndex"))
    return [np.fromstring(numbers, kind, sep=" ") for numbers, kind in zip(lists, (float, int), strict=True)]


def write_files(folder):
    """Each file's name, with the name and the function of the plain way to read it."""
    frame = next(simulate(load_heads(), Plan(people=1, sensors=("laser",), whole_frames=True))).frame
    grid = frame.points_mm() * (1, -1, -1) + (0, 0, 1500)
    used, corners = np.unique(mesh_of_grid(grid, 6.0), return_inverse=True)
    points, triangles = grid.reshape(-1, 3)[used], corners.reshape(-1, 3)
    (folder / "camera.json").write_text(camera_text(frame))
    for name in ("depth.png", "depth.tiff"):
        Image.fromarray(frame.depth).save(folder / name)
    np.save(folder / "depth.npy", frame.depth)
    (folder / "grid.bnt").write_bytes(format_bnt(grid, "grid.png"))
    (folder / "grid.abs").write_bytes(text := format_abs(grid))
    (folder / "grid.abs.gz").write_bytes(gzip.compress(text, 6))
    (folder / "mesh.wrl").write_bytes(format_vrml(points, triangles))
    yield "depth.png", "Open3D", lambda path: np.asarray(o3d.io.read_image(path))
    yield "depth.tiff", "Pillow", lambda path: np.asarray(Image.open(path))
    yield "depth.npy", "NumPy", np.load
    yield "grid.bnt", "NumPy", numpy_bnt
    yield "grid.abs", "NumPy", numpy_abs
    yield "grid.abs.gz", "NumPy", numpy_abs
    yield "mesh.wrl", "NumPy", numpy_wrl
    mesh = o3d.geometry.TriangleMesh(o3d.utility.Vector3dVector(points), o3d.utility.Vector3iVector(triangles))
    for name in ("mesh.ply", "text.ply", "mesh.obj", "mesh.stl"):
        shape = mesh.compute_triangle_normals() if name.endswith("stl") else mesh
        o3d.io.write_triangle_mesh(folder / name, shape, write_ascii=name.startswith("text"))
        yield name, "Open3D", o3d.io.read_triangle_mesh
    cloud = o3d.geometry.PointCloud(mesh.vertices)
    for name in ("cloud.ply", "cloud.pcd", "text.pcd", "packed.pcd"):
        o3d.io.write_point_cloud(folder / name, cloud, write_ascii=name == "text.pcd", compressed=name == "packed.pcd")
        yield name, "Open3D", o3d.io.read_point_cloud


def least_ms(readers, path):
    """Turn about, at least three times and for about a second; the least CPU time of each."""
    times, until = [], time.process_time() + 1
    while len(times) < 3 or time.process_time() < until:
        times.append([])
        for read in readers:
            began = time.process_time()
            read(path)
            times[-1].append(1000 * (time.process_time() - began))
    return np.min(times, axis=0)


def main():
    o3d.utility.set_verbosity_level(o3d.utility.VerbosityLevel.Error)
    print("| File | MB | Ours, ms | Plain way, ms | Ratio | Whole `read_frame`, ms |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, way, plain in write_files(Path(folder)):
            path = Path(folder, name)
            (ours, theirs), (whole,) = least_ms([parse_scan, plain], path), least_ms([read_frame], path)
            cells = [name, f"{path.stat().st_size / 1e6:.1f}", f"{ours:.3g}", f"{theirs:.4g} ({way})"]
            print("|", " | ".join([*cells, f"{ours / theirs:.2f}", f"{whole:.3g}"]), "|")


if __name__ == "__main__":
    main()
