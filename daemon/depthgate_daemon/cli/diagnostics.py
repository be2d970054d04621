"""Checks of a sensor, each with what to change."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from depthgate.errors import DepthgateError
from depthgate.frame import Frame
from depthgate.geometry.resolution import coarseness
from depthgate.stages import Face, Zone
from depthgate.tracking.sensor_scale import MOST_ERROR
from depthgate_adapters.capture import Capture
from depthgate_adapters.faces import find_face, misfit_mm, upright_rotation
from depthgate_adapters.formats.depth_frames import typical_depth_mm
from depthgate_daemon.broker.scales import described, larger_error, stored_scales
from depthgate_daemon.config import Config

MIN_FPS = 10.0
MIN_DISTANCE_MM = 300.0
ROOM_MM = 50.0
"""Between the nose and the camera's nearest distance, for swaying and for a hand."""
ROTATION_FRAMES = 8
MAX_PIXEL_MM = 3.0
MAX_NOISE_MM = 2.0
MIN_READINGS = 0.85
FACE_RADIUS_MM = 45.0
PATCH_PX = 24
MAX_SCALE_ERROR = 0.02


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "warning", "error", "absent"]
    detail: str
    advice: str = ""
    value: float | None = None


@dataclass
class Sample:
    """Some frames of a sensor. They are all taken before any is looked at, so that looking does not slow it."""

    frames: list[Frame] = field(default_factory=list)
    times_s: list[float] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    nearest_mm: float | None = None

    @classmethod
    def take(cls, captures: Iterable[Capture], live: bool) -> "Sample":
        """A camera is timed as its frames arrive, a recording by its own clock."""
        sample = cls()
        try:
            for capture in captures:
                if capture.frame is None:
                    sample.errors.append(str(capture.error))
                    continue
                sample.frames.append(capture.frame)
                sample.nearest_mm = capture.nearest_mm
                if (time_s := time.monotonic() if live else capture.timestamp_s) is not None:
                    sample.times_s.append(time_s)
        except DepthgateError as error:
            sample.errors.append(str(error))
        return sample


