"""Model files that release 0.1 made, and the command that makes the face search."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from depthgate import Recogniser, load_method
from depthgate.models import read_model
from depthgate.papers.registration.search import FaceSearch
from depthgate.stages import Zone
from depthgate_daemon.cli.main import build_app

RELEASE = "cb4b2e4"


@pytest.mark.parametrize("name", ["thesis", "parts", "rcm"])
def test_a_released_model_still_recognises(name, tmp_path, scan_of):
    command = ["git", "show", f"{RELEASE}:pipeline/depthgate/models/{name}.npz"]
    (tmp_path / "old.npz").write_bytes(subprocess.check_output(command, cwd=Path(__file__).parent))
    recogniser = Recogniser(load_method(name, tmp_path / "old.npz"))
    for number in range(3):
        recogniser.enroll(str(number), [scan_of(number, 99, "laser").frame])
    assert recogniser.identify(scan_of(1, 0, "laser").frame).candidates[0].person == "1"
    assert recogniser.identify(scan_of(7, 0, "laser").frame).person is None


def test_a_search_trained_afresh_finds_a_face(tmp_path, scan_of):
    arguments = ["train", "--search", "--effort", "0.03", "--out", str(tmp_path / "search.npz")]
    assert CliRunner().invoke(build_app(), arguments, catch_exceptions=False).exit_code == 0
    seen = scan_of(0, 0, "laser")
    found = FaceSearch(read_model("search", tmp_path / "search.npz")).find(seen.frame, Zone())
    assert np.linalg.norm(found.pose[:3, 3] - seen.truth.pose[:3, 3]) < 8
