"""Error rates from scores, where higher means more alike. A comparison that could not be made scores minus infinity."""

from dataclasses import dataclass

import numpy as np

from depthgate.arrays import Array

FAR, FPIR = 0.001, 0.01
"""The operating points that are reported."""
_Z95 = 1.959964


def least_trials(false_accepts: float) -> int:
    """With fewer wrong scores than this, even one false accept would exceed the rate, so it cannot be measured."""
    return round(1 / false_accepts)


@dataclass(frozen=True, eq=False)
class Tradeoff:
    """Right and wrong scores: genuine and impostor comparisons, or mated and non-mated searches."""

    right: Array
    wrong: Array
    """Both ascending."""

    @classmethod
    def of(cls, right: Array, wrong: Array) -> "Tradeoff":
        return cls(np.sort(right), np.sort(wrong))

    def errors(self, thresholds: Array) -> tuple[Array, Array]:
        """The shares falsely accepted and falsely rejected when a score at or above the threshold is accepted."""
        thresholds = np.maximum(thresholds, np.finfo(self.wrong.dtype).min).astype(self.wrong.dtype)
        accepted = len(self.wrong) - np.searchsorted(self.wrong, thresholds)
        return accepted / len(self.wrong), np.searchsorted(self.right, thresholds) / len(self.right)

    def bar(self, false_accepts: float) -> float:
        """The score that must be exceeded so that no more than that share of the wrong scores pass."""
        return float(self.wrong[-1 - min(int(false_accepts * len(self.wrong) + 1e-9), len(self.wrong) - 1)])

    def measures(self, false_accepts: float) -> bool:
        return len(self.wrong) >= least_trials(false_accepts)

    def accepted_at(self, false_accepts: float) -> float | None:
        """None if there are too few wrong scores to tell."""
        return float((self.right > self.bar(false_accepts)).mean()) if self.measures(false_accepts) else None

    def equal_error_rate(self) -> float:
        """As in FVC2000: the mean of the two rates at the better of the thresholds on either side of their crossing."""
        thresholds = np.unique(np.concatenate([self.right, self.wrong]))
        low, high = 0, len(thresholds) - 1
        while low < high:  # by bisection, because millions of scores make whole curves large
            middle = (low + high) // 2
            accepts, rejects = self.errors(thresholds[[middle]])
            low, high = (low, middle) if accepts[0] <= rejects[0] else (middle + 1, high)
        accepts, rejects = self.errors(thresholds[[max(low - 1, 0), low]])
        sums = accepts + rejects
        return float(sums[1] if accepts[1] == rejects[1] else sums.min()) / 2

    def curve(self, points: int = 200) -> tuple[Array, Array]:
        """`errors` at thresholds spread evenly over the log of the false accept rate."""
        places = np.unique(np.geomspace(1, len(self.wrong), points).astype(int))
        return self.errors(self.wrong[-places])


def ranks(genuine: Array, others: Array) -> Array:
    """The right person's place for each probe. `others` is probes x people; a tie is lost, and a failure has none."""
    return np.where(np.isfinite(genuine), 1 + (others >= genuine[:, None]).sum(axis=1), np.inf)


def cumulative_match(places: Array, most: int) -> Array:
    return (places[:, None] <= np.arange(1, most + 1)).mean(axis=0)


def interval(hits: Array, people: Array) -> tuple[float, float]:
    """A 95% Wilson interval for the share of hits.

    One person's scans succeed and fail together, so the count is first reduced by the design effect of that.
    """
    share, groups = hits.mean(), np.unique(people, return_inverse=True)[1]
    count = float(groups.max() + 1)
    if 0 < share < 1 and count > 1:
        variance = (np.bincount(groups, hits - share) ** 2).sum() / len(hits) ** 2 * count / (count - 1)
        count = min(share * (1 - share) / max(variance, 1e-12), len(hits))
    centre, reach = share + _Z95**2 / (2 * count), _Z95 * np.sqrt(share * (1 - share) / count + (_Z95 / count) ** 2 / 4)
    low, high = np.clip(np.array([centre - reach, centre + reach]) / (1 + _Z95**2 / count), 0, 1)
    return float(low), float(high)
