"""Lay out the real test data from checkouts of the public repositories that hold it.

.venv/bin/python scripts/lay_out_test_data.py CHECKOUTS [--out FOLDER]

CHECKOUTS has a clone of each repository under its own name. For any that is absent, the command that clones it is
printed. Each folder's content is compared with a digest of the data on which the manual's figures were measured.
The frames show real people: keep them as you would any personal data, and out of the repository.
"""

import argparse
import hashlib
import json
import os
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from depthgate.arrays import Array
from depthgate.errors import InputError
from depthgate.frame import Camera
from depthgate.geometry.surface import Surface
from depthgate.simulation.ict import _read_checkout
from depthgate_adapters.formats import parse_scan
from depthgate_adapters.formats.ply import format_ply

EXPRESSIONS = ("mouth-wide", "mouth-open", "neutral", "smile", "frown", "eyes-closed")
"""Model-labelled. Frame n has pose n // 6 and expression n % 6."""
FRONTAL_NEUTRAL = 26
NOSE_FIELDS = slice(21, 23)
"""Of a line of labels.txt: a name, a box, eight points round the eyes, and then the nose tip."""
HANDS = {"230536": range(30, 171, 20), "231615": [0, 20, 40, 60, 80, 100, 140, 160, 180, 200, 220]}
ROOMS = [f"capture000{number}" for number in range(1, 6)]
BOTTLES = "milk_cartoon_all_small_clorox"
KINECT = {"unit_mm": 1, "fx": 525, "fy": 525, "cx": 319.5, "cy": 239.5}
TRUEDEPTH = {"unit_mm": 0.1, "fx": 298.56538860103626, "fy": 298.56538860103626}
TRUEDEPTH |= {"cx": 119.89896373056995, "cy": 159.23253886010363, "width": 240, "height": 320}
NOT_PUBLIC = "real-faces-covered/, refused/, recordings/*.db3"


@dataclass(frozen=True)
class Part:
    folder: str
    repositories: tuple[str, ...]
    write: Callable[..., None]
    """It takes the folder to fill, and then each repository's checkout."""
    digest: str


def real_faces(out: Path, checkout: Path) -> None:
    source, people, rows = checkout / "FaceX" / "test", {}, ["file,person,role,condition,nose_u,nose_v"]
    for fields in filter(None, map(str.split, (source / "labels.txt").read_text().splitlines())):
        sitting, number = re.split(r"[\\/]", fields[0])
        person = people.setdefault(sitting, f"person{len(people) + 1}")
        file, role = f"{person}/{int(number):02d}.png", "gallery" if int(number) == FRONTAL_NEUTRAL else "probe"
        _copy(source / sitting / f"{number}_depth.png", out / file)
        rows.append(",".join([file, person, role, EXPRESSIONS[int(number) % 6], *fields[NOSE_FIELDS]]))
    (out / "manifest.csv").write_text("\n".join(rows) + "\n")
    _camera(out, {"unit_mm": 1, "fx": 365.5, "fy": 365.5})  # a Kinect v2's nominal focal length


def hands(out: Path, checkout: Path) -> None:
    for take, numbers in HANDS.items():
        for number in numbers:
            _copy(checkout / f"datasets/custom/20210326-{take}/{number}.png", out / f"{take}_{number}.png")
    _camera(out, {"unit_mm": 0.125, "fx": 476.007, "fy": 476.007, "cx": 313.683, "cy": 242.755})


def mannequin(out: Path, checkout: Path) -> None:
    """Each file is a PLY of JSON and colours that ends with 240 x 320 depths in metres, with x and y swapped."""
    for path in sorted(_find(checkout, "sven-ear-to-ear-lo-res/DepthFrames").glob("frame-*.ply")):
        counts = np.nan_to_num(np.frombuffer(path.read_bytes()[-4 * 240 * 320 :], "<f4")).reshape(240, 320).T * 1e4
        _png(out / f"{path.stem}.png", np.where((counts > 0) & (counts < 65535), counts.round(), 0))
    _camera(out, TRUEDEPTH)


def meshes(out: Path, menpo: Path, meshmonk: Path) -> None:
    for name, path in (
        ("menpo-james", _find(menpo, "james.obj")),
        ("meshmonk-demoface", meshmonk / "data/DemoFace_10K.obj"),
    ):
        mesh = _surface(path)
        (out / f"{name}.ply").write_bytes(format_ply(mesh.points, mesh.triangles))


def no_faces(out: Path, data: Path, pcl: Path) -> None:
    for path in [*(_find(data, f"{name}.pcd") for name in ROOMS), pcl / "test" / f"{BOTTLES}.pcd"]:
        _png(out / f"{path.stem}.png", _projected(path, Camera(525, 525, 319.5, 239.5)))
    _camera(out, KINECT)


def other_cameras(out: Path, denoising: Path, cilantro: Path, ddrnet: Path) -> None:
    _copy(denoising / "assets/test_samples/RealSense_noisy/0_M11_depth_0.png", out / "d415/0.png")
    _camera(out / "d415", {"unit_mm": 1, "fx": 481.94, "fy": 481.94, "cx": 314.9, "cy": 174.7})
    for number in range(2):
        cloud = cilantro / f"examples/test_clouds/frame_{number + 1}.ply"
        _png(out / f"two-frames/{number}.png", _projected(cloud, Camera(528, 528, 319.5, 239.5)))
    _camera(out / "two-frames", {"unit_mm": 1, "fx": 528, "fy": 528})
    for number in range(20):
        _copy(
            ddrnet / f"dataset/20170907/group1/depth_map/frame_{number + 1:06d}.png", out / f"standing/{number:02d}.png"
        )
    _camera(out / "standing", {"unit_mm": 1, "fx": 536.628, "fy": 536.606, "cx": 310.591, "cy": 234.759})


