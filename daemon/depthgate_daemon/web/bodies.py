"""What the HTTP API takes and gives, which is also its OpenAPI description."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from depthgate.results import Outcome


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


class Person(BaseModel):
    id: str
    person: str = Field(description="Their name.")
    credential: str
    consent: str | None
    consent_at: str | None
    expires: str | None
    expired: bool
    enrolled_at: str
    scans: int


class Enrolment(BaseModel):
    id: str
    state: Literal["capturing", "storing", "enrolled", "refused"]
    scans: int
    wanted: int
    hint: str | None
    reason: str | None
    person_id: str | None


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
    people: int
    sensors: list[Sensor]
    outputs: list[Output]


class Entry(BaseModel):
    """An entry of the event log. A decision or an alert also has the other fields of its record."""

    model_config = ConfigDict(extra="allow")

    seq: int
    type: Literal["decision", "alert", "enrolment", "amendment", "removal"]
    time: str
    reason: str
    erased: bool = Field(description="It was about someone who has since been removed.")
    source: str | None = None
    outcome: Outcome | None = None
    person: str | None = None
    stale: bool | None = Field(default=None, description="The decision has expired, and must not open a door.")
