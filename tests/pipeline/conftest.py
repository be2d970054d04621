import numpy as np
import pytest

from depthgate import Recogniser, load_method
from depthgate.simulation.dataset import Shot, take
from depthgate.simulation.heads import load_heads
from depthgate.simulation.people import draw_person
from depthgate.simulation.sensors import SENSORS


@pytest.fixture(scope="session")
def default_method():
    return load_method()


@pytest.fixture(scope="session")
def scan_of():
    heads = load_heads()

    def scan_of(number, seed=0, sensor="tof", **shot):
        return take(draw_person(heads, 5, number), Shot(SENSORS[sensor], **shot), np.random.default_rng([number, seed]))

    return scan_of


@pytest.fixture(scope="session")
def six_enrolled(default_method, scan_of):
    recogniser = Recogniser(default_method)
    for number in range(6):
        recogniser.enroll(str(number), [scan_of(number, 99).frame])
    return recogniser
