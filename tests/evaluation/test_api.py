import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import depthgate_evaluation as lab
from depthgate import Camera, Frame, Recogniser
from depthgate.errors import InputError
from depthgate.simulation.dataset import Plan
from depthgate.simulation.heads import load_heads
from depthgate.stages import Face
from depthgate_adapters.datasets.writing import write_dataset
from depthgate_evaluation.picture import depth_range


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """What the manual's example leaves behind, run on the dataset that the manual says to make."""
    folder, names = tmp_path_factory.mktemp("example"), {}
    manual = (Path(__file__).parents[2] / "docs/evaluation.md").read_text()
    assert "depthgate simulate scans --people 12 --probes 4\n" in manual
    list(write_dataset(load_heads(), Plan(12, 4), folder / "scans", "png"))
    (code,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        exec(code, names)
        yield names


def test_the_example_aligns_a_face(example):
    face, scan = example["face"], example["dataset"].entries[0].load()
    assert face.depth_mm.shape == face.mask.shape == (72, 56) and face.mask.sum() > 2000
    assert np.linalg.norm(face.points_mm() - scan.truth.landmarks_mm["nose_tip"], axis=1).min() < 4


def test_the_example_finds_that_its_own_matcher_is_worse_and_saves_the_report(example):
    test = example["comparison"].tests[0]
    assert (test["figure"], test["second"], test["significant"]) == ("rank1", "profile", True)
    assert test["interval"][0] > 0
    assert "default is better" in Path("results/report.html").read_text()


def test_each_outcome_is_the_recognisers_own(example):
    recogniser, evaluation = Recogniser(), example["default"]
    for (entry,) in evaluation.protocol.references:
        recogniser.enroll(entry.person, [entry.load().frame])
    for entry, row in zip(evaluation.protocol.probes, evaluation.probes, strict=True):
        result = recogniser.identify(entry.load().frame)
        assert (row["outcome"], row["reason"], row["named"]) == (result.outcome, result.reason, result.person)
    assert len({row["outcome"] for row in evaluation.probes}) > 1


def test_only_the_same_probes_are_compared(example):
    with pytest.raises(InputError, match="same dataset, protocol and split"):
        lab.compare(example["default"], lab.evaluate("scans", split="1/6"))


def test_no_face_is_none_and_a_bare_array_is_refused():
    wall = np.full((90, 90), 900, np.uint16)
    assert lab.align(Frame(wall, Camera(400, 400, 45, 45))) is None
    with pytest.raises(InputError, match="not ndarray"):
        lab.align(wall)


def test_a_far_wall_does_not_set_the_pictures_scale():
    depth = np.full((100, 100), 3500.0)
    depth[40:60, 40:60] = np.linspace(700, 780, 20)
    face = Face(np.eye(4), np.array([0, 0, 700.0]), {})
    assert depth_range(depth, face) == depth_range(depth, None) == (700, 780)
    assert depth_range(depth, replace(face, nose_mm=np.array([0, 0, 2000.0]))) == (2000, 2001)
