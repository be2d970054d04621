"""What a tracker reports, and how long it waits before it does."""

from dataclasses import dataclass

from depthgate.results import Result


@dataclass(frozen=True)
class Patience:
    gap_s: float = 0.6
    """An approach ends when its face has been out of view this long."""
    unknown_after_s: float = 2.0
    """How long a good view of nobody enrolled goes on, once they stand still, before that is the decision."""
    unsure_after_s: float = 5.0
    """The same for any other view."""


@dataclass(frozen=True)
class Decision:
    result: Result
    began_s: float
    seen_s: float
    """The time of the last frame that it rests on."""
    frames: int
    hint: str | None = None
    claim: str | None = None
    follower: bool = False
    failed_challenge: str | None = None
    """Whose face was recognised, but did not pass the movement challenge."""


@dataclass(frozen=True)
class Tailgating:
    """Someone is close behind a person who was recognised. It comes once for each match, with it or later."""


@dataclass(frozen=True)
class RefusedStay:
    """Someone who was refused has stayed for another `unsure_after_s`.

    Their frames are still matched, to notice the next person, so a limit on retries must count this as one.
    """


TrackEvent = Decision | Tailgating | RefusedStay
