"""What became of each probe, as rows for probes.csv, the report and a data frame."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from depthgate.results import Outcome
from depthgate_adapters.datasets import Entry
from depthgate_evaluation.observation import MEASURES, Observation
from depthgate_evaluation.protocols import Protocol
from depthgate_evaluation.results import Results


def _number(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def probe_rows(protocol: Protocol, seen: Mapping[Entry, Observation], results: Results) -> Iterator[dict[str, Any]]:
    """What does not apply is None. `docs/reference/results.md` lists the columns."""
    trials, ids, names = results.trials, results.person_ids, results.reference_people.tolist()
    own, rivals, rival_scores = results.own_scores, *results.rivals
    for row, probe in enumerate(protocol.probes):
        observation, place, scored = seen[probe], results.places[row], np.isfinite(rival_scores[row])
        outcome, reason = str(trials["outcome"][row]), str(trials["reason"][row])
        if observation.face is None:
            outcome, reason = Outcome.ERROR if observation.error else Outcome.NO_FACE, observation.failure
        miss = None
        if results.mated[row] and place > 1:
            if observation.face is None:
                miss = "unreadable" if observation.error else "no face found"
            elif not np.isfinite(own[row]):
                miss = "no score against their own person"
            else:
                miss = "tied" if rival_scores[row] == own[row] else "outscored"
        named, taken_for = (trials[key][row] for key in ("accepted", "stranger_accepted"))
        yield {
            "probe_id": f"s{row + 1}",
            "person_id": ids[probe.person],
            "file": str(probe.path),
            "person": probe.person,
            "condition": probe.condition,
            "rank": int(place) if np.isfinite(place) else None,
            **dict(zip(MEASURES, map(_number, results.measures[row]), strict=True)),
            "outcome": str(outcome) or None,
            "reason": reason or None,
            "named": names[named] if named >= 0 else None,
            "miss": miss,
            "winner": probe.person if place == 1 else str(rivals[row]) if scored else None,
            "own_score": _number(own[row]),
            "rival": str(rivals[row]) if scored else None,
            "rival_score": _number(rival_scores[row]),
            "margin": _number(own[row] - rival_scores[row]) if scored else None,
            "decision_score": _number(trials["decision_score"][row]),
            "stranger_named": names[taken_for] if taken_for >= 0 else None,
            "stranger_decision_score": _number(trials["stranger_decision_score"][row]),
        }
