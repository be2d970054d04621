"""What the HTTP API takes and gives, which is also its OpenAPI description."""

from types import GenericAlias
from typing import Any, Literal, Self, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, create_model, model_validator

from depthgate_daemon.records import AlertRecord, DecisionRecord


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Amendment(Request):
    """A field that is left out stays as it is. An empty or null consent or expiry takes it away."""

    name: str | None = None
    credential: str | None = None
    consent: str | None = ""
    expires: str | None = Field(default="", examples=["2030-12-31"])


class NewEnrolment(Request):
    name: str
    sensor: str
    consent: str = Field(pattern=r"\S", description="How the person consented.")
    credential: str | None = None
    expires: str | None = Field(default=None, examples=["2030-12-31"])
    replace: bool = False
    allow_duplicate: bool = False
    same_person: bool = Field(default=False, description="Vouch that this is who already has the name.")
    attended: bool = Field(
        default=False,
        description="Store nobody unless the enrolment is asked for at least every 5 s, and after its last view.",
    )


class Card(Request):
    sensor: str
    person: str | None = Field(default=None, description="A name or an id.")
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
    enrolled_at: str
    scans: int
    unusable: str | None = Field(description="Why they cannot be recognised, if their template cannot be rebuilt.")


class Sensor(BaseModel):
    name: str
    up: bool
    mode: Literal["identifying", "verifying", "enrolling"] | None
    face: bool
    occluded: float | None
    hint: str | None
    latency_ms: float | None = Field(description="From the last frame's arrival to its result.")


class Output(BaseModel):
    name: str
    trouble: str | None
    waiting: int


class Status(BaseModel):
    role: Literal["viewer", "admin"]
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
    type: Literal["decision", "alert", "enrolment", "amendment", "removal", "restore"]
    time: str
    reason: str
    erased: bool = Field(description="It was about someone who has since been removed.")
    person: str | None = Field(default=None, description="Their present name.")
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
