"""How steady the default method's pose is, and how true its mask, on the frozen simulated populations.

python benchmarks/registration.py [PEOPLE]

A pose is compared with the same person's at enrolment, on faces at least half visible and turned by up to 45 degrees.
"""

import sys
from collections import defaultdict

import numpy as np

from depthgate import Recogniser
from depthgate.default.training.examples import cell_labels
from depthgate.geometry.grid import OUTLINE
from depthgate.geometry.rigid import angle_between_deg, invert
from depthgate.simulation.dataset import Plan, simulate_person
from depthgate.simulation.sites import FROZEN


def main(people: int) -> None:
    recogniser, errors = Recogniser(), defaultdict(list)
    both = marked = covered = 0
    for site in FROZEN.values():
        plan = Plan(probes=4, sensors=("laser", "tof"), max_yaw_deg=45, seed=site.seed)
        for number in range(people):
            enrolment, *probes = simulate_person(site.population, plan, number)
            enrolled = recogniser.observe(enrolment.frame)
            for scan in probes:
                face, error = recogniser.observe(scan.frame), (np.inf, np.inf)
                if face and enrolled:
                    then, now = invert(enrolment.truth.pose) @ enrolled.pose, invert(scan.truth.pose) @ face.pose
                    error = np.linalg.norm(then[:3, 3] - now[:3, 3]), angle_between_deg(then, now)
                    read = OUTLINE & np.isfinite(face.layers["surface"])
                    truth = cell_labels(scan.frame, scan.truth, face.pose, face.layers)[1][read]
                    found = face.layers["visible"][read] < 0.5
                    both, marked, covered = both + (truth & found).sum(), marked + found.sum(), covered + truth.sum()
                if scan.truth.occluded <= 0.5:
                    errors[scan.condition if scan.condition in ("neutral", "expression", "pose") else "occluded"] += [
                        error
                    ]
    for name, found in (errors | {"all": [error for some in errors.values() for error in some]}).items():
        within = [f"{np.mean(np.max(found, axis=1) <= limit):.1%} within {limit}" for limit in (3, 5)]
        print(f"{name:10} {len(found):4} scans, median mm and degrees {np.median(found, axis=0).round(1)}:", *within)
    print(f"mask precision {both / marked:.3f}, recall {both / covered:.3f}, F1 {2 * both / (marked + covered):.3f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 80)
