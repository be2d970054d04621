"""Exponential backoff after failures in a row, which slows a stranger's retries."""

FORGET_AFTER_S = 600.0
"""Failures are forgotten once this long has passed since the last one, and since its pause ended."""


class Backoff:
    """Times may be on any clock. If it is set back, as a camera's is by a restart, a pause goes on where it was."""

    def __init__(self, free_failures: int, first_pause_s: float, longest_pause_s: float) -> None:
        self._free, self._first_s, self._longest_s = free_failures, first_pause_s, longest_pause_s
        self.failures = 0
        self._now_s = self._until_s = 0.0

    @property
    def pause_left_s(self) -> float:
        return max(0.0, self._until_s - self._now_s)

    def advance(self, now_s: float) -> None:
        self._until_s += min(0.0, now_s - self._now_s)
        self._now_s = now_s
        if now_s - self._until_s > FORGET_AFTER_S:
            self.failures = 0

    def fail(self) -> bool:
        """True if this starts the first pause. A failure during a pause does not lengthen it, so every pause ends."""
        if self.pause_left_s:
            return False
        self.failures += 1
        excess = self.failures - self._free
        self._until_s = self._now_s + (min(self._first_s * 2 ** min(excess, 32), self._longest_s) if excess >= 0 else 0)
        return excess == 0 and self.pause_left_s > 0

    def succeed(self) -> None:
        self.failures, self._until_s = 0, self._now_s
