"""Guided enrolment: prompts to turn, nod, smile and talk, and varied views of one person gathered from a stream."""

from dataclasses import dataclass

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.frame import Frame
from depthgate.recogniser import CROP_RADIUS_MM
from depthgate.tracking.hints import LOOK
from depthgate.tracking.observation import FrameObservation, out_of_reach

FEWEST_SCANS = 8
"""Whoever has given this many may walk away."""
SPACING_S, TURNING_SPACING_S = 0.25, 0.1
"""Frames closer together than this are near copies, and add little."""
GAP_S = 1.0


@dataclass(frozen=True)
class Step:
    name: str
    prompt: str
    views: int
    longest_s: float
    """Then the next step begins, so that someone who cannot or will not follow the prompt finishes too."""
    reaction_s: float = 0.0
    turns_deg: tuple[tuple[float, float], ...] = ()
    """For each view, the yaw or pitch from the first view that it must reach. Without these, any view counts."""
    expressive: bool = False


STEPS = (
    Step("look", "look straight at the camera", 2, 1.0),
    Step(
        "turn", "turn your head slowly, a little to each side", 4, 3.5, turns_deg=((15, 0), (-15, 0), (7, 0), (-7, 0))
    ),
    Step("nod", "nod slowly, up and down", 4, 2.5, turns_deg=((0, 9), (0, -9), (0, 4), (0, -4))),
    Step("smile", "smile", 3, 2.0, reaction_s=0.7, expressive=True),
    Step("talk", "count aloud to five", 3, 2.0, reaction_s=0.6, expressive=True),
)
EXTRA = Step("closer", "come a little closer, and look at the camera", 6, 3.0, reaction_s=0.7, expressive=True)
"""For a template that is not yet good enough."""
SCANS = sum(step.views for step in STEPS)


@dataclass(frozen=True, eq=False)
class _View:
    crop: Frame
    time_s: float
    step: Step
    prompted: bool
    """It is one that its step asked for. The others are spares, which stand in for those that never came."""


class EnrolmentCapture:
    """Run each frame with its `evidence`, then `observe` what came of it, until it is `complete` or has a `refusal`."""

    def __init__(self) -> None:
        self.hint = LOOK
        """The prompt, or what is wrong with the view."""
        self.refusal: str | None = None
        self.good_enough = True
        """Set it from `depthgate.enrolment.quality_of` the evidence. While it is false, more views are asked for."""
        self.complete = False
        self._seen_s = 0.0
        self._place_mm: Array | None = None
        self._begin()

    def _begin(self) -> None:
        self.evidence: Arrays | None = None
        """That of the views so far."""
        self.step, self.wanted = STEPS[0], SCANS
        self._views: list[_View] = []
        self._to_come, self._passed = [*STEPS[1:], EXTRA], 0
        self._step_s, self._taken, self._turns = 0.0, 0, list(self.step.turns_deg)
        self._facing, self._doubted = np.eye(3), False

    @property
    def progress(self) -> int:
        """Of `wanted`."""
        return min(self._passed + self._taken, len(self._views), self.wanted)

    @property
    def usable(self) -> bool:
        return len(self._views) >= FEWEST_SCANS

    @property
    def crops(self) -> list[Frame]:
        """The prompted views, and spares from throughout to make up the number.

        A matcher may learn how a face varies from its last views alone, so the extra ones, which are alike, go first.
        """
        views = sorted(self._views, key=lambda view: view.step is not EXTRA)
        spares = [view for view in views if not view.prompted]
        lacking = min(max(self.wanted - (len(views) - len(spares)), 0), len(spares))
        chosen = {spares[place * len(spares) // lacking] for place in range(lacking)}
        return [view.crop for view in views if view.prompted or view in chosen]

    def observe(self, observation: FrameObservation, frame: Frame) -> None:
        elapsed_s = observation.time_s - self._seen_s
        if self._views and not 0 <= elapsed_s <= GAP_S:
            if self.usable:
                self.complete = True
            else:
                self._begin()  # they left, and whoever comes next starts afresh
            return
        if (pose := observation.pose) is None:
            self.hint = LOOK
            return
        jumped = self._place_mm is not None and out_of_reach(pose[:3, 3], self._place_mm, elapsed_s)
        unlike = observation.restarted and observation.hint is None
        # A strong expression can contradict the views so far too. Either way the frame is not kept.
        if self._views and (jumped or (unlike and not self.step.expressive)):
            self.refusal = "the captures show more than one person" if self._doubted else None
            self._doubted = True  # one odd frame is more likely a bad fit
            return
        self._place_mm, self._seen_s, self._doubted = pose[:3, 3], observation.time_s, False
        self._step_s += elapsed_s if self._views else 0
        trouble = observation.hint if observation.second_face_mm is None else "one person at a time"
        if trouble is None and not (self._views and unlike):
            self._consider(observation, pose, frame)
        if self._taken >= self.step.views or self._step_s >= self.step.longest_s:
            self._next_step()
        self.hint = "turn back a little" if trouble == LOOK and self.step.turns_deg else trouble or self.step.prompt

    def _consider(self, observation: FrameObservation, pose: Array, frame: Frame) -> None:
        if not self._views:
            self._facing = pose[:3, :3]
        since_s = observation.time_s - self._views[-1].time_s if self._views else np.inf
        if not self.step.turns_deg:
            prompted = self._step_s >= self.step.reaction_s and since_s >= SPACING_S
        elif prompted := since_s >= TURNING_SPACING_S and bool(reached := self._reached(pose)):
            self._turns.remove(reached[0])
        if prompted or since_s >= SPACING_S:
            self._views.append(
                _View(frame.crop_around(pose[:3, 3], CROP_RADIUS_MM), observation.time_s, self.step, prompted)
            )
            self.evidence, self._taken = observation.evidence, self._taken + prompted

    def _reached(self, pose: Array) -> list[tuple[float, float]]:
        turned_deg = np.degrees(np.arcsin((self._facing.T @ pose[:3, 2])[:2].clip(-1, 1)))
        return [turn for turn in self._turns if turned_deg @ turn >= np.dot(turn, turn)]

    def _next_step(self) -> None:
        if not self._to_come or (self._to_come == [EXTRA] and self.good_enough):
            self.complete = self.usable
            return
        self._passed, self.step = self._passed + self.step.views, self._to_come.pop(0)
        self._step_s, self._taken, self._turns = 0.0, 0, list(self.step.turns_deg)
        self.wanted = max(self.wanted, self._passed + self.step.views)
