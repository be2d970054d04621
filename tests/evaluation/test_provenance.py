import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from depthgate.models import read_model, save_model
from depthgate.simulation.dataset import Plan
from depthgate.simulation.heads import load_heads
from depthgate_adapters.datasets import Entry, open_dataset
from depthgate_adapters.datasets.writing import write_dataset
from depthgate_daemon.cli.main import build_app
from depthgate_evaluation import evaluate
from depthgate_evaluation.provenance import TRAINED_ON, describe_data, describe_model
from depthgate_evaluation.splits import Split

PLAN = Plan(14, 1, occluded_share=0, max_yaw_deg=10, seed=33)


def written(folder, plan):
    list(write_dataset(load_heads(), plan, folder, "png"))
    return open_dataset(folder)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return written(tmp_path_factory.mktemp("provenance") / "scans", PLAN)


@pytest.fixture(scope="module")
def model(dataset):
    out = dataset.root.parent / "rcm.npz"
    arguments = ["train", str(dataset.root), "--method", "rcm", "--split", "1/7", "--out", str(out)]
    assert CliRunner().invoke(build_app(), arguments, catch_exceptions=False).exit_code == 0
    return out


@given(st.integers(2, 9), st.integers(9, 40), st.integers(0, 99))
def test_folds_are_even_and_hold_each_person_once(folds, people, seed):
    entries = [Entry(Path(f"{i}.png"), f"p{i % people}") for i in range(2 * people)]
    dealt = [Split(fold + 1, folds, seed).test_people(entries) for fold in range(folds)]
    assert sorted(name for fold in dealt for name in fold) == sorted({entry.person for entry in entries})
    assert max(map(len, dealt)) - min(map(len, dealt)) <= 1
    assert Split(1, folds, seed).test_people(entries[::-1]) == dealt[0]


def test_a_model_is_flagged_on_its_training_people_but_not_on_its_split(dataset, model):
    apart, mixed = (evaluate(dataset, "rcm", model=model, split=split) for split in ("1/7", "2/7"))
    assert (apart.summary["people"], apart.summary["model"]["test_people_in_training"]) == (2, 0)
    assert "trained" not in str(apart) and "trained on 2 of the 2 test people" in str(mixed)
    assert apart.summary["settings"]["split"] == "1/7" and json.dumps(apart.summary)
    assert b"sim-00" not in b"".join(array.tobytes() for array in read_model("rcm", model).arrays.values())


def test_the_same_people_are_told_from_others_of_the_same_name(model, tmp_path):
    again = written(tmp_path / "again", replace(PLAN, people=4, probes=0, sensors=("stereo",)))
    others = written(tmp_path / "others", replace(PLAN, people=4, probes=0, seed=34))
    names = {entry.person for entry in again.entries}
    assert describe_model("rcm", model, again, names)["test_names_in_training"] >= 2
    assert describe_model("rcm", model, others, names)["test_names_in_training"] == 0


def test_a_model_without_a_record_is_not_taken_to_be_clean(dataset, model, tmp_path):
    parts = read_model("rcm", model).parts()
    save_model(tmp_path / "old.npz", "rcm", {name: part for name, part in parts.items() if name != TRAINED_ON})
    assert "does not record" in str(evaluate(dataset, "rcm", model=tmp_path / "old.npz", split="1/7"))


def test_the_digest_follows_content_and_labels_but_not_place_or_order(dataset, tmp_path):
    def digest(entries):
        return describe_data(dataset, entries)["digest"]

    entries = open_dataset(shutil.copytree(dataset.root, tmp_path / "copy")).entries
    seen = {digest(dataset.entries)}
    assert digest(entries[::-1]) in seen
    seen.add(digest([replace(entries[0], person="other"), *entries[1:]]))
    for changed in (entries[0].path, entries[0].mask, tmp_path / "copy/camera.json"):
        changed.write_bytes(changed.read_bytes() + b" ")
        seen.add(digest(entries))
    assert len(seen) == 5


def test_simulated_scans_are_known_by_their_mark_or_by_the_older_manifest(dataset, tmp_path):
    copy = open_dataset(shutil.copytree(dataset.root, tmp_path / "copy"))
    for name, simulated in (("simulated.json", True), ("manifest.csv", False)):
        (copy.root / name).unlink()
        assert describe_data(copy, copy.entries)["simulated"] is simulated
