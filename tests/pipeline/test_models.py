"""Model files, and the commands that make them."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from depthgate import Recogniser, load_method
from depthgate.errors import ModelError
from depthgate.models import FORMAT_VERSION, read_model, save_model

needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="the `train` extra is not installed")


def depthgate(*arguments):
    command = [Path(sys.executable).with_name("depthgate"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans") / "site"
    assert depthgate("simulate", folder, "--people", 6, "--probes", 4).returncode == 0
    return folder


def test_a_model_keeps_its_arrays_and_its_digest_follows_them(tmp_path):
    for name, value in (("a", 1), ("b", 2)):
        save_model(tmp_path / name, "kind", {"part": {"x": np.array([value])}})
    a, b = read_model("kind", tmp_path / "a"), read_model("kind", tmp_path / "b")
    assert a.parts() == {"part": {"x": [1]}}
    assert a.digest != b.digest


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"format": FORMAT_VERSION, "kind": "default", "x": np.array([object()])}, "not a readable"),
        ({"format": FORMAT_VERSION + 1, "kind": "default"}, "upgrade depthgate"),
        ({"format": FORMAT_VERSION, "kind": "thesis"}, "is for thesis"),
        ({"format": FORMAT_VERSION, "kind": "default"}, "incomplete"),
        ({"x": 1}, "not a readable"),
    ],
)
def test_a_pickled_newer_or_foreign_model_is_refused(tmp_path, arrays, cause):
    np.savez(tmp_path / "model.npz", **arrays)
    with pytest.raises(ModelError, match=cause):
        load_method("default", tmp_path / "model.npz")


def test_a_calibrated_model_shifts_the_rule_by_what_was_reported(dataset, tmp_path, default_method, scan_of):
    out = tmp_path / "site.npz"
    report = json.loads(depthgate("calibrate", dataset, "--out", out, "--json").stdout)
    low, high = report["after"]["genuine"]["interval"]
    assert low <= report["after"]["genuine"]["share"] <= high
    assert report["after"]["strangers"]["share"] == 0
    evidence = default_method.matcher.describe(Recogniser(default_method).observe(scan_of(0).frame))
    index = default_method.matcher.index([default_method.matcher.enrol(evidence)])
    before, after = (m.matcher.score(evidence, index).surprise for m in (default_method, load_method("default", out)))
    assert after - before == pytest.approx(report["shift"])
    assert "exists already" in depthgate("calibrate", dataset, "--out", out).stderr


@needs_torch
def test_training_on_a_dataset_changes_only_the_matcher_and_still_recognises(dataset, tmp_path, scan_of):
    out = tmp_path / "site.npz"
    done = depthgate("train", dataset, "--out", out)
    assert done.returncode == 0, done.stderr
    trained, packaged = read_model("default", out), read_model("default")
    assert np.array_equal(trained.arrays["finder/onnx"], packaged.arrays["finder/onnx"])
    assert not np.array_equal(trained.arrays["matcher/state/block_bias"], packaged.arrays["matcher/state/block_bias"])
    recogniser = Recogniser(load_method("default", out))
    recogniser.enroll("first", [scan_of(0, 99).frame])
    assert [recogniser.identify(scan_of(number).frame).person for number in (0, 1)] == ["first", None]


@needs_torch
@pytest.mark.parametrize("parts", [("shape", "sieve", "finder", "inspector"), ("matcher",)])
def test_training_from_the_simulator_replaces_the_chosen_parts(tmp_path, parts):
    out = tmp_path / "model.npz"
    done = depthgate("train", "--out", out, "--effort", 0.0001, "--jobs", 1, *(f"--only={part}" for part in parts))
    assert done.returncode == 0, done.stderr
    trained, packaged = read_model("default", out).arrays, read_model("default").arrays
    changed = {name.partition("/")[0] for name in packaged if not np.array_equal(trained[name], packaged[name])}
    assert changed == set(parts)


@pytest.mark.parametrize(("stored", "applied"), [(3.0, 0.0), (-2.0, -2.0)])
def test_a_model_calibrated_by_version_1_loads_and_is_never_more_lenient(
    tmp_path, default_method, scan_of, stored, applied
):
    parts = {name: part for name, part in read_model("default").parts().items() if name != "prior"}
    calibration = {"shift": np.array(stored), "method": np.array("default")}
    save_model(tmp_path / "site.npz", "default", parts | {"calibration": calibration})
    evidence = default_method.matcher.describe(Recogniser(default_method).observe(scan_of(0).frame))
    index = default_method.matcher.index([default_method.matcher.enrol(evidence)])
    calibrated = load_method("default", tmp_path / "site.npz")
    before, after = (method.matcher.score(evidence, index).surprise for method in (default_method, calibrated))
    assert after - before == pytest.approx(applied, abs=1e-4)
    assert calibrated.scale_measuring is not None
