"""Simulated scans written as a dataset, in the format and layout of a real one."""

import csv
import gzip
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import chain, starmap
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from depthgate.arrays import Array
from depthgate.errors import InputError
from depthgate.frame import Camera
from depthgate.geometry.rigid import compose, invert, transform
from depthgate.geometry.views import GRID_BREAK, mesh_of_grid
from depthgate.scan import Scan
from depthgate.simulation.dataset import Plan, simulate_person
from depthgate.simulation.people import Population, draw_person
from depthgate.simulation.scene import facing_camera
from depthgate.simulation.sensors import SENSORS
from depthgate_adapters.datasets import MANIFEST, SIMULATED
from depthgate_adapters.datasets.truth import format_lm3
from depthgate_adapters.files import naming
from depthgate_adapters.formats import camera_file
from depthgate_adapters.formats.inspeck import format_bnt
from depthgate_adapters.formats.minolta import format_abs
from depthgate_adapters.formats.orientation import Y_UP
from depthgate_adapters.formats.ply import format_ply
from depthgate_adapters.formats.suffixes import stem_of
from depthgate_adapters.formats.vrml import format_vrml

FORMATS = ("png", "bnt", "abs", "umb", "wrl", "ply")
COLUMNS = ("file", "person", "role", "condition", "occluded", "landmarks", "mask", "nose_u", "nose_v")
DATABASE_FOLDERS = {"bnt": "BosphorusDB", "abs": "FRGC-2.0-dist", "umb": "UMBDB"}
BACKGROUND_MM = 200.0
"""Scanners' software removes whatever is this far behind the face."""
Row = dict[str, str]
Spread = Callable[[Callable[..., list[Row]], Iterable[Sequence[Any]]], Iterable[list[Row]]]
"""Like `itertools.starmap`, perhaps over several processes."""


