import csv
import importlib
import json
import re
import shutil
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from pyeer.cmc_stats import get_cmc_curve, load_scores_from_file
from pyeer.eer_stats import calculate_roc, get_eer_values
from typer.testing import CliRunner

from depthgate.errors import InputError, ModelError
from depthgate.simulation.dataset import Plan
from depthgate.simulation.heads import load_heads
from depthgate_adapters.datasets.writing import write_dataset
from depthgate_daemon.cli.main import build_app
from depthgate_evaluation.tables import TABLES

COMMAND = [sys.executable, "-m", "depthgate_daemon"]
METHOD = ["--method", "thesis:regions=1"]


def depthgate(*arguments, status=0):
    done = CliRunner().invoke(build_app(), [*map(str, arguments), "--json"], catch_exceptions=False)
    assert done.exit_code == status, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def evaluate(*arguments, status=0):
    (summary,) = depthgate("evaluate", *arguments, status=status)
    return summary


def column(path):
    return np.loadtxt(path, ndmin=1)


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluation") / "scans"
    list(write_dataset(load_heads(), Plan(6, 4, sensors=("stereo",), occluded_share=0.8, seed=31), folder, "png"))
    list(write_dataset(load_heads(), Plan(1, 0, sensors=("stereo",), seed=30), folder.parent / "other", "png"))
    for number, suffix in product((4, 5, 6), (".png", ".lm3", ".mask.png")):  # mislabelled, so at least two are misses
        shutil.copy(folder.parent / f"other/sim-0001/00{suffix}", folder / f"sim-000{number}/04{suffix}")
    return folder


@pytest.fixture(scope="module")
def first(scans):
    out = scans.parent / "first"
    return evaluate(scans, *METHOD, "--out", out, "--pictures", 1), out


def test_the_figures(first):
    summary, _ = first
    assert (summary["probes"], summary["people"], summary["errors"]) == (24, 6, [])
    assert summary["rank1_interval"][0] < summary["rank1"] <= summary["rank1_interval"][1]
    assert summary["rank1"] > 0.3
    assert summary["dir_at_1pct_fpir"] is summary["vr_at_0.1pct_far"] is None
    assert min(summary["nose_detection"], summary["masks"]["recall"]) > 0.4
    assert summary["decisions"]["strangers_accepted"] == 0
    for grouping in ("by_condition", "by_occluded"):
        assert sum(group["probes"] for group in summary[grouping].values()) == 24


def test_pyeer_gets_the_same_eer_and_cmc_from_the_score_files(first):
    summary, out = first[0], first[1] / "scores"
    _, fmr, fnmr = calculate_roc(column(out / "genuine.txt"), column(out / "impostor.txt"))
    assert get_eer_values(fmr, fnmr)[3] == pytest.approx(summary["eer"])
    assert 0 < summary["eer"] < 0.3
    cmc = get_cmc_curve(load_scores_from_file(out / "cmc-scores.txt", out / "cmc-true-pairs.txt"), 6)
    assert cmc == pytest.approx(summary["cmc"])


def test_the_bob_file_has_claimed_id_real_id_probe_and_score(first):
    out = first[1] / "scores"
    rows = [line.split(" ") for line in (out / "bob-4-column.txt").read_text().splitlines()]
    assert [float(score) for claimed, real, _, score in rows if claimed == real] == column(out / "genuine.txt").tolist()
    assert len({probe for _, _, probe, _ in rows}) == 24


def test_every_miss_is_listed_with_who_won_and_by_how_much(first):
    summary, out = first
    rows, page = list(csv.DictReader((out / "probes.csv").open())), (out / "report.html").read_text()
    misses = [row for row in rows if row["rank"] != "1"]
    assert len(misses) == summary["misses"] == round(24 * (1 - summary["rank1"])) > 1
    assert all(row["outcome"] and row["reason"] and bool(row["miss"]) == (row in misses) for row in rows)
    listed = page.partition('id="misses"')[2].partition("</table>")[0]
    assert f"Misses at rank 1: {len(misses)}" in page and f"Pictures of 1 of the {len(misses)} failures" in page
    assert all(row["file"] in listed for row in misses)
    for row in (row for row in misses if row["miss"] == "outscored"):
        assert row["winner"] == row["rival"] != row["person"] and row["winner"] in listed
        assert float(row["margin"]) == pytest.approx(float(row["own_score"]) - float(row["rival_score"]), abs=1e-5)


