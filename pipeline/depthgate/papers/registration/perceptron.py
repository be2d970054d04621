"""The one kind of classifier that the face search uses."""

from dataclasses import dataclass

import numpy as np

from depthgate.arrays import Array, Arrays


@dataclass(frozen=True, eq=False)
class Perceptron:
    """One hidden layer of rectifiers. Each array has its biases last."""

    hidden: Array
    output: Array

    def log_odds(self, measures: Array) -> Array:
        """For each row."""
        return np.maximum(measures @ self.hidden[:-1] + self.hidden[-1], 0) @ self.output[:-1] + self.output[-1]

    def to_arrays(self) -> Arrays:
        return {"hidden": self.hidden, "output": self.output}
