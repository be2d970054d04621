"""`Work` to and from a message."""

from depthgate.arrays import Arrays
from depthgate.frame import Frame
from depthgate.recogniser import Stage, Work
from depthgate.stages import Face, Zone
from depthgate_daemon.wire.messages import WorkState


def under(prefix: str, arrays: Arrays | None) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in (arrays or {}).items()}


def within(prefix: str, arrays: Arrays) -> Arrays:
    return {name.partition("/")[2]: array for name, array in arrays.items() if name.startswith(f"{prefix}/")}


def work_from(state: WorkState, arrays: Arrays) -> Work:
    frame, face, start = within("frame", arrays), within("face", arrays), within("start", arrays)
    return Work(
        Frame.from_arrays(frame) if frame else None,
        Zone(**state.zone.model_dump()),
        state.claim,
        Face.from_arrays(start) if start else None,
        within("evidence", arrays) or None,
        state.restarted,
        Face.from_arrays(face) if face else None,
        state.nose_mm,
        {str(stage): spent for stage, spent in state.timings_ms.items()},
        follow_only=state.follow_only,
    )


def work_to(state: WorkState, work: Work, next_stage: Stage) -> tuple[WorkState, Arrays]:
    """All that the next stage needs or, once there is a result, only what the tracker and the console do."""
    fields = {name: getattr(work, name) for name in ("restarted", "nose_mm", "timings_ms", "result")}
    state = state.model_copy(update=fields | {"stage": next_stage})
    if work.face is None or (work.result is not None and not state.tracked):
        return state, {}
    face = work.face if work.result is None else work.face.in_brief()
    return state, under("face", face.to_arrays()) | under("evidence", work.evidence)
