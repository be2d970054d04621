"""The records that users get: one shape for `--json`, for subscribers, for outputs and for the Python API."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from depthgate.results import Candidate, Outcome, Result
from depthgate_daemon.gallery.people import Person

Record = dict[str, Any]


def record_of(result: Result, source: str, kind: str = "result") -> Record:
    record = {"type": kind, "source": source, **result.to_dict()}
    return record | {"candidates": list(record["candidates"]), "nose_mm": result.nose_mm and list(result.nose_mm)}


def frame_field(number: int | None) -> Record:
    """The frames of a recording share one `source`, and this tells them apart."""
    return {} if number is None else {"frame": number}


def vetted(result: Result, people: Mapping[str, Person]) -> Result:
    """Someone whose enrolment has expired, or who was removed since the result was made, is not matched."""
    if result.person is None or ((person := people.get(result.person)) is not None and not person.expired):
        return result
    reason = "no longer enrolled" if person is None else "the enrolment has expired"
    return replace(result, outcome=Outcome.UNKNOWN, reason=reason, person=None)


def with_names(result: Result, people: Mapping[str, Person]) -> Result:
    """Names in place of ids."""
    result = vetted(result, people)
    candidates = tuple(Candidate(people[c.person].name, c.score) for c in result.candidates if c.person in people)
    return replace(result, person=result.person and people[result.person].name, candidates=candidates)


def named(record: Record, people: Mapping[str, Person]) -> Record:
    """Inside the daemon a record holds ids. This is called as it leaves, on any thread."""
    if "outcome" not in record:
        return record
    ids = record["person"], record.get("claimed", ""), *(candidate["person"] for candidate in record["candidates"])
    people = {key: person for key in ids if (person := people.get(key)) is not None}  # which no other thread changes
    result = with_names(Result.from_dict(record), people)
    leaving = record | record_of(result, record["source"], record["type"])
    if record["type"] == "decision":
        leaving["credential"] = result.person and people[record["person"]].credential
        leaving["claimed"] = people[record["claimed"]].name if record["claimed"] in people else None
    return leaving


def is_stale(record: Record) -> bool:
    return "expires" in record and datetime.fromisoformat(record["expires"]) <= datetime.now(UTC)


def dated(record: Record) -> Record:
    """A late decision gets another type, so that no receiver can take it for a live one by overlooking a field."""
    return record | {"type": "expired_decision"} if is_stale(record) else record
