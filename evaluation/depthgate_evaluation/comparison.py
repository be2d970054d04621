"""Methods side by side on the same probes, with paired tests in which the person is the unit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats

from depthgate.arrays import Array
from depthgate.errors import InputError
from depthgate_evaluation.figures import as_markdown, comparison_tables
from depthgate_evaluation.run import Evaluation

SIGNIFICANCE = 0.05
_RESAMPLES = 19_999


def paired_test(first: Array, second: Array, people: Array) -> dict[str, Any]:
    """Of two methods' successes on the same trials. One person's trials succeed and fail together, so the test swaps
    the methods for whole people. The interval, for the first's share less the second's, is clustered likewise."""
    groups, gains = np.unique(people, return_inverse=True)[1], first.astype(float) - second
    totals, difference = np.bincount(groups, gains), float(gains.mean())
    p_value, bounds = 1.0, None
    if np.count_nonzero(totals) > 1:
        swapped = stats.permutation_test(
            (totals[totals != 0],), np.sum, permutation_type="samples", n_resamples=_RESAMPLES, batch=500,
            random_state=0,
        )  # fmt: skip
        p_value = float(swapped.pvalue)
    if (count := len(totals)) > 1:
        error = np.sqrt((np.bincount(groups, gains - difference) ** 2).sum() * count / (count - 1)) / len(gains)
        reach = stats.t.ppf(1 - SIGNIFICANCE / 2, count - 1) * error
        bounds = np.clip([difference - reach, difference + reach], -1, 1).tolist()
    return {
        "difference": difference,
        "interval": bounds,
        "people_better": int((totals > 0).sum()),
        "people_worse": int((totals < 0).sum()),
        "p_value": p_value,
    }


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted for having made that many tests."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)].tolist()


def least_people(methods: int) -> int:
    """For any test to be significant, even if every person favours one method."""
    return math.floor(math.log2(2 * math.comb(methods, 2) / SIGNIFICANCE)) + 1


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    evaluations: Sequence[Evaluation]

    def __post_init__(self) -> None:
        if len(self.evaluations) < 2:
            raise InputError("a comparison needs two or more evaluations")
        first = self.evaluations[0].protocol
        if any(
            (e.protocol.probes, e.protocol.references) != (first.probes, first.references) for e in self.evaluations
        ):
            raise InputError("only evaluations of the same dataset, protocol and split can be compared")

    @cached_property
    def labels(self) -> list[str]:
        """The methods' names, numbered where one is repeated."""
        names = [evaluation.summary["method"] for evaluation in self.evaluations]
        return [
            f"{name} ({names[: i + 1].count(name)})" if names.count(name) > 1 else name for i, name in enumerate(names)
        ]

    @cached_property
    def tests(self) -> list[dict[str, Any]]:
        """For each figure that both of a pair of methods have. The p-values are adjusted within each figure."""
        trials = dict(zip(self.labels, (e.results.successes for e in self.evaluations), strict=True))
        tests = []
        for figure in dict.fromkeys(figure for successes in trials.values() for figure in successes):
            having = {label: successes[figure] for label, successes in trials.items() if figure in successes}
            family = [
                {"figure": figure, "first": a, "second": b, **paired_test(having[a].hits, *having[b])}
                for a, b in combinations(having, 2)
            ]
            for test, adjusted in zip(
                family, holm([test["p_value"] for test in family]) if family else (), strict=True
            ):
                tests.append(test | {"adjusted_p_value": adjusted, "significant": adjusted < SIGNIFICANCE})
        return tests

    @cached_property
    def summary(self) -> dict[str, Any]:
        """Plain values for JSON."""
        told = [evaluation.summary["warnings"] for evaluation in self.evaluations]
        common = [warning for warning in told[0] if all(warning in warnings for warnings in told)]
        own = [f"{label}: {w}" for label, some in zip(self.labels, told, strict=True) for w in some if w not in common]
        results, methods = self.evaluations[0].results, len(self.labels)
        people, least = len(np.unique(results.people[results.mated])), least_people(methods)
        if people < least:
            own.append(
                f"A difference among {methods} methods can be significant at {SIGNIFICANCE:.0%} only with {least} "
                f"people or more, and there are {people}."
            )
        return {
            "type": "comparison",
            "methods": self.labels,
            "evaluations": [evaluation.summary for evaluation in self.evaluations],
            "tests": self.tests,
            "warnings": common + own,
        }

    def __str__(self) -> str:
        return as_markdown(comparison_tables(self.summary), self.summary["warnings"])