def check_sensor(sample: Sample, zone: Zone, rotate: int = 0) -> Iterator[Finding]:
    """`rotate` is how far the frames have been turned already."""
    for error in sample.errors[:3]:
        yield Finding("frames", "error", error)
    frames = [frame for frame in sample.frames if typical_depth_mm(frame) is not None]
    if not frames:
        if not sample.errors:
            yield Finding("frames", "error", "no depth readings", "uncover the lens, and aim at something within 2 m")
        return
    yield Finding("frames", "ok", "{} of {} x {} pixels".format(len(frames), *frames[0].depth.shape[::-1]))
    gaps_s = np.diff(sample.times_s)
    if (gaps_s > 0).any():
        fps = float(1 / gaps_s[gaps_s > 0].mean())
        advice = "use a USB 3 port and cable, and a mode of 15 frames a second or more (the fps option)"
        yield _judged("frame rate", fps, f"{fps:.1f} frames a second", fps >= MIN_FPS, advice)
    turn = upright_rotation(frames[:: -(-len(frames) // ROTATION_FRAMES)])
    if turn:
        right = (rotate + turn) % 360
        advice = f"set rotate = {right} for this sensor (--rotate {right}); for depth images, camera.json takes it too"
        detail = f"the picture is {'upside down' if turn == 180 else 'sideways'}"
        yield Finding("rotate", "warning", detail, advice, right)
        yield Finding("face", "warning", "not upright in any frame", "set rotate, and check again")
    elif found := [(frame, face) for frame in frames if (face := find_face(frame))]:
        yield Finding("face", "ok", f"in {len(found)} of {len(frames)} frames")
        yield from _check_faces(found, zone, sample.nearest_mm)
    else:
        scene_mm = typical_depth_mm(frames[-1]) or 0
        advice = coarseness(frames[-1]) or "have someone face the camera from about 0.7 m, at about its height"
        if sample.nearest_mm:
            advice += f"; in this mode it sees nothing nearer than {sample.nearest_mm:,.0f} mm"
        yield Finding("face", "warning", f"in none of the frames; the scene is about {scene_mm:,.0f} mm away", advice)
        if (noise := scene_noise_mm(frames[-1])) is not None:
            advice = "aim at a face to judge it: noise grows with distance"
            yield _judged("noise", noise, f"{noise:.1f} mm on the scene", noise <= MAX_NOISE_MM, advice)


def check_scale(config: Config, sensor: str) -> Finding:
    """From the daemon's stored estimate, since only enrolled faces show it."""
    try:
        estimate = stored_scales(config).get(sensor)
    except DepthgateError as error:
        return Finding("scale", "warning", str(error))
    if estimate is None or (off := larger_error(estimate)) is None:
        return Finding("scale", "absent", "not measured yet", "the daemon measures it as enrolled people come")
    advice = "calibrate the camera with its maker's tool, and check any focal length or depth unit set by hand"
    if abs(off) >= MOST_ERROR:
        return Finding("scale", "error", f"{described(estimate)}, or more than is corrected", advice, off)
    return _judged("scale", off, f"{described(estimate)}; that is corrected", abs(off) < MAX_SCALE_ERROR, advice)


def _judged(check: str, value: float, detail: str, good: bool, advice: str) -> Finding:
    return Finding(check, "ok" if good else "warning", detail, "" if good else advice, round(value, 3))


def _check_faces(found: list[tuple[Frame, Face]], zone: Zone, nearest_mm: float | None) -> Iterator[Finding]:
    """On the nearer half of the frames, since people walk up to a camera."""
    found = sorted(found, key=lambda pair: pair[1].nose_mm[2])[: (len(found) + 1) // 2]
    frame, face = found[len(found) // 2]
    distance, pixel = float(face.nose_mm[2]), float(face.nose_mm[2] / frame.camera.fx)
    if nearest_mm and distance < nearest_mm + ROOM_MM:
        advice = (
            f"stand further back than {nearest_mm + ROOM_MM:,.0f} mm: in this mode the camera sees nothing nearer "
            f"than {nearest_mm:,.0f} mm"
        )
    elif distance < MIN_DISTANCE_MM:
        advice = f"stand further back than {MIN_DISTANCE_MM:.0f} mm, so that the whole face is in range and in view"
    elif pixel > MAX_PIXEL_MM:
        advice = f"stand within {MAX_PIXEL_MM * frame.camera.fx:,.0f} mm, or choose a mode with more pixels"
    else:
        advice = "" if zone.holds(face.nose_mm) else "the face is outside the sensor's zone: move it, or widen the zone"
    yield _judged("distance", distance, f"{distance:,.0f} mm, where a pixel is {pixel:.1f} mm", not advice, advice)
    crops = [frame.crop_around(face.nose_mm, FACE_RADIUS_MM) for frame, face in found]
    readings = float(np.median([np.mean(crop.depth > 0) for crop in crops]))
    advice = "keep sunlight off the face, stand beyond the camera's least distance, and leave its projector on"
    yield _judged("readings", readings, f"on {readings:.0%} of the face", readings >= MIN_READINGS, advice)
    noise = float(np.median([misfit_mm(face) for _, face in found]))
    within_mm = distance * np.sqrt(MAX_NOISE_MM / max(noise, MAX_NOISE_MM))  # it grows with distance squared
    advice = f"stand within about {within_mm:,.0f} mm, and keep sunlight out; on a RealSense, try laser_power = 300"
    yield _judged("noise", noise, f"{noise:.1f} mm on the face", noise <= MAX_NOISE_MM, advice)


def scene_noise_mm(frame: Frame) -> float | None:
    """The median RMS of whole patches about their planes. None without any."""
    rows, columns = (side // PATCH_PX for side in frame.depth.shape)
    depth = frame.depth_mm()[: rows * PATCH_PX, : columns * PATCH_PX].astype(np.float64)
    patches = depth.reshape(rows, PATCH_PX, columns, PATCH_PX).swapaxes(1, 2).reshape(-1, PATCH_PX**2)
    patches = patches[np.isfinite(patches).all(axis=1)]
    plane = np.linalg.qr(np.vstack([*np.indices((PATCH_PX, PATCH_PX)).reshape(2, -1), np.ones(PATCH_PX**2)]).T)[0]
    return float(np.median(np.std(patches - patches @ plane @ plane.T, axis=1))) if len(patches) else None
