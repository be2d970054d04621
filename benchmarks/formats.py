"""Read time for each scan format, beside the plain NumPy or Open3D way, in one run on one thread.

Both sides go from a path to the file's numbers. The last column is the whole of `read_frame`, which for a mesh, grid
or cloud also finds which way it faces and renders it. The scan is one simulated 640 x 480 laser frame.

`measure` is the part of `benchmarks/speed` that times scans of the databases' sizes, from a path to a result.
"""

import gzip
import os
import struct
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
import open3d as o3d
from PIL import Image

from depthgate import Camera, Recogniser
from depthgate.geometry.views import mesh_of_grid
from depthgate.simulation.dataset import Plan, Shot, simulate, take
from depthgate.simulation.heads import load_heads
from depthgate.simulation.people import draw_person
from depthgate.simulation.sensors import SENSORS
from depthgate_adapters.formats import parse_scan, read_frame
from depthgate_adapters.formats.camera_file import camera_text
from depthgate_adapters.formats.inspeck import format_bnt
from depthgate_adapters.formats.minolta import format_abs
from depthgate_adapters.formats.ply import format_ply
from depthgate_adapters.formats.vrml import format_vrml
from speed.line import Line
from yardstick import times_ms

POINTS = 300_000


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


def scanner_files(person, shot, rng):
    """One person's scan in each form: what it is, its target in Y, its name and its bytes. Y is up in all."""

    def grid_of(shape, pixel_mm, distance_mm, origin_at_head):
        focal = distance_mm / pixel_mm
        camera = Camera(focal, focal, shape[1] / 2, shape[0] / 2)
        sensor = replace(SENSORS["laser"], camera=camera, shape=shape, distance_mm=(distance_mm, distance_mm))
        points = take(person, replace(shot, sensor=sensor, whole_frame=True), rng).frame.points_mm()
        points[~(points[..., 2] < distance_mm + 400)] = np.nan
        points[..., :2] += rng.normal(0, 0.1 * pixel_mm, (*shape, 2))  # a scanner is no exact pinhole camera
        return points * (1, -1, -1) + (0, 0, distance_mm * origin_at_head)

    yield ".bnt of 225 x 185", 1, "a.bnt", format_bnt(grid_of((225, 185), 0.9, 1500, True), "a.png")
    frgc = grid_of((480, 640), 0.65, 1500, False).reshape(-1, 3)
    lines = ["480 rows", "640 columns", "pixels (flag X Y Z):", " ".join(np.where(np.isnan(frgc[:, 0]), "0", "1"))]
    lines += [" ".join(map("{:f}".format, plane)) for plane in np.nan_to_num(frgc, nan=-999999).T.tolist()]
    yield ".abs.gz of 640 x 480", 4, "a.abs.gz", gzip.compress("\n".join(lines).encode(), 6)
    grid = grid_of((900, 720), 0.36, 1000, True)
    used, corners = np.unique(mesh_of_grid(grid, 4.0), return_inverse=True)
    triangles = corners.reshape(-1, 3)
    points, triangles = grid.reshape(-1, 3)[used[:POINTS]], triangles[(triangles < POINTS).all(axis=1)]
    yield "binary PLY mesh of 300,000 points", 5, "mesh.ply", format_ply(points, triangles)
    yield "binary PLY cloud of 300,000 points, shuffled", 5, "a.ply", format_ply(rng.permutation(points), triangles[:0])
    room = take(person, replace(shot, sensor=SENSORS["structured-light"], whole_frame=True), rng).frame.points_mm()
    room = room[np.isfinite(room[..., 2])] / 1000
    yield "binary PLY cloud of a 640 x 480 camera's room", 5, "room.ply", format_ply(room, triangles[:0])
    text = "v %.4f %.4f %.4f\n" * len(points) % tuple(points.ravel().tolist())
    text += "f %d %d %d\n" * len(triangles) % tuple((triangles + 1).ravel().tolist())
    yield "OBJ mesh of 300,000 points", 5, "mesh.obj", text.encode()


def measure(unit_ms, people=3, seed=18):
    """The median over people, of whom every third has a hand up, of each one's median time."""
    heads, recogniser, rng, spent = load_heads(), Recogniser(), np.random.default_rng(seed), {}
    with tempfile.TemporaryDirectory() as folder:
        for number in range(people):
            person, shot = draw_person(heads, seed, number), Shot(SENSORS["laser"])
            recogniser.enroll(str(number), [take(person, shot, rng).frame])
            shot = replace(shot, angles_deg=tuple(rng.normal(0, 5, 3)), occluders=("hand",) * (number % 3 == 2))
            for what, target, name, data in scanner_files(person, shot, rng):
                (path := Path(folder, name)).write_bytes(data)
                job = partial(lambda path: recogniser.identify(read_frame(path)), path)
                assert job().candidates, f"no face in the {what}"
                spent.setdefault((what, target), []).append(np.median(times_ms([job] * 7)))
    for (what, target), times in spent.items():
        yield Line(f"path to result, {what}", float(np.median(times)) / unit_ms, "Y", at_most=target)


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
