from dataclasses import replace

import numpy as np
import pytest

from depthgate import Camera, Frame, Recogniser, load_method
from depthgate.methods.mixing import with_default_stages
from depthgate.papers.occlusion.agreement import mask_agreement
from depthgate.papers.occlusion.removal import truly_covered
from depthgate.stages import Face


@pytest.fixture(scope="module")
def scans(scan_of):
    return [scan_of(number, 99, "laser") for number in range(3)], scan_of(1, 3, "laser", occluders=("scarf",))


@pytest.mark.parametrize("name", [
    "thesis:registration=default", "thesis:regions=1,occlusion=default", "rcm:occlusion=default",
    "parts:registration=default,occlusion=default", "rcm:registration=default,occlusion=default",
])  # fmt: skip
def test_a_method_takes_the_defaults_pose_or_mask(name, scans, default_method):
    (gallery, probe), recogniser = scans, Recogniser(name)
    assert recogniser.method.name == name
    assert recogniser.method.version.endswith(default_method.version)
    face, lent = (
        Face.from_arrays(r.observe(probe.frame).to_arrays()) for r in (recogniser, Recogniser(default_method))
    )
    assert np.allclose(face.pose, lent.pose) == ("registration" in name)
    marked = (face.layers["visible"] < 0.5) & np.isfinite(face.layers["surface"])
    assert mask_agreement(marked, truly_covered(face, probe.frame.camera, probe.truth.occluder))[2] > 0.8
    for number, scan in enumerate(gallery):
        recogniser.enroll(str(number), [scan.frame])
    assert recogniser.identify(probe.frame).candidates[0].person == "1"
    assert recogniser.observe(Frame(np.full((90, 90), 900, np.uint16), Camera(400, 400, 45, 45))) is None


@pytest.mark.parametrize(("name", "key"), [("parts", "weights"), ("rcm", "counts")])
def test_a_matcher_without_a_mask_of_its_own_heeds_the_defaults(name, key, scans):
    plain, masked = (Recogniser(f"{name}:registration=default{more}") for more in ("", ",occlusion=default"))
    seen = [each.method.matcher.describe(each.observe(scans[1].frame))[key].sum() for each in (plain, masked)]
    assert seen[1] < 0.95 * seen[0]


def test_another_packages_registration_is_replaced_whole(default_method, scans):
    class Blind:
        gives = frozenset({"surface"})

        def register(self, frame, zone, start=None):
            return None

    theirs = replace(load_method("rcm"), name="theirs", registration=Blind())
    mixed = with_default_stages(theirs, default_method, ["registration"])
    assert Recogniser(mixed).observe(scans[1].frame) is not None
