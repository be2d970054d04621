"""How surprising a likeness would be in a stranger."""

import numpy as np

from depthgate.arrays import Array

LOOK_ALIKE_KEEPS = 0.5


def surprise(over_anyone: Array, over_look_alike: Array) -> Array:
    return np.minimum(over_anyone, over_look_alike)
