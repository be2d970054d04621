"""Every message, and its framing: a msgpack header, then one frame for each array that the header lists."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import msgpack
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from depthgate.arrays import Arrays
from depthgate.frame import MAX_PIXELS
from depthgate.recogniser import Stage
from depthgate.results import Result, ScaleReading
from depthgate_daemon.config import SensorName, ZoneConfig
from depthgate_daemon.errors import WireError
from depthgate_daemon.wire.arrays import array_from, bytes_of

VERSION = 1
WORKER_PROTOCOL = 2
"""The version of what a job and its answer hold. A daemon and its workers must have the same."""
MAX_HEADER_BYTES = 1 << 20
MAX_MESSAGE_BYTES = 4 * MAX_PIXELS + (32 << 20)
MAX_FRAME_BYTES = 1 << 28
"""Past this ZeroMQ closes the connection unread. Up to it, a message that is too large is read, and so counted."""
MAX_ARRAYS = 1024
MAX_TEXT_BYTES = 1 << 15

Count = Annotated[int, Field(ge=0, lt=1 << 53)]
Finite = Annotated[float, Field(allow_inf_nan=False)]


class Body(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


# From sensors


class SensorHello(Body):
    """Sent to join, and again each second while there is no credit."""

    type: Literal["sensor_hello"] = "sensor_hello"
    name: SensorName
    kind: Literal["camera", "paced", "ordered"]
    zone: ZoneConfig = ZoneConfig()
    instance: str | None = None
    """Random, and the same on each connection of one process, which can therefore resume."""
    simulated: bool = False
    """A camera that makes up its frames."""


class Opening(Body):
    """A replay's place, which each capture advances by one frame."""

    type: Literal["opening"] = "opening"
    file: Count
    frame: Count


class Captured(Body):
    """With a frame's arrays, or an error."""

    type: Literal["capture"] = "capture"
    source: str = ""
    error: str | None = None
    time_s: Annotated[Finite, Field(ge=-1e10, le=1e10)] | None = None
    number: Count | None = None
    """The frame's place in a recording."""
    dropped: Count = 0
    """Frames passed over since the last one, for want of credit."""


class End(Body):
    type: Literal["end"] = "end"
    fault: str | None = None
    permanent: bool = False
    """Trying again would not help."""
    instance: str | None = None


# To sensors


class Admit(Body):
    """Where a replay is to begin. With `set_aside`, that file has stopped the sensor too often and is to be skipped."""

    type: Literal["admit"] = "admit"
    file: Count = 0
    frame: Count = 0
    set_aside: bool = False
    read_ahead: bool = False
    """Several files may be read at once. Not after a failure, which must then be traced to one of them."""


class Credit(Body):
    """How many captures the sensor may have sent in all since it was admitted."""

    type: Literal["credit"] = "credit"
    total: Count


class Goodbye(Body):
    type: Literal["goodbye"] = "goodbye"
    refusal: str | None = None


# From workers


class WorkerHello(Body):
    """Sent each second while idle. `run` is that of the last Setup that the worker followed."""

    type: Literal["worker_hello"] = "worker_hello"
    stages: tuple[Stage, ...] = Field(min_length=1, max_length=3)
    run: str | None = None
    protocol: int = 1


class Compiling(Body):
    """The job in hand is held up by the compiler and needs a longer lease."""

    type: Literal["compiling"] = "compiling"


class WorkState(Body):
    """The fields of `Work` that are not arrays."""

    zone: ZoneConfig = ZoneConfig()
    claim: str | None = None
    tracked: bool = False
    """The face and evidence are wanted back."""
    follow_only: bool = False
    find_second_face: bool = False
    thorough: bool = False
    confirm: bool = False
    keep_surface: bool = False
    measure_scale: bool = False
    stage: Stage = "registration"
    """The one to run next."""
    restarted: bool = False
    differs_from_decided: bool = False
    scale_reading: ScaleReading | None = None
    nose_mm: tuple[float, float, float] | None = None
    timings_ms: dict[Stage, Finite] = {}
    result: Result | None = None


class Done(Body):
    type: Literal["done"] = "done"
    token: Count
    state: WorkState


# To workers


class Setup(Body):
    type: Literal["setup"] = "setup"
    run: str
    method: str
    model: str | None
    method_version: str
    stranger_rate: float
    warm_up: bool = True
    """Without this a worker of protocol 1 could not read the message, and say that it needs an upgrade."""
    protocol: int = 1


class Templates(Body):
    """With the packed templates of `people`, as `templates.joined` lays them out."""

    type: Literal["templates"] = "templates"
    reset: bool = False
    removed: list[str] = []
    people: list[str] = []


class Job(Body):
    type: Literal["job"] = "job"
    token: Count
    state: WorkState


# From and to subscribers


class Subscribe(Body):
    """Sent to join, and again each second while nothing comes. `after` counts only if `run` is the daemon's."""

    type: Literal["subscribe"] = "subscribe"
    run: str | None = None
    after: Count = 0


class Records(Body):
    """The records numbered from `first` on. The numbers begin at 1 in each run of the daemon."""

    type: Literal["records"] = "records"
    run: str
    first: Count
    records: list[dict[str, Any]]
    finished: bool = False


FromSensor = SensorHello | Opening | Captured | End
FromWorker = WorkerHello | Compiling | Done
Message = FromSensor | Admit | Credit | Goodbye | FromWorker | Setup | Templates | Job | Subscribe | Records


class _Header(Body):
    body: Message = Field(discriminator="type")
    arrays: list[tuple[str, str, Annotated[list[Annotated[int, Field(ge=0, le=1 << 28)]], Field(max_length=6)]]] = []


_HEADER = TypeAdapter(_Header)


def encode(body: Message, arrays: Arrays | None = None) -> list[bytes | memoryview]:
    arrays = arrays or {}
    listed = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    # A file's name need not be valid text, and must still arrive as it was.
    header = msgpack.packb({"v": VERSION, "body": body.model_dump(), "arrays": listed}, unicode_errors="surrogatepass")
    return [header, *map(bytes_of, arrays.values())]


def decode(parts: Sequence[bytes | memoryview]) -> tuple[Message, Arrays]:
    """Raises WireError, and nothing else, whatever the bytes are."""
    if not 1 <= len(parts) <= 1 + MAX_ARRAYS:
        raise WireError(f"a message has a header and at most {MAX_ARRAYS} arrays")
    if len(parts[0]) > MAX_HEADER_BYTES or sum(map(len, parts)) > MAX_MESSAGE_BYTES:
        raise WireError("the message is too large")
    try:
        values = msgpack.unpackb(parts[0], unicode_errors="surrogatepass", max_str_len=MAX_TEXT_BYTES)
        if not isinstance(values, dict) or values.get("v") != VERSION:
            raise WireError(f"the message is not of wire version {VERSION}")
        header = _HEADER.validate_python(values)
        if len(header.arrays) != len(parts) - 1:
            raise WireError(f"the header lists {len(header.arrays)} arrays, but {len(parts) - 1} came")
        listed = zip(header.arrays, parts[1:], strict=True)
        return header.body, {name: array_from(dtype, shape, data) for (name, dtype, shape), data in listed}
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        raise WireError(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"[:300]) from None
    except (ValueError, TypeError) as error:
        raise WireError(f"the message cannot be decoded: {error}"[:300]) from None