def test_several_methods_give_one_report_and_the_earlier_result_is_kept(scans, first, tmp_path):
    out = shutil.copytree(first[1], tmp_path / "out")
    arguments = [scans, *METHOD, "--method", "default", *METHOD, "--out", out, "--pictures", 0]
    *evaluations, comparison = depthgate("evaluate", *arguments)
    assert comparison["methods"] == [f"{METHOD[1]} (1)", "default", f"{METHOD[1]} (2)"]
    assert [each["scans_from_cache"] for each in evaluations] == [30, 0, 30]
    same = [test for test in comparison["tests"] if "default" not in (test["first"], test["second"])]
    assert same and all((test["difference"], test["p_value"]) == (0, 1) for test in same)
    page = (out / "report.html").read_text()
    links = re.findall(r'href="(methods/.*?)"', page)
    assert "Paired tests" in page and len(links) == 3 and all((out / link).is_file() for link in links)
    depthgate("evaluate", *arguments)
    (earlier,) = out.glob("earlier/*/")
    assert json.loads((earlier / "summary.json").read_text()) == first[0]
    assert (earlier / "scores/genuine.txt").is_file() and not (out / "probes.csv").exists()


def test_a_simulated_bosphorus_folder_says_so_and_has_its_masks(tmp_path):
    list(write_dataset(load_heads(), Plan(2, 1, sensors=("tof",), occluded_share=1, seed=32), tmp_path / "made", "bnt"))
    folder = (tmp_path / "made/BosphorusDB").rename(tmp_path / "moved")
    summary = evaluate(folder, "--protocol", "occlusion", "--true-masks", "--out", tmp_path / "out", "--pictures", 0)
    assert summary["data"]["simulated"] and summary["masks"]["recall"] > 0.5
    assert "Not comparable: these scans are simulated" in (tmp_path / "out/report.html").read_text()


def test_only_the_user_can_read_the_output(first):
    written = [path for path in (first[1], *first[1].rglob("*")) if path.name != ".gitignore"]
    assert {"report.html", "cache", "failure-0.png"} <= {path.name for path in written}
    assert [path for path in written if path.stat().st_mode & 0o077] == []


def test_a_killed_run_resumes_to_the_same_scores(scans, first, tmp_path):
    with subprocess.Popen([*COMMAND, "evaluate", scans, *METHOD, "--out", tmp_path], stderr=subprocess.DEVNULL) as run:
        while len(list(tmp_path.glob("cache/*.npz"))) < 3 and run.poll() is None:
            time.sleep(0.01)
        run.kill()
    next(tmp_path.glob("cache/*.npz")).write_bytes(b"PK cut short")
    assert evaluate(scans, *METHOD, "--out", tmp_path, "--pictures", 0)["scans_from_cache"] >= 2
    assert (tmp_path / "scores/impostor.txt").read_text() == (first[1] / "scores/impostor.txt").read_text()


def test_a_local_dask_cluster_gives_the_same_scores(scans, first, tmp_path):
    arguments = [
        "evaluate",
        scans,
        *METHOD,
        "--out",
        tmp_path,
        "--dask",
        "local",
        "--jobs",
        "2",
        "--json",
        "--pictures=0",
    ]
    summary = json.loads(subprocess.run([*COMMAND, *arguments], check=True, stdout=subprocess.PIPE).stdout)
    assert summary == first[0]
    assert (tmp_path / "scores/bob-4-column.txt").read_text() == (first[1] / "scores/bob-4-column.txt").read_text()


def test_another_matcher_reuses_the_registrations_but_not_the_scores(scans, first, tmp_path):
    shutil.copytree(first[1] / "cache", tmp_path / "cache")
    summary = evaluate(scans, "--method", "thesis:regions=1,matcher=depth", "--out", tmp_path, "--pictures", 0)
    assert summary["scans_from_cache"] == 30
    assert column(tmp_path / "scores/genuine.txt").tolist() != column(first[1] / "scores/genuine.txt").tolist()


