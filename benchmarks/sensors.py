"""Three errors that decide how well a door works, measured in the same way on real frames and on simulated ones.

python benchmarks/sensors.py DATA

DATA is the folder of public test data. Only the sensors' errors are taken from it, never anything about a face.
"""

import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from depthgate import Recogniser
from depthgate.geometry.grid import CELL_MM, GRID_X_MM, GRID_Y_MM, OUTLINE
from depthgate.simulation.dataset import Shot, take
from depthgate.simulation.heads import load_heads
from depthgate.simulation.meshes import Material
from depthgate.simulation.people import draw_person
from depthgate.simulation.sensors import SENSORS
from depthgate_adapters.formats import read_frame
from depthgate_adapters.sources import replay

PATCH = 24
POSES = list(product((-30, 0, 30), (-15, 0, 15)))
RNG, HEADS, RECOGNISER = np.random.default_rng(0), load_heads(), Recogniser()


def fixed_share(frames, farthest_mm):
    """Of the variance about a fitted quadric, in the flatter half of the patches, what is the same in every frame."""
    depth, (y, x) = np.array([frame.depth_mm() for frame in frames]), np.mgrid[:PATCH, :PATCH]
    smooth = np.linalg.qr(np.stack([1 + 0 * x, x, y, x * x, x * y, y * y], -1).reshape(-1, 6).astype(float))[0]
    corners = product(range(0, depth.shape[1] - PATCH, PATCH), range(0, depth.shape[2] - PATCH, PATCH))
    patches = [depth[:, i : i + PATCH, j : j + PATCH].reshape(len(depth), -1) for i, j in corners]
    errors = [patch - patch @ smooth @ smooth.T for patch in patches if patch.mean() < farthest_mm]
    flatter = sorted(errors, key=np.var)[: len(errors) // 2]
    return 1 - np.median([error.var(0, ddof=1).mean() / error.var() for error in flatter])


def blurred(surface, size_mm):
    known = np.isfinite(surface).astype(np.float32)
    total, weight = (cv2.GaussianBlur(image, (0, 0), size_mm / CELL_MM) for image in (np.nan_to_num(surface), known))
    return np.where(known, total / (weight + 1e-6), np.nan)


def surface_of(frame):
    layers = RECOGNISER.observe(frame).layers
    return np.where(layers["visible"] > 0.5, layers["surface"], np.nan), layers


def detail_kept(frame, typical):
    """How much of the typical face's relief round the nose and eyes is in the scan, at scales under 5 mm."""
    relief, expected = (surface - blurred(surface, 5) for surface in (surface_of(frame)[0], typical))
    cells = np.isfinite(relief + expected) & (np.abs(GRID_X_MM) < 40) & (np.abs(GRID_Y_MM + 10) < 35)
    return relief[cells] @ expected[cells] / (expected[cells] @ expected[cells])


def bias_with_pose(frames):
    """Between poses of one face, less any rigid motion: the slow difference in mm, and mm deeper for 1 - cos(slant)."""
    surfaces, layers = zip(*map(surface_of, frames), strict=True)
    slants, mean = np.array([1 - each["facing"] for each in layers]), np.mean([each["fitted"] for each in layers], 0)
    (down, across), x, y = np.gradient(mean, CELL_MM), GRID_X_MM, GRID_Y_MM
    motions = [across, down, 1 + 0 * x, y + down * mean, x + across * mean, across * y - down * x]
    slow, slopes = [], []
    for i in range(1, len(frames)):
        change = surfaces[i] - surfaces[i - 1]
        cells = np.isfinite(change) & OUTLINE
        columns = np.stack([*motions, slants[i] - slants[i - 1]], -1)
        slopes.append(np.linalg.lstsq(columns[cells], change[cells])[0][-1])
        change -= columns[..., :6] @ np.linalg.lstsq(columns[cells][:, :6], change[cells])[0]
        slow.append(blurred(change.astype(np.float32), 10)[cells].std() / 2**0.5)
    return np.median(slow), np.median(slopes)


def simulated(kind, focal_px, distance_mm, number, angles=(0, 0), **changes):
    sensor = SENSORS[kind]
    camera = replace(sensor.camera, fx=focal_px, fy=focal_px)
    sensor = replace(sensor, camera=camera, distance_mm=(distance_mm, distance_mm + 1), **changes)
    return take(draw_person(HEADS, 0, number), Shot(sensor, angles_deg=(*angles, 0)), RNG).frame


def wall(kind, distance_mm, frames):
    sensor = SENSORS[kind].steady(RNG)
    depth, materials = np.full(sensor.shape, distance_mm, np.float32), np.full(sensor.shape, Material.SCENERY)
    return [sensor.capture(depth, materials, RNG) for _ in range(frames)]


def main(data):
    def row(label, real, made):
        print(f"{label:<62}real {real:5.2f}   simulated {np.mean(made):5.2f}")

    for kind, source, distance_mm in (
        ("stereo", "recordings/realsense_d435.bag", 1000),
        ("structured-light", "other-cameras/standing", 1350),
    ):
        real = [capture.frame for capture in replay(data / source)]
        made = fixed_share(wall(kind, distance_mm, len(real)), np.inf)
        row(f"{kind}: share of noise that stays put", fixed_share(real, distance_mm + 100), made)
    typical = np.mean([surface_of(simulated("laser", 2000, 1400, n))[1]["fitted"] for n in range(12)], 0)
    d415 = [detail_kept(simulated("stereo", 482, 1000, n, noise_mm=(0, 1.45)), typical) for n in range(12)]
    row(
        "stereo: detail kept, as a D415 at 1 m",
        detail_kept(read_frame(data / "other-cameras/d415/0.png"), typical),
        d415,
    )
    people = sorted((data / "real-faces").glob("person*"))
    real = [bias_with_pose([read_frame(person / f"{n:02d}.png") for n in range(2, 54, 6)]) for person in people]
    made = [bias_with_pose([simulated("tof", 365.5, 850, n, pose) for pose in POSES]) for n in range(6)]
    for column, label in enumerate(("slow change between poses, mm", "deeper at a slant, mm")):
        row(f"tof: {label}", np.mean(real, 0)[column], np.array(made)[:, column])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