def write_dataset(heads: Population, plan: Plan, folder: Path, kind: str, spread: Spread = starmap) -> Iterator[Path]:
    """Yields each scan's file once its person's are written. The manifest lists those at any moment."""
    if kind not in FORMATS:
        raise InputError(f"there is no format {kind!r}; choose from {', '.join(FORMATS)}")
    with naming(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if any(not item.name.startswith(".") for item in folder.iterdir()):
            raise InputError("the folder is not empty; choose a new one")
        _mark_simulated(heads, plan, {folder, folder / DATABASE_FOLDERS.get(kind, "")})
        with (folder / MANIFEST).open("w", newline="", encoding="utf-8", buffering=1) as file:
            manifest = csv.DictWriter(file, COLUMNS, lineterminator="\n")
            manifest.writeheader()
            calls = ((heads, plan, person, folder.absolute(), kind) for person in range(plan.people))
            for row in chain.from_iterable(spread(_write_person, calls)):
                manifest.writerow(row)
                yield folder / row["file"]


def _mark_simulated(heads: Population, plan: Plan, folders: Iterable[Path]) -> None:
    """A database's folder is marked too, as it may be moved. `people` is the same for datasets of the same people."""
    first = draw_person(heads, plan.seed).neutral[heads.landmarks].round().astype(np.int32)
    mark = {"people": hashlib.sha256(first.tobytes()).hexdigest()[:16], "plan": asdict(plan)}
    for folder in folders:
        folder.mkdir(exist_ok=True)
        (folder / SIMULATED).write_text(json.dumps(mark, indent=1))


def _write_person(heads: Population, plan: Plan, person: int, folder: Path, kind: str) -> list[Row]:
    one_sensor = len({*plan.sensors, plan.gallery_sensor or plan.sensors[0]}) == 1
    rows, before = [], person * (plan.gallery + plan.probes)
    for number, scan in enumerate(simulate_person(heads, plan, person)):
        name = _name(scan, kind, person + 1, number, before + number + 1, one_sensor)
        rows.append(_write(scan, folder, name, kind, one_sensor))
    return rows


def _sensor_name(scan: Scan) -> str:
    return next(name for name, sensor in SENSORS.items() if sensor.camera.fx == scan.frame.camera.fx)


def _name(scan: Scan, kind: str, person: int, number: int, serial: int, one_sensor: bool) -> Path:
    """A database's layout goes in a folder of its own, which can then be opened without the manifest."""
    clear = scan.condition in ("neutral", "expression", "pose")
    if kind == "bnt":
        codes = {"neutral": "N_N", "expression": "E_ANY", "pose": "CR_ANY"}
        code = codes.get(scan.condition, "O_" + re.sub("[^A-Z]", "", scan.condition.upper()))
        return Path(DATABASE_FOLDERS[kind], f"bs{person - 1:03d}", f"bs{person - 1:03d}_{code}_{number}.bnt")
    if kind == "abs":
        season = "Spring2004" if scan.role == "probe" and number % 2 else "Fall2003"
        return Path(DATABASE_FOLDERS[kind], "nd1", f"{season}range", f"{person:05d}d{2 * number + 1}.abs.gz")
    if kind == "umb":
        expression = "SM" if scan.condition == "expression" else "NE"
        return Path(DATABASE_FOLDERS[kind], f"{serial:06d}_{person:04d}_M_{expression}_{'F' if clear else 'O'}.abs")
    return Path(scan.person, "" if one_sensor or kind != "png" else _sensor_name(scan), f"{number:02d}.{kind}")


def _write(scan: Scan, folder: Path, name: Path, kind: str, one_sensor: bool) -> Row:
    path, landmarks, mask = folder / name, *(name.with_name(stem_of(name.name) + s) for s in (".lm3", ".mask.png"))
    path.parent.mkdir(parents=True, exist_ok=True)
    row = {"file": name.as_posix(), "person": scan.person, "role": scan.role, "condition": scan.condition}
    row |= {"occluded": f"{scan.truth.occluded or 0:.3f}", "landmarks": landmarks.as_posix()}
    if kind == "png":
        scan, to_file = _uncropped(scan), np.eye(4)
        path.write_bytes(cv2.imencode(".png", scan.frame.depth)[1].tobytes())
        ((folder if one_sensor else path.parent) / camera_file.NAME).write_text(camera_file.camera_text(scan.frame))
        u, v = scan.frame.camera.project(scan.truth.landmarks_mm["nose_tip"])
        row |= {"nose_u": f"{u:.1f}", "nose_v": f"{v:.1f}"}
    else:
        scan = scan if kind in ("abs", "umb") else _subsampled(scan)
        to_file = _write_surface(scan, path, kind)
    points = {key: transform(to_file, point) for key, point in scan.truth.landmarks_mm.items()}
    (folder / landmarks).write_text(format_lm3(points), newline="")
    if scan.truth.occluder is not None and kind not in ("wrl", "ply"):  # a mesh has no grid for a mask to lie on
        Image.fromarray(scan.truth.occluder.astype(bool)).save(folder / mask, compress_level=1)
        row["mask"] = mask.as_posix()
    return row


def _uncropped(scan: Scan) -> Scan:
    """Back in its place in the sensor's whole image, so that one camera.json serves all of a sensor's scans."""
    sensor, camera = SENSORS[_sensor_name(scan)], scan.frame.camera
    left, top = round(camera.cx - sensor.camera.cx), round(camera.cy - sensor.camera.cy)

    def placed(pixels: Array) -> Array:
        return np.asarray(Image.fromarray(pixels).crop((left, top, left + sensor.shape[1], top + sensor.shape[0])))

    truth = replace(scan.truth, occluder=None if scan.truth.occluder is None else placed(scan.truth.occluder))
    return replace(scan, frame=replace(scan.frame, depth=placed(scan.frame.depth), camera=sensor.camera), truth=truth)


def _subsampled(scan: Scan) -> Scan:
    """To about a point a millimetre, as the Bosphorus files and exported meshes are."""
    frame, occluder = scan.frame, scan.truth.occluder
    if scan.truth.landmarks_mm["nose_tip"][2] / frame.camera.fx > 1:
        return scan
    frame = replace(frame, depth=frame.depth[::2, ::2], camera=Camera(*frame.camera.as_array() / 2))
    truth = replace(scan.truth, occluder=None if occluder is None else occluder[::2, ::2])
    return replace(scan, frame=frame, truth=truth)


def _write_surface(scan: Scan, path: Path, kind: str) -> Array:
    """In millimetres with y up, from the head (bnt, ply) or the scanner. Returns camera frame to file's axes."""
    assert scan.truth.pose is not None
    head_mm, points = scan.truth.pose[:3, 3], scan.frame.points_mm()
    points[points[..., 2] > head_mm[2] + BACKGROUND_MM] = np.nan
    to_file = compose(Y_UP, (0, 0, 0)) @ (invert(facing_camera(head_mm)) if kind in ("bnt", "ply") else np.eye(4))
    grid = transform(to_file, points)
    if kind == "bnt":
        data = format_bnt(grid, f"{path.stem}.png")
    elif kind in ("abs", "umb"):
        data = gzip.compress(format_abs(grid), 1, mtime=0) if kind == "abs" else format_abs(grid)
    else:
        used, corners = np.unique(
            mesh_of_grid(grid, GRID_BREAK * head_mm[2] / scan.frame.camera.fx), return_inverse=True
        )
        data = (format_vrml if kind == "wrl" else format_ply)(grid.reshape(-1, 3)[used], corners.reshape(-1, 3))
    path.write_bytes(data)
    return to_file
