"""The daemon's own errors. Like all of depthgate's, their message names the cause and the fix."""

from depthgate.errors import DepthgateError
from depthgate.results import Outcome, Result

MAX_REASON_CHARACTERS = 4000


class GalleryError(DepthgateError):
    """The gallery or its key cannot be opened, read or changed."""


class NotFound(GalleryError):
    """There is no such person, sensor or enrolment."""


class Conflict(GalleryError):
    """The name, credential or sensor is taken."""


class TooManyAttempts(DepthgateError):
    """A sensor is pausing after repeated failures."""

    def __init__(self, message: str, retry_after_s: int) -> None:
        super().__init__(f"{message}; try again in {retry_after_s} s")
        self.retry_after_s = retry_after_s


class WireError(DepthgateError):
    """A message breaks the wire protocol."""


class DaemonError(DepthgateError):
    """The daemon cannot start or go on."""


def explain(error: Exception) -> str:
    text = str(error) if isinstance(error, DepthgateError) else f"{type(error).__name__}: {error}"
    return text[:MAX_REASON_CHARACTERS]


def failure(reason: str) -> Result:
    return Result(Outcome.ERROR, reason, timings_ms={"total": 0.0})