def test_the_manuals_matcher_works_and_is_scored_afresh_after_an_edit(scans, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/reference/plug-ins.md").read_text()
    source = next(code for code in re.findall(r"```python\n(.*?)```", manual, re.DOTALL) if "MyMatcher" in code)
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    (tmp_path / "mine-1.dist-info/entry_points.txt").write_text("[depthgate.matchers]\nmine = my_package:MyMatcher\n")
    monkeypatch.syspath_prepend(tmp_path)

    def with_source(code):
        (tmp_path / "my_package.py").write_text(code)
        sys.modules.pop("my_package", None)
        importlib.invalidate_caches()
        return evaluate(scans, "--method", "default:matcher=mine", "--out", tmp_path / "out", "--pictures", 0)

    assert with_source(source)["rank1"] > 0.5
    backwards = with_source(source.replace("-np.nanmedian", "np.nanmedian"))
    assert backwards["rank1"] < 0.2 and backwards["scans_from_cache"] == 30
    with pytest.raises(ModelError, match="lacks enrol;"):
        with_source(source.replace("def enrol(", "def enroll_person("))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["sim-0001/00.png"], "it is one scan"),
        ([".", "--protocol", "occlusion"], "bosphorus file names and no manifest"),
        ([".", "--out", "manifest.csv"], "need a folder"),
        ([".", "--split", "6/5"], "a split is K/N"),
        ([".", "--split", "1/7"], "needs at least 7 people"),
    ],
)
def test_a_usual_mistake_is_named(scans, monkeypatch, arguments, cause):
    monkeypatch.chdir(scans)
    with pytest.raises(InputError, match=cause):
        evaluate(*arguments)


def test_a_changed_file_is_read_again_and_names_stay_text(scans, tmp_path):
    copy, out = shutil.copytree(scans, tmp_path / "scans"), tmp_path / "out"
    rows = list(csv.DictReader((copy / "manifest.csv").open()))[:10]
    with (copy / "manifest.csv").open("w") as file:
        lines = [[row["file"], f"=<b>{row['person']}", row["role"], "<script>"] for row in rows]
        csv.writer(file).writerows([["file", "person", "role", "condition"], *lines])
    evaluate(copy, *METHOD, "--out", out)
    (copy / rows[1]["file"]).write_bytes(b"no longer a scan")
    summary = evaluate(copy, *METHOD, "--out", out, status=1)
    assert (summary["scans_from_cache"], len(summary["errors"]), summary["probes"]) == (9, 1, 8)
    assert summary["rank1"] <= 7 / 8
    assert "<script>" not in (out / "report.html").read_text()
    assert all(row["person"].startswith("'=") for row in csv.DictReader((out / "probes.csv").open()))


def test_all_against_all_leaves_out_each_scan_with_itself(scans, tmp_path):
    summary = evaluate(scans, "--protocol", "all-against-all", "--out", tmp_path)
    assert (summary["method"], summary["references"], summary["decisions"]) == ("default", 30, None)
    assert len(column(tmp_path / "scores/genuine.txt")) == 30 * 4
    assert summary["rank1"] > 0.7


def test_true_labels_find_every_nose(scans):
    summary = evaluate(scans, *METHOD, "--true-landmarks", "--true-masks")
    assert summary["failures_to_acquire"] == 0
    assert summary["nose_detection"] > 0.9


def test_the_tables_are_made_and_then_resumed(tmp_path):
    names = [name for name in TABLES if name != "krizaj-1"]
    arguments = ["tables", "--people", 2, "--out", tmp_path, *(part for name in names for part in ("--only", name))]
    made = depthgate(*arguments)
    assert [table["table"] for table in made] == names
    assert all(len(row) == len(table["headings"]) for table in made for row in table["rows"])
    assert made[-1]["rows"][0][:3] == ["Neutral", "100.0", "100.0"]
    stamps = {path: path.stat().st_mtime_ns for path in (tmp_path / "cache").iterdir()}
    assert depthgate(*arguments) == made
    assert stamps == {path: path.stat().st_mtime_ns for path in (tmp_path / "cache").iterdir()}
    assert "### Table 7.5." in (tmp_path / "tables.md").read_text()
