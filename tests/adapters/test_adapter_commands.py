import json
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from adapters import scan_bytes
from depthgate import Camera, Frame, Recogniser
from depthgate.errors import InputError
from depthgate.simulation.dataset import Plan, Shot, simulate, take
from depthgate.simulation.heads import load_heads
from depthgate.simulation.people import draw_person
from depthgate.simulation.sensors import SENSORS
from depthgate.stages import Zone
from depthgate_adapters.datasets import open_dataset
from depthgate_adapters.formats import read_frame
from depthgate_adapters.sources import replay
from depthgate_daemon.cli.diagnostics import Sample, check_sensor
from depthgate_daemon.cli.main import build_app

SMALL = ("--people", 2, "--probes", 1, "--occluded-share", 1, "--occluder", "hand", "--seed", 5)
LAYOUTS = {"bnt": ("BosphorusDB", "bosphorus"), "abs": ("FRGC-2.0-dist", "frgc"), "umb": ("UMBDB", "umb")}


def run(*arguments, status=0):
    result = CliRunner().invoke(build_app(), [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture(scope="module")
def recogniser():
    return Recogniser()


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    run("simulate", folder := tmp_path_factory.mktemp("people"), *SMALL)
    return folder


@pytest.mark.parametrize("kind", ["png", "bnt", "abs", "umb", "wrl", "ply"])
def test_a_simulated_dataset_reads_back_with_its_truth(tmp_path, recogniser, kind):
    assert run("simulate", tmp_path, "--format", kind, *SMALL)[0]["scans"] == 4
    clear, covered = (entry.load() for entry in open_dataset(tmp_path).entries[:2])
    assert (clear.role, covered.role, covered.condition, covered.person) == ("gallery", "probe", "hand", "sim-0001")
    assert len(clear.truth.landmarks_mm) == 16 and covered.truth.occluded > 0.03
    assert np.linalg.norm(recogniser.observe(clear.frame).nose_mm - clear.truth.landmarks_mm["nose_tip"]) < 5
    if kind not in ("wrl", "ply"):  # what the mask marks, round the nose, is in front of the face
        near_nose = np.linalg.norm(covered.frame.points_mm() - covered.truth.landmarks_mm["nose_tip"], axis=-1) < 90
        depth = covered.frame.depth_mm()
        assert np.median(depth[near_nose & covered.truth.occluder]) < np.median(
            depth[near_nose & ~covered.truth.occluder]
        )
    if kind in LAYOUTS:
        database = open_dataset(tmp_path / LAYOUTS[kind][0])
        assert database.kind == LAYOUTS[kind][1]
        assert [e.path for e in database.gallery()] == [e.path for e in open_dataset(tmp_path).gallery()]


def test_simulate_gives_the_same_files_on_two_processes_and_overwrites_nothing(people, tmp_path):
    command = [sys.executable, "-m", "depthgate_daemon", "simulate", tmp_path, *map(str, SMALL), "--jobs", "2"]
    subprocess.run(command, check=True)
    files = [path.relative_to(people) for path in people.rglob("*.*")]
    assert len(files) == 15 and all((people / f).read_bytes() == (tmp_path / f).read_bytes() for f in files)
    with pytest.raises(InputError, match="not empty"):
        run("simulate", tmp_path, *SMALL)


def test_each_sensors_pngs_keep_their_own_camera(tmp_path):
    run("simulate", tmp_path, "--people", 1, "--probes", 2, "--sensor", "stereo,laser")
    scans = simulate(load_heads(), Plan(people=1, probes=2, sensors=("stereo", "laser")))
    for entry, scan in zip(open_dataset(tmp_path).entries, scans, strict=True):
        frames = entry.load().frame, scan.frame
        read, made = (frame.crop_around(scan.truth.pose[:3, 3], 60).points_mm() for frame in frames)
        np.testing.assert_allclose(read, made, atol=1e-3)


def test_inspect_draws_a_face_and_says_where_it_is(people, tmp_path):
    entry = open_dataset(people).entries[1]
    (facts,) = run("inspect", entry.path, "--out", tmp_path / "a.png")
    assert np.linalg.norm(facts["nose_mm"] - entry.load().truth.landmarks_mm["nose_tip"]) < 11.5
    assert facts["occluded"] == pytest.approx(entry.occluded, abs=0.15)
    red, green, blue = np.asarray(Image.open(tmp_path / "a.png").convert("RGB"), int)[:, 1050:].T
    assert np.sum((red > green + 60) & (green > blue)) > 1000  # the mask's orange
    with pytest.raises(InputError, match="would be lost"):
        run("inspect", entry.path, "--out", entry.path)


def test_inspect_without_a_face(test_data, tmp_path):
    (facts,) = run("inspect", test_data / "recordings/realsense_d435.bag", "--frame", 1, "--out", tmp_path / "a.svg")
    assert facts["nose_mm"] is None and (tmp_path / "a.svg").stat().st_mode & 0o777 == 0o600


def test_record_copies_part_of_a_replay(people, tmp_path):
    assert run("record", tmp_path / "a.mcap", "--replay", people, "--frames", 3)[0]["frames"] == 3
    for copy, original in zip(replay(tmp_path / "a.mcap"), list(replay(people))[:3], strict=True):
        assert np.array_equal(copy.frame.depth, original.frame.depth) and copy.frame.camera == original.frame.camera


def test_a_recording_that_is_terminated_can_be_read(tmp_path):
    command = [sys.executable, "-m", "depthgate_daemon", "record", tmp_path / "a.mcap", "--camera", "simulated"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while process.poll() is None and not any(p.stat().st_size > 10_000 for p in tmp_path.rglob("bag.mcap")):
            time.sleep(0.1)
        process.send_signal(signal.SIGTERM)
        said = process.communicate()[0].decode()
    captures = list(replay(tmp_path / "a.mcap"))
    assert process.returncode == 0 and f"saved {len(captures)} frames" in said and all(c.frame for c in captures)


def test_doctor_passes_a_good_install_and_fails_an_unreadable_sensor(people, tmp_path):
    findings = {f["check"]: f for f in run("doctor", "--replay", people)}
    assert [findings[check]["status"] for check in ("method default", "face", "distance", "noise")] == ["ok"] * 4
    assert 500 < findings["distance"]["value"] < 1000
    assert "No such file" in run("doctor", "--replay", tmp_path / "a.bag", status=1)[-1]["detail"]


def test_doctor_says_what_to_change_about_a_far_slow_noisy_camera():
    sensor = replace(SENSORS["stereo"], distance_mm=(1400, 1400))
    scan = take(draw_person(load_heads(), 0, 0), Shot(sensor), np.random.default_rng(0))
    findings = check_sensor(Sample([scan.frame] * 3, [0, 0.2, 0.4]), Zone())
    advice = {finding.check: finding.advice for finding in findings if finding.status == "warning"}
    assert "USB 3" in advice["frame rate"] and "stand within 1,341 mm" in advice["distance"] and advice["noise"]


@pytest.mark.parametrize("distance_mm", [600, 1000])
def test_doctor_measures_the_noise_and_not_the_hand(distance_mm):
    shot = Shot(replace(SENSORS["stereo"], distance_mm=(distance_mm, distance_mm)), occluders=("hand",))
    scan = take(draw_person(load_heads(), 0, 0), shot, np.random.default_rng(0))
    *_, noise = check_sensor(Sample([scan.frame]), Zone())
    assert noise.value == pytest.approx(3.6 * (distance_mm / 1000) ** 2, abs=0.7)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_doctor_names_the_rotation_that_sets_real_people_upright(test_data, degrees):
    for folder in ("real-faces/person2", "real-faces-covered/person5", "other-cameras/standing", "mannequin"):
        sample = Sample.take(replay(test_data / folder, rotate=(360 - degrees) % 360), live=False)
        sample.frames = sample.frames[-45::4]
        named = [finding.value for finding in check_sensor(sample, Zone()) if finding.check == "rotate"]
        assert named == ([degrees] if degrees else []), folder


def test_doctor_adds_to_the_rotation_that_is_set(people):
    (finding,) = (f for f in run("doctor", "--replay", people, "--rotate", 90) if f["check"] == "rotate")
    assert "rotate = 0" in finding["advice"]


def test_doctor_knows_the_cameras_nearest_distance_and_coarse_pixels(test_data):
    frame = read_frame(test_data / "real-faces/person1/26.png")
    advice = {f.check: f.advice for f in check_sensor(Sample([frame], nearest_mm=900), Zone())}
    assert "nothing nearer than 900 mm" in advice["distance"]
    coarse = Frame(frame.depth[::3, ::3], Camera(*frame.camera.as_array() / 3))
    assert "too coarse" in {f.check: f.advice for f in check_sensor(Sample([coarse]), Zone())}["face"]


def test_doctor_reports_an_external_sensors_scale_and_a_damaged_gallery(save):
    config = save("c.toml", 'gallery = "g.db"\n[[sensors]]\nname = "far"\nexternal = true\n')
    save("g.db.scales", json.dumps({"version": 1, "sensors": {"far": {"focal_length": 0.03, "depth": 0}}}))
    save("g.db", "not a gallery")
    findings = {f["check"]: f["status"] for f in run("doctor", "--config", config, status=1)}
    assert (findings["scale"], findings["gallery"]) == ("warning", "error")


def test_after_compile_no_scan_needs_more_compiled_code(save):
    """In a process of its own, each loop's list of signatures shows what has been compiled or loaded."""
    script = """if True:
        import gc, sys
        from numba.core.registry import CPUDispatcher
        from depthgate_adapters.sources import replay
        from depthgate_daemon.cli.commands.compile import compile_all
        def loaded():
            return {(d.__name__, s) for d in gc.get_objects() if type(d) is CPUDispatcher for s in d.signatures}
        compile_all()
        before = loaded()
        assert before and all(capture.frame for capture in replay(sys.argv[1]))
        print(loaded() - before)"""
    for name, data in scan_bytes.samples().items():
        save(name, data)
    folder = save("camera.json", '{"unit_mm": 1, "fx": 500, "fy": 500}').parent
    assert subprocess.check_output([sys.executable, "-c", script, folder], text=True).strip() == "set()"


def test_doctor_on_a_real_room(test_data):
    sample = Sample.take(replay(test_data / "recordings/realsense_d435.bag"), live=False)
    findings = {finding.check: finding for finding in check_sensor(sample, Zone())}
    assert findings["frame rate"].value == pytest.approx(6, abs=0.1)
    assert findings["face"].status == "warning" and 4 < findings["noise"].value < 15
