"""The time by which peers are judged late."""

import time

LONGEST_STEP_S = 0.5


class Clock:
    """It runs only while the supervisor does, so a supervisor that was suspended blames nobody for the silence."""

    def __init__(self) -> None:
        self.now_s = 0.0
        self._last_s = time.monotonic()

    def idle_s(self) -> float:
        """Real time since the last step."""
        return time.monotonic() - self._last_s

    def step(self) -> None:
        last_s, self._last_s = self._last_s, time.monotonic()
        self.now_s += min(self._last_s - last_s, LONGEST_STEP_S)
