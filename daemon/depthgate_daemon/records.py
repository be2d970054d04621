"""The records that users get: one shape for `--json`, for subscribers and for the Python API."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from depthgate.results import Candidate, Outcome, Result

Record = dict[str, Any]


def record_of(result: Result, source: str, kind: str = "result") -> Record:
    record = {"type": kind, "source": source, **result.to_dict()}
    return record | {"candidates": list(record["candidates"]), "nose_mm": result.nose_mm and list(result.nose_mm)}


def frame_field(number: int | None) -> Record:
    """The frames of a recording share one `source`, and this tells them apart."""
    return {} if number is None else {"frame": number}


def with_names(result: Result, names: Mapping[str, str]) -> Result:
    """Names in place of ids. Someone removed since the result was made is no longer named, nor matched."""
    candidates = tuple(Candidate(names[c.person], c.score) for c in result.candidates if c.person in names)
    if result.person is not None and result.person not in names:
        return replace(result, outcome=Outcome.UNKNOWN, reason="no longer enrolled", person=None, candidates=candidates)
    return replace(result, person=result.person and names[result.person], candidates=candidates)
