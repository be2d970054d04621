"""The script that lays out the test data, on stand-in checkouts made from that data in the repositories' layouts."""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from adapters import scan_bytes
from depthgate_adapters.formats import parse_scan, read_frame

SCRIPT = Path(__file__).parents[1] / "scripts" / "lay_out_test_data.py"


def outcomes(checkouts, out):
    lines = subprocess.run([sys.executable, SCRIPT, checkouts, "--out", out], capture_output=True, text=True).stdout
    return dict(line.split(": ", 1) for line in lines.splitlines())


def test_folders_are_laid_out_checked_and_never_left_half_done(test_data, tmp_path):
    def put(name, content):
        (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.read_bytes() if isinstance(content, Path) else content)

    faces, labels = "Intensity-Depth-Face-Alignment/FaceX/test", ""
    for row in csv.DictReader((test_data / "real-faces/manifest.csv").read_text().splitlines()):
        number = int(Path(row["file"]).stem)
        put(f"{faces}/{row['person']}-male/{number}_depth.png", test_data / "real-faces" / row["file"])
        labels += f"{row['person']}-male\\{number} {'0 ' * 20}{row['nose_u']} {row['nose_v']} 0 0\r\n"
    put(f"{faces}/labels.txt", labels.encode())
    for path in test_data.glob("hands/*.png"):
        put(f"hand-recognition/datasets/custom/20210326-{path.name.replace('_', '/')}", path)
    for path in test_data.glob("mannequin/*.png"):
        metres = (parse_scan(path).T / 1e4).astype("<f4")
        put(f"StandardCyborgCocoa/a/sven-ear-to-ear-lo-res/DepthFrames/{path.stem}.ply", b"ply" + metres.tobytes())
    for path in test_data.glob("no-faces/capture*.png"):
        points = read_frame(path).points_mm().reshape(-1, 3) / 1000
        put(f"data/tutorials/pairwise/{path.stem}.pcd", scan_bytes.pcd(points[np.isfinite(points[:, 2])]))
    put("pcl/test/milk_cartoon_all_small_clorox.pcd", test_data / "recordings/pcl_organized_640x480.pcd")
    put("menpo3d/README", b"")
    put("meshmonk/README", b"")

    first = outcomes(tmp_path / "in", tmp_path / "out")
    assert [first[name] for name in ("real-faces", "hands", "mannequin", "no-faces")] == ["ok"] * 4
    assert "no james.obj" in first["meshes"] and "git clone" in first["head-model"]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "hands",
        "mannequin",
        "no-faces",
        "real-faces",
    ]
    for name in ("real-faces/person1/26.png", "hands/230536_30.png", "mannequin/frame-055.png"):
        assert read_frame(tmp_path / "out" / name).camera == read_frame(test_data / name).camera
    shutil.copy(tmp_path / "out/hands/230536_30.png", tmp_path / "out/hands/230536_50.png")
    assert "differs" in outcomes(tmp_path / "in", tmp_path / "out")["hands"]
