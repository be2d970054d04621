"""The movement challenge: presentation attack detection against a rigid replica of an enrolled face.

Whoever has been recognised is asked to keep a straight face and then, at a random moment, to smile. They pass if the
face is verified as theirs at rest, and the same face then smiles. A broad smile can defeat the matcher, so that is
shown in either of two ways: the smiling frames alone are verified too; or the smile's onset was, the face never left
view, and its forehead and nose are those that were at rest.
"""

from collections import deque
from random import Random
from statistics import median
from typing import NamedTuple

from depthgate.arrays import Array, Arrays
from depthgate.errors import InputError
from depthgate.stages import Method
from depthgate.tracking.hints import LOOK
from depthgate.tracking.observation import FrameObservation
from depthgate.tracking.smile import RestingFace, Smile, bare_surface

REST, SMILE = "keep a straight face", "smile now"
REST_S = (1.0, 2.5)
"""The prompt to smile comes this long after the face came to rest."""
RESTING_VIEW_S, FEWEST_FRAMES = 0.6, 3
EARLIEST_S, LATEST_S = 0.15, 3.0
"""After the prompt. Nobody reacts sooner, so a smile before then was not an answer."""
HELD_S = 0.3
UNSEEN_S = 0.25
"""With the mouth or a cheek out of view for longer, the face could have been changed, so the rest begins again."""
LAST_PROMPT_S = 6.0
LEAST_SMILE_MM, LEAST_SMILE_TO_NOISE = 1.5, 2.0
SAME_FACE_MM = 0.8
"""The most `Smile.noise_mm` at which the smiling face is still taken for the resting one."""


def require_support(method: Method) -> None:
    if not {"surface", "expression"} <= method.registration.gives:
        raise InputError(f"the movement challenge needs the default method's registration, which {method.name} lacks")


class _SmilingFrame(NamedTuple):
    time_s: float
    verified: bool
    noise_mm: float


class Challenge:
    """Verify each frame as `person`, with `evidence`, and `observe` it, until this is `passed` or has a `failure`."""

    def __init__(self, person: str, time_s: float, random: Random) -> None:
        self.person, self._random = person, random
        self.passed = False
        self.failure: str | None = None
        self.trouble: str | None = None
        """The hint, while the face cannot be judged."""
        self._began_s = self._seen_s = time_s
        self._begin_rest(time_s)

    @property
    def prompt(self) -> str:
        return self.trouble or (REST if self._asked_s is None else SMILE)

    def observe(self, observation: FrameObservation) -> None:
        time_s, face = observation.time_s, observation.face
        surface = None if face is None else bare_surface(face)
        self._unbroken &= surface is not None and time_s - self._seen_s <= UNSEEN_S
        if surface is not None:
            self._seen_s, self.trouble = time_s, None
            if self._asked_s is None:
                self._rest(observation, surface)
            else:
                self._answer(observation, surface, time_s - self._asked_s)
        elif time_s - self._seen_s > UNSEEN_S:
            self.trouble = LOOK if face is None else observation.hint or "uncover your face"
            self._begin_rest(time_s)
        if self._asked_s is None and time_s - self._began_s > LAST_PROMPT_S:
            self.failure = "the face was not recognised at rest, with its mouth and cheeks in view"
        elif self._asked_s is not None and time_s - self._asked_s > LATEST_S and not self.passed:
            self.failure = "the smiling face was not recognised" if self._smiled else "they did not smile when asked"

    def _begin_rest(self, time_s: float) -> None:
        self._due_s = time_s + self._random.uniform(*REST_S)
        self._views: deque[tuple[float, Array]] = deque()
        self._resting: RestingFace | None = None
        self._asked_s: float | None = None
        self._smiled = False
        self._unbroken = False
        """Every frame since the prompt has shown the face, and none was long in coming."""
        self._end_smile()

    def _end_smile(self) -> None:
        self.evidence: Arrays | None = None
        """That of the rest so far or, after the prompt, of the unbroken smile alone."""
        self._smiling: list[_SmilingFrame] = []

    def _rest(self, observation: FrameObservation, surface: Array) -> None:
        time_s = observation.time_s
        if observation.restarted or self._smile_in(surface) is not None:
            self._begin_rest(time_s)
            return
        self.evidence = observation.evidence
        self._views.append((time_s, surface))
        while len(self._views) > FEWEST_FRAMES and time_s - self._views[0][0] > RESTING_VIEW_S:
            self._views.popleft()
        if len(self._views) >= FEWEST_FRAMES:
            self._resting = RestingFace([view for _, view in self._views])
            if time_s >= self._due_s and observation.result.person == self.person:
                self._asked_s, self.evidence, self._unbroken = time_s, None, True

    def _answer(self, observation: FrameObservation, surface: Array, since_s: float) -> None:
        if (smile := self._smile_in(surface)) is None or observation.restarted:
            self._end_smile()
        elif since_s < EARLIEST_S:
            self._begin_rest(observation.time_s)
        else:
            self.evidence = observation.evidence
            frames = self._smiling
            frames.append(_SmilingFrame(observation.time_s, observation.result.person == self.person, smile.noise_mm))
            if len(frames) >= FEWEST_FRAMES and observation.time_s - frames[0].time_s >= HELD_S:
                unchanged = self._unbroken and median(frame.noise_mm for frame in frames) <= SAME_FACE_MM
                verified = [frame.verified for frame in frames]
                self._smiled, self.passed = True, all(verified[-2:]) or (unchanged and any(verified))

    def _smile_in(self, surface: Array) -> Smile | None:
        smile = None if self._resting is None else self._resting.smile_in(surface)
        return smile if smile and smile.size_mm >= max(LEAST_SMILE_MM, LEAST_SMILE_TO_NOISE * smile.noise_mm) else None