def recordings(out: Path, librealsense: Path, pyk4a: Path, pcl: Path) -> None:
    _copy(librealsense / "unit-tests/resources/single_depth_color_640x480.bag", out / "realsense_d435.bag")
    _copy(pyk4a / "tests/assets/recording.mkv", out / "azure_kinect_nfov.mkv")
    _copy(pcl / "test" / f"{BOTTLES}.pcd", out / "pcl_organized_640x480.pcd")


def head_model(out: Path, checkout: Path) -> None:
    kit = _read_checkout(checkout)
    np.savez_compressed(
        out / "ict_face_light.npz", **kit | {k: kit[k].astype(np.float16) for k in ("identity", "expression")}
    )


PCL = "PointCloudLibrary/pcl"
PARTS = (
    Part("real-faces", ("delphifirst/Intensity-Depth-Face-Alignment",), real_faces, "b5d188f7855d74d7"),
    Part("hands", ("LadaOndris/hand-recognition",), hands, "035c78a892e2464c"),
    Part("mannequin", ("StandardCyborg/StandardCyborgCocoa",), mannequin, "06afd72999d1b1a4"),
    Part("meshes", ("menpo/menpo3d", "TheWebMonks/meshmonk"), meshes, "40c18264cf3b71d3"),
    Part("no-faces", ("PointCloudLibrary/data", PCL), no_faces, "75bb97fffa672611"),
    Part(
        "other-cameras",
        ("VCL3D/DeepDepthDenoising", "kzampog/cilantro", "neycyanshi/DDRNet"),
        other_cameras,
        "90efa0cb6a65281c",
    ),
    Part("recordings", ("IntelRealSense/librealsense", "etiennedub/pyk4a", PCL), recordings, "3dd86920b4fb472a"),
    Part("head-model", ("ICT-VGL/ICT-FaceKit",), head_model, "2dc75a032ca0ec40"),
)


def digest(folder: Path) -> str:
    """Of what the files hold, however they are encoded. Of the head model, of its triangles alone."""
    total = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        if path.suffix == ".png":
            total.update(np.ascontiguousarray(parse_scan(path)))
        elif path.suffix == ".ply":
            total.update(np.ascontiguousarray(_surface(path).points, np.float32))
        elif path.suffix == ".csv":
            total.update(" ".join(path.read_text().split()).encode())
        elif path.suffix == ".npz":
            total.update(np.ascontiguousarray(np.load(path)["triangles"], np.int32))
        elif path.suffix in (".bag", ".mkv", ".pcd"):
            total.update(path.read_bytes())
    return total.hexdigest()[:16]


def lay_out(part: Part, checkouts: Path, out: Path) -> str:
    """What became of it: "ok", or what is wrong. A folder that is there already is only checked."""
    folder, clones = out / part.folder, {name: checkouts / name.partition("/")[2] for name in part.repositories}
    if not folder.exists():
        if absent := [f"git clone https://github.com/{n} {path}" for n, path in clones.items() if not path.is_dir()]:
            return "not laid out; first run: " + "; ".join(absent)
        partial = out / f".{part.folder}.partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        try:
            part.write(partial, *clones.values())
        except (OSError, ValueError, InputError) as error:
            shutil.rmtree(partial)
            return f"not laid out: {error}"
        for clone in clones.values():
            for licence in filter(Path.is_file, clone.glob("LICEN[CS]E*")):
                _copy(licence, partial / f"LICENSE.{clone.name}")
        partial.rename(folder)
    return (
        "ok" if digest(folder) == part.digest else "laid out, but it differs from the data behind the manual's figures"
    )


def _find(checkout: Path, name: str) -> Path:
    """For what has moved about within its repository."""
    if (found := min(checkout.rglob(name), default=None)) is None:
        raise FileNotFoundError(f"there is no {name} under {checkout}")
    return found


def _surface(path: Path) -> Surface:
    surface = parse_scan(path)
    assert isinstance(surface, Surface)
    return surface


def _projected(path: Path, camera: Camera) -> Array:
    """A camera's cloud, in metres, back on its 640 x 480 pixels in millimetres."""
    points = _surface(path).points.astype(np.float64)
    points = 1000 * points[np.isfinite(points).all(axis=1) & (points[:, 2] > 0)]
    pixels = camera.project(points).round().astype(int)
    inside, depth = ((pixels >= 0) & (pixels < (640, 480))).all(axis=1), np.zeros((480, 640))
    depth[pixels[inside, 1], pixels[inside, 0]] = points[inside, 2].round()
    return depth


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def _png(path: Path, counts: Array) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".png", counts.astype(np.uint16, order="C"))[1].tobytes())


def _camera(folder: Path, values: dict[str, float]) -> None:
    (folder / "camera.json").write_text(json.dumps(values) + "\n")


def main() -> None:
    usual = os.environ.get("DEPTHGATE_TEST_DATA", Path(__file__).resolve().parents[2] / "shared" / "data")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("--out", type=Path, default=usual, help="by default, where the tests look: %(default)s")
    arguments, good = parser.parse_args(), True
    for part in PARTS:
        outcome = lay_out(part, arguments.checkouts, Path(arguments.out))
        print(f"{part.folder}: {outcome}", flush=True)
        good &= outcome == "ok"
    print(f"in no public repository, so their tests skip: {NOT_PUBLIC}")
    sys.exit(not good)


if __name__ == "__main__":
    main()
