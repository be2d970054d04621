import numpy as np
import pytest

from depthgate.errors import InputError
from depthgate.simulation.dataset import MAX_OCCLUDED, Plan, simulate, simulate_person
from depthgate.simulation.heads import load_heads
from depthgate.simulation.meshes import Material
from depthgate.simulation.people import draw_person, look_alike
from depthgate.simulation.procedural import ProceduralHeads
from depthgate.simulation.scene import OCCLUDERS
from depthgate.simulation.sensors import SENSORS


def test_a_seed_gives_the_same_scans_in_any_order_and_another_seed_others():
    heads, plan = load_heads(), Plan(people=2, probes=1, seed=3)
    last = list(simulate(heads, plan))[-1]
    assert np.array_equal(last.frame.depth, list(simulate_person(heads, plan, 1))[-1].frame.depth)
    assert not np.allclose(draw_person(heads, 3, 1).neutral, draw_person(heads, 4, 1).neutral, atol=1)


@pytest.mark.parametrize("sensor", SENSORS)
def test_the_true_nose_lies_on_the_scan(scan_of, sensor):
    scan = scan_of(0, sensor=sensor, angles_deg=(15, -10, 5))
    assert np.nanmin(np.linalg.norm(scan.frame.points_mm() - scan.truth.landmarks_mm["nose_tip"], axis=-1)) < 4
    assert scan.truth.landmarks_mm["mouth_left"][0] < scan.truth.landmarks_mm["mouth_right"][0]


@pytest.mark.parametrize("occluder", OCCLUDERS)
def test_each_occluder_covers_part_of_the_face(scan_of, occluder):
    truth, clear = scan_of(1, occluders=(occluder,)).truth, scan_of(1).truth
    assert clear.occluded + 0.02 < truth.occluded <= MAX_OCCLUDED
    assert truth.skin.sum() < clear.skin.sum()
    assert not (truth.skin & truth.occluder).any()


def test_stereo_noise_is_correlated_and_grows_with_the_square_of_distance():
    sensor, materials = SENSORS["stereo"], np.full(SENSORS["stereo"].shape, Material.SCENERY, np.uint8)
    near, far = (
        sensor.capture(np.full(sensor.shape, z, np.float32), materials, np.random.default_rng(0)).depth_mm() - z
        for z in (700, 1400)
    )
    assert np.nanstd(near) == pytest.approx(1.8, rel=0.2)
    assert np.nanstd(far) / np.nanstd(near) == pytest.approx(4, rel=0.15)
    assert np.nanmean(far[:, 1:] * far[:, :-1]) / np.nanvar(far) > 0.8


def test_a_look_alike_differs_by_the_stated_share():
    heads, rng = ProceduralHeads(), np.random.default_rng(0)
    person = draw_person(heads, 0)

    def apart(difference):
        return np.mean([np.std(look_alike(person, difference, rng).neutral - person.neutral) for _ in range(15)])

    assert apart(0.3) / apart(1.0) == pytest.approx(0.3, abs=0.08)


def test_a_plan_names_an_unknown_choice():
    with pytest.raises(InputError, match=r"no sensor 'sonar'.*tof"):
        Plan(sensors=("sonar",))


def test_a_checkout_of_the_head_kit_gives_the_same_heads_as_the_packed_file(test_data, tmp_path):
    kit = dict(np.load(test_data / "head-model" / "ict_face_light.npz"))
    jaw = kit["expression_names"].tolist().index("jawOpen")
    shapes = {"generic_neutral_mesh": 0, "identity000": kit["identity"][0], "jawOpen": kit["expression"][jaw]}
    (tmp_path / "FaceXModel").mkdir()
    for name, offset in shapes.items():
        lines = [f"v {x:.5f} {y:.5f} {z:.5f}" for x, y, z in (kit["mean"] + offset) / 10] + ["v 0 0 0", "vt 0 0"]
        lines += [f"f {a}/1 {b}/1 {c}/1" for a, b, c in kit["triangles"] + 1] + ["f 1/1 2/1 24592/1"]
        (tmp_path / "FaceXModel" / f"{name}.obj").write_text("\n".join(lines))
    checkout, packed = load_heads(tmp_path), load_heads(test_data / "head-model" / "ict_face_light.npz")
    first_mode = [heads.neutral(2 * np.eye(1, heads.code_size)[0]) for heads in (checkout, packed)]
    assert np.abs(first_mode[0] - first_mode[1]).max() < 0.01
    assert np.array_equal(checkout.triangles, packed.triangles)


def test_something_else_is_refused_as_a_head_model(tmp_path):
    with pytest.raises(InputError, match="not an ICT-FaceKit"):
        load_heads(tmp_path)
