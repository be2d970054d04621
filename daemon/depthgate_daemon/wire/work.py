"""`Work` to and from a message."""

from dataclasses import fields
from typing import Any

from depthgate.arrays import Arrays
from depthgate.frame import Frame
from depthgate.recogniser import Stage, Work
from depthgate.stages import Face, Zone
from depthgate_daemon.wire.messages import WorkState

_PLAIN = {field.name for field in fields(Work)} & WorkState.model_fields.keys() - {"zone", "timings_ms"}
"""The fields that `Work` and `WorkState` hold alike."""


def under(prefix: str, arrays: Arrays | None) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in (arrays or {}).items()}


def within(prefix: str, arrays: Arrays) -> Arrays:
    return {name.partition("/")[2]: array for name, array in arrays.items() if name.startswith(f"{prefix}/")}


def work_from(state: WorkState, arrays: Arrays) -> Work:
    frame, face, start = within("frame", arrays), within("face", arrays), within("start", arrays)
    return Work(
        Frame.from_arrays(frame) if frame else None,
        Zone(**vars(state.zone)),
        start=Face.from_arrays(start) if start else None,
        face=Face.from_arrays(face) if face else None,
        evidence=within("evidence", arrays) or None,
        decided_evidence=within("decided", arrays) or None,
        second_face_mm=arrays.get("second_face_mm"),
        timings_ms={str(stage): spent for stage, spent in state.timings_ms.items()},
        **_plain_fields(state),
    )


def work_to(state: WorkState, work: Work, next_stage: Stage) -> tuple[WorkState, Arrays]:
    """All that the next stage needs or, once there is a result, only what the tracker and the console do."""
    state = state.model_copy(update=_plain_fields(work) | {"timings_ms": work.timings_ms, "stage": next_stage})
    if work.result is not None and (work.face is None or not state.tracked):
        return state, {}
    arrays = under("evidence", work.evidence)
    if work.second_face_mm is not None:
        arrays["second_face_mm"] = work.second_face_mm
    if work.frame is not None:
        arrays |= under("frame", work.frame.to_arrays()) | under(
            "start", work.start.to_arrays() if work.start else None
        )
    if work.face is not None:
        face = work.face if work.result is None else work.face.in_brief(work.keep_surface)
        arrays |= under("face", face.to_arrays())
    return state, arrays | under("decided", work.decided_evidence if work.result is None else None)


def _plain_fields(source: Work | WorkState) -> dict[str, Any]:
    return {name: value for name, value in vars(source).items() if name in _PLAIN}
