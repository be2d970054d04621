"""What the HTTP API takes and gives, which is also its OpenAPI description."""

from types import GenericAlias
from typing import Any, Literal, Self, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, create_model, field_validator, model_validator

from depthgate.results import Outcome
from depthgate_daemon.gallery.actor import Way
from depthgate_daemon.gallery.people import Standing
from depthgate_daemon.records import AlertRecord, DecisionRecord
from depthgate_daemon.web.tokens import Operator, Role


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Amendment(Request):
    """A field that is left out stays as it is. An empty or null consent, reference, start or expiry takes it away."""

    name: str | None = None
    credential: str | None = None
    consent: str | None = ""
    expires: str | None = Field(default="", examples=["2030-12-31"])
    reference: str | None = ""
    starts: str | None = Field(default="", examples=["2030-01-01"])
    suspended: bool = False


class NewPerson(Request):
    name: str
    reference: str | None = Field(default=None, description="The employer's own number. Namesakes need one each.")
    credential: str | None = None
    consent: str | None = None
    starts: str | None = Field(default=None, examples=["2030-01-01"])
    expires: str | None = Field(default=None, examples=["2030-12-31"])
    suspended: bool = False


class NewOperator(Request):
    name: str
    role: Role
    sensor: str | None = Field(default=None, description="A screen's sensor, or a card reader's only one.")


class IssuedToken(Operator, frozen=True):
    token: str = Field(description="Only its hash is stored, so it cannot be shown again.")


class NewEnrolment(Request):
    name: str
    sensor: str
    consent: str = Field(description="How the person consented. It must not be blank.")
    credential: str | None = None
    expires: str | None = Field(default=None, examples=["2030-12-31"])
    reference: str | None = Field(default=None, description="Says who is meant, among namesakes.")
    starts: str | None = None
    replace: bool = False
    allow_duplicate: bool = False
    same_person: bool = Field(default=False, description="Vouch that this is who already has the name.")
    attended: bool = Field(
        default=False,
        description="Store nobody unless the enrolment is asked for at least every 5 s, and after its last view.",
    )

    @field_validator("consent")
    @classmethod
    def _is_recorded(cls, consent: str) -> str:
        if not consent.strip():
            raise ValueError("say how the person consented")
        return consent


class Card(Request):
    sensor: str
    person: str | None = Field(default=None, description="A name, a reference or an id.")
    credential: str | None = None

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.person is None) == (self.credential is None):
            raise ValueError("give either person or credential")
        return self


class Verification(BaseModel):
    request: str = Field(description="The decision that answers it carries this as its `request`.")
    sensor: str
    claimed: str | None = Field(description="The holder's name, which a card reader is not told.")


class PersonRecord(BaseModel):
    id: str
    person: str = Field(description="Their name.")
    credential: str
    consent: str | None
    consent_at: str | None
    expires: str | None
    expired: bool
    reference: str | None
    starts: str | None
    suspended: bool
    standing: Standing = Field(description="Only the `active` are let in. Otherwise it is the first reason why not.")
    enrolled_at: str = Field(description="When they were added.")
    scans: int = Field(description="0 until their face is enrolled.")
    grown_scans: int = Field(description="Those of `scans` that came from entries which a card verified.")
    grown_at: str | None
    last_seen: str | None = Field(description="When a live sensor last recognised them, let in or not.")
    card_attempts: int = Field(description="How often a face was judged after their card, since they last enrolled.")
    card_refusals: int = Field(description="How many of those faces were not verified.")
    unusable: str | None = Field(description="Why they cannot be recognised, if their template cannot be rebuilt.")


class PresentDecision(BaseModel):
    id: str
    outcome: Outcome
    reason: str
    person: str | None
    refused: str | None
    claimed: str | None


class Sensor(BaseModel):
    name: str
    up: bool
    mode: Literal["identifying", "verifying", "enrolling"] | None
    face: bool
    occluded: float | None
    hint: str | None
    latency_ms: float | None = Field(description="From the last frame's arrival to its result.")
    frame_age_s: float | None = Field(default=None, description="Since the last frame that was worked on arrived.")
    decision: PresentDecision | None = Field(default=None, description="That about whoever is there now.")
    awaiting_enrolment: bool = False
    scale_error: float | None = Field(default=None, description="As estimated; 0.03 is 3% too large.")
    focal_length_error: float | None = None
    depth_error: float | None = None
    attempts: int | None = Field(default=None, description="The latest, at most 100, that `accepted_share` is of.")
    accepted_share: float | None = None


class Output(BaseModel):
    name: str
    trouble: str | None
    waiting: int


class Status(BaseModel):
    role: Literal["viewer", "admin"]
    operator: str = Field(description="The token's holder.")
    time: str
    time_zone: str = Field(description="The site's.", examples=["Europe/Berlin"])
    troubles: list[str] = Field(description="Empty when the daemon is healthy.")
    method: str
    workers: int
    people: int = Field(description="Those who can be recognised.")
    people_unusable: int = Field(default=0, description="Those whose template cannot be rebuilt.")
    sensors: list[Sensor]
    outputs: list[Output]


class _Entry(BaseModel):
    """An entry of the event log. A decision or an alert also has the other fields of its record."""

    model_config = ConfigDict(extra="allow")

    seq: int
    type: Literal[
        "decision", "alert", "panel", "addition", "enrolment", "growth", "amendment", "removal", "restore", "operator"
    ]
    outcome: Outcome | Literal["granted", "denied", "unanswered", "not_sent"] | None = Field(
        default=None, description="A decision's or a panel's."
    )
    time: str
    reason: str
    erased: bool = Field(description="It was about someone who has since been removed.")
    person: str | None = Field(default=None, description="Their present name.")
    refused: str | None = Field(default=None, description="The name of someone who was recognised, but not let in.")
    subject_id: str | None = Field(default=None, description="That of `person`, `refused`, or else `claimed`.")
    subject_reference: str | None = Field(default=None, description="The same person's.")
    by: str | None = Field(default=None, description="The operator or account that made a change.")
    via: Way | None = None
    changes: dict[str, dict[Literal["before", "after"], Any]] | None = Field(default=None, description="By detail.")
    former_name: str | None = Field(default=None, description="Their name at the time, if it was another.")
    credential: str | None = Field(default=None, description="Their credential at the time.")
    stale: bool | None = Field(default=None, description="The decision has expired, and must not open a door.")


def _logged_fields() -> dict[str, Any]:
    """Those of the typed records, each optional, since an entry has only those of its own kind."""
    fields: dict[str, Any] = {}
    for record in (DecisionRecord, AlertRecord):
        described = TypeAdapter(record).json_schema()["properties"]
        for name, kind in get_type_hints(record).items():
            if name in described and name not in (*_Entry.model_fields, "candidates"):
                fields[name] = kind | None, Field(default=None, description=described[name].get("description"))
    return fields


ENTRIES: Any = GenericAlias(list, create_model("Entry", __base__=_Entry, __doc__=_Entry.__doc__, **_logged_fields()))
