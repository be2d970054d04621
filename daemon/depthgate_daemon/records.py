"""The records that users get from `--json`, subscriptions, outputs and the HTTP API. All are built here.

The dataclasses give each record's keys, and the OpenAPI schema. A record travels as a plain dict. Inside the daemon it
holds people's ids, and `named` puts in their names as it leaves.
"""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

from depthgate.results import Candidate, Outcome, Result
from depthgate_daemon.expiry import expire_in, seconds_left

if TYPE_CHECKING:
    from depthgate.tracking import Decision

Record = dict[str, Any]
AlertKind = Literal["follower", "refusals", "unknown_card", "card_paused", "sensor_slowed", "camera_fault"]
PanelOutcome = Literal["granted", "denied", "unanswered", "not_sent"]


class Enrolled(Protocol):
    """What a record needs of a person."""

    @property
    def name(self) -> str: ...

    @property
    def credential(self) -> str: ...

    @property
    def reference(self) -> str | None: ...

    @property
    def credential_is_random(self) -> bool: ...

    @property
    def scans(self) -> int: ...

    @property
    def barred(self) -> str | None: ...


@dataclass(frozen=True, kw_only=True)
class _Documented:
    __pydantic_config__: ClassVar[Any] = {"use_attribute_docstrings": True}


@dataclass(frozen=True, kw_only=True)
class _ScoredRecord(_Documented):
    type: str
    source: str
    """The file's path, or the sensor's name."""
    outcome: Outcome
    reason: str
    person: str | None
    """Null unless the outcome is `match`."""
    candidates: list[Candidate]
    """Best first. A candidate is not an identification. Empty for MQTT and webhooks."""
    nose_mm: list[float] | None
    occluded: float | None
    """The covered share of the face, 0 to 1."""
    timings_ms: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class ResultRecord(_ScoredRecord):
    """For one scan. That of a recording's frame also has `frame`, its number."""

    type: Literal["result"] = "result"


@dataclass(frozen=True, kw_only=True)
class DecisionRecord(_ScoredRecord):
    """For one approach to a live sensor, or one card."""

    type: Literal["decision", "expired_decision"] = "decision"
    id: str
    time: str
    expires: str
    """When it is too old to act on."""
    replayed: bool
    """The sensor is a replay or a simulation, so nobody is at the door."""
    hint: str | None
    follower: bool
    """A second face was seen close behind."""
    claimed: str | None
    """The card's holder."""
    request: str | None
    """The id of the card's verification request."""
    began_s: float
    seen_s: float
    """The time of its last frame, on the stream's own clock."""
    frames: int
    repeat: bool
    """The same person was matched within the cool-down."""
    credential: str | None = None
    """The person's. Null unless the outcome is `match`."""
    reference: str | None = None
    """The employer's own number for the person, which tells namesakes apart. Null unless the outcome is `match`."""
    scale_error: float | None = None
    """The larger of the sensor's estimated errors of focal length and depth: 0.03 is 3% too large. It is corrected."""


@dataclass(frozen=True, kw_only=True)
class AlertRecord(_Documented):
    """Something at a sensor that an operator should look at."""

    type: Literal["alert"] = "alert"
    source: str
    id: str
    time: str
    alert: AlertKind
    reason: str


def record_of(result: Result, source: str, number: int | None = None) -> Record:
    """`number` tells apart the frames of a recording, which share one `source`."""
    return vars(ResultRecord(source=source, **_fields(result))) | ({} if number is None else {"frame": number})


def decision_record(
    decision: "Decision",
    sensor: str,
    *,
    valid_s: float,
    replayed: bool,
    repeat: bool,
    request: str | None,
    scale_error: float | None = None,
    refused: str | None = None,
) -> Record:
    """`refused` is whoever was recognised but not let in. Only the event log keeps it: `named` takes it out."""
    record = DecisionRecord(
        source=sensor,
        **_fields(decision.result),
        id=(decision_id := uuid.uuid4().hex),
        time=_iso(datetime.now(UTC)),
        expires=_iso(expire_in(decision_id, valid_s)),
        replayed=replayed,
        hint=decision.hint,
        follower=decision.follower,
        claimed=decision.claim,
        request=request,
        began_s=round(decision.began_s, 3),
        seen_s=round(decision.seen_s, 3),
        frames=decision.frames,
        repeat=repeat,
        scale_error=scale_error,
    )
    return vars(record) | {"refused": refused}


def alert_record(sensor: str, kind: AlertKind, reason: str) -> Record:
    now = _iso(datetime.now(UTC))
    return dict(vars(AlertRecord(source=sensor, id=uuid.uuid4().hex, time=now, alert=kind, reason=reason)))


def panel_record(match: Record, outcome: PanelOutcome, reason: str) -> Record:
    """What became of a match at the door's OSDP panel. It goes to the event log alone."""
    about = {"source": match["source"], "person": match["person"], "decision": match["id"]}
    now = _iso(datetime.now(UTC))
    return {"type": "panel", "id": uuid.uuid4().hex, "time": now, "outcome": outcome, "reason": reason, **about}


def vetted(result: Result, people: Mapping[str, Enrolled]) -> Result:
    """Nobody is matched who is suspended, outside their dates, or was removed since the result was made."""
    if result.person is None:
        return result
    reason = "no longer enrolled" if (person := people.get(result.person)) is None else person.barred
    return result if reason is None else replace(result, outcome=Outcome.UNKNOWN, reason=reason, person=None)


def with_names(result: Result, people: Mapping[str, Enrolled]) -> Result:
    """Names in place of ids."""
    result = vetted(result, people)
    candidates = tuple(Candidate(people[c.person].name, c.score) for c in result.candidates if c.person in people)
    return replace(result, person=result.person and people[result.person].name, candidates=candidates)


def named(record: Record, people: Mapping[str, Enrolled]) -> Record:
    """The record as it leaves the daemon. This may be called on any thread."""
    if "outcome" not in record:
        return record
    ids = record["person"], record.get("claimed", ""), *(candidate["person"] for candidate in record["candidates"])
    people = {key: person for key in ids if (person := people.get(key)) is not None}  # which no other thread changes
    result = with_names(Result.from_dict(record), people)
    leaving = record | _fields(result)
    if record["type"] == "decision":
        leaving["credential"] = result.person and people[record["person"]].credential
        leaving.pop("refused", None)
        leaving["reference"] = result.person and people[record["person"]].reference
        leaving["claimed"] = people[record["claimed"]].name if record["claimed"] in people else None
    return leaving


def without_candidates(record: Record) -> Record:
    """For a door's controller, which has no need to know whom a stranger resembles."""
    return record | {"candidates": []} if "candidates" in record else record


def is_stale(record: Record) -> bool:
    return "expires" in record and seconds_left(record) <= 0


def as_expired(record: Record) -> Record:
    """A late decision gets another type, so that no receiver can take it for a live one by overlooking a field."""
    return record | {"type": "expired_decision"}


def dated(record: Record) -> Record:
    return as_expired(record) if is_stale(record) else record


def _fields(result: Result) -> Record:
    return result.to_dict() | {"nose_mm": result.nose_mm and list(result.nose_mm)}


def _iso(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds")
