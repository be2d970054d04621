import json
import math

import pytest
import relief
from inline_door import InlineDoor
from relief import frame_of

from depthgate.results import ScaleReading
from depthgate_daemon.broker.scales import Scales, scale_file, stored_scales

SHARP = (1e5, 0.0, 0.0, 1e5)


@pytest.fixture
def start(tmp_path):
    def started(kind="camera"):
        door = InlineDoor(relief.load(None), settings={"gallery": str(tmp_path / "gallery.db")}, kind=kind)
        door.policy.scales = Scales()
        door.policy.scales.open(door.policy.config)
        door.connect()
        return door.enroll("1", [frame_of(1)])

    return started


def read(door, errors, precision=SHARP):
    """As a worker would answer, for three people."""
    for person in ("a-person", "b-person", "c-person"):
        task = door.send(frame_of(None))
        task.state = task.state.model_copy(update={"scale_reading": ScaleReading(person, errors, precision)})
        door.answer(task)


def test_an_estimate_is_reported_and_outlasts_a_reconnect_and_a_restart(start, caplog):
    door = start()
    assert door.stream.figures["scale_error"] is None
    read(door, (0.01, -0.03))
    assert "focal length is +1.0% off, and its depth -3.0%" in caplog.text
    door.connect()
    door.policy.scales.close()
    for each in (door, start()):
        assert each.stream.figures["scale_error"] == pytest.approx(-0.03, abs=5e-4)
        metric = each.metrics.registry.get_sample_value(
            "depthgate_sensor_scale_error", {"sensor": "door", "of": "depth"}
        )
        assert metric == each.stream.figures["depth_error"]
        assert each.send(frame_of(1)).arrays["frame/unit_mm"] == pytest.approx(1 / 0.97, abs=1e-3)
    stored = json.loads(scale_file(door.policy.config).read_text())
    assert stored["sensors"].keys() == {"door"} and stored["sensors"]["door"].keys() == {"focal_length", "depth"}
    assert start("paced").stream.figures["scale_error"] is None


def test_a_replay_leaves_no_estimate_for_a_camera_of_its_name(start):
    read(door := start("paced"), (0.03, 0.0))
    door.policy.scales.close()
    assert door.stream.figures["scale_error"] and not stored_scales(door.policy.config)


@pytest.mark.parametrize(
    ("errors", "precision"),
    [
        ((math.nan, 0.0), SHARP),
        ((0.0, math.inf), SHARP),
        ((0.03, 0.0), (math.nan, 0.0, 0.0, 1e5)),
        ((0.03, 0.0), (1e308, 0.0, 0.0, 1e308)),
        ((0.03, 0.0), (-1e5, 0.0, 0.0, 1e5)),
        ((0.03, 0.0), (1e5, 2e5, 2e5, 1e5)),
    ],
)
def test_a_reading_that_is_no_measurement_is_refused(start, errors, precision):
    read(door := start(), errors, precision)
    assert door.stream.figures["scale_error"] is None
    assert door.show(frame_of(1, shot) for shot in range(3)).end() == ["1"]


@pytest.mark.parametrize("text", ["", "{}", '{"version": 1, "sensors": {"door": {"focal_length": NaN, "depth": 0}}}'])
def test_a_damaged_file_is_reported_and_replaced(start, tmp_path, caplog, text):
    (tmp_path / "gallery.db.scales").write_text(text)
    door = start()
    assert "cannot be read" in caplog.text and door.stream.figures["scale_error"] is None
    read(door, (0.03, 0.0))
    door.policy.scales.close()
    assert stored_scales(door.policy.config)["door"].focal_length == pytest.approx(0.03, abs=5e-4)
