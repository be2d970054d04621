"""How surprising a score is, for the papers' matchers, whose scores have no meaning by themselves.

The probe is also scored, under the same mask, against a packaged cohort of strangers. That alone would let people
in: real faces from one sensor resemble each other far more than they resemble the cohort. So strangers are assumed
to score well above the cohort until the other enrolled people show that they do not.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from depthgate.arrays import Array
from depthgate.stages import Scores

COHORT_SIZE = 100
MIN_VISIBLE = 0.25
FREEDOM = 20.0
"""Of the tail, with nobody else enrolled; also how many enrolled people the expected spread counts for."""
MAX_FREEDOM = 35.0
"""However many are enrolled, the tail stays heavier than a normal one: some strangers are look-alikes."""
# The rest are in the cohort's standard deviations, and were set on simulated sites.
KINSHIP, KINSHIP_DEVIATION = 1.0, 0.5
"""What a stranger may share with one enrolled person and with no other, such as an age or a sensor."""
SPREAD = 1.2
"""The least allowed for in one probe's scores against strangers: covered faces give a heavy tail."""
TYPICAL_LEAD = 8.0
"""Of the right person over strangers, with the whole face seen."""


def standardised(scores: Array, cohort: Array) -> Array:
    return (scores - cohort.mean()) / max(float(cohort.std()), 1e-6)


@dataclass(frozen=True)
class ImpostorPrior:
    """How far above the cohort a site's strangers may score with a matcher, before anyone enrolled has been heard."""

    shift: float
    deviation: float
    same_person: float
    """Two whole views that are less alike than this are of two people."""

    def two_people(self, standard: float, overlap: float) -> bool:
        """From one view's `standardised` score against another, and the share of the face that both show."""
        return overlap > MIN_VISIBLE and standard < self.same_person * overlap

    def judge(self, standard: Array, visible: float, values: Array | None = None) -> Scores:
        """From `standardised` scores and the share of the face that was compared. `values` may rank instead.

        The tail is Student's, fitted to the enrolled people apart from the best, who may be the probe.
        """
        values = standard if values is None else values
        if visible < MIN_VISIBLE:
            return Scores(values, np.zeros(len(standard)), 0.0)
        others = np.delete(standard, standard.argmax()).astype(np.float64)
        certainty = 1 / self.deviation**2 + len(others) / SPREAD**2
        shift = max((self.shift / self.deviation**2 + others.sum() / SPREAD**2) / certainty, 0.0)
        freedom = FREEDOM + len(others)
        variance = max((FREEDOM * SPREAD**2 + ((others - shift) ** 2).sum()) / freedom, SPREAD**2)
        deviation = np.sqrt(variance + 1 / certainty + KINSHIP_DEVIATION**2)
        leads = np.append(standard - shift, TYPICAL_LEAD * visible) - KINSHIP
        surprise = -np.log(np.maximum(stdtr(min(freedom, MAX_FREEDOM), -leads / deviation), 1e-300))
        return Scores(values, surprise[:-1], float(surprise[-1]))


SURFACES = ImpostorPrior(4.5, 2.4, 3.0)
SUPERVECTORS = ImpostorPrior(5.5, 2.7, 4.5)
