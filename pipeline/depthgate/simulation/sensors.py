"""Depth sensors: how each kind blurs, bends, roughens and loses what it sees.

`benchmarks/sensors.py` measures the smoothing, the fixed noise and the bias with pose on real frames and on these.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from depthgate.arrays import Array
from depthgate.frame import Camera, Frame
from depthgate.simulation.meshes import Material, Random

_EDGE_MM = 25.0


@dataclass(frozen=True)
class Sensor:
    camera: Camera
    shape: tuple[int, int]
    unit_mm: float
    distance_mm: tuple[float, float]
    """Where people stand."""
    reach_mm: float
    noise_mm: tuple[float, float]
    """RMS noise is the first figure, plus the second times the distance in metres squared."""
    grain_px: float
    """Real noise is correlated between pixels; independent noise would flatter every method."""
    blur_px: float
    bend_mm: float
    """Slow error across the face: calibration, multipath, or movement during a sweep."""
    grazing_deg: float
    hair_loss: float
    baseline_mm: float = 0.0
    """Between projector and camera: it casts a shadow beside every edge."""
    step_mm: float = 0.0
    """The depth step at one metre that whole steps of disparity cause."""
    flying_pixels: bool = False
    spikes: float = 0.0
    streaks: float = 0.0
    """Noise that whole rows share, as a share of the rest."""
    fixed_share: float = 0.0
    """Of the noise's variance, what stays at its pixel from frame to frame, and so does not average out."""
    slant_mm: float = 0.0
    """Time of flight's bias with pose: a surface reads this much further, times one less the cosine of its slant."""
    pattern: int | None = None
    """The seed of that noise and of the slow error. Without one, each frame has its own."""

    def steady(self, rng: Random) -> "Sensor":
        """The same sensor for one visit, through which its fixed noise and its bias last."""
        return replace(self, pattern=int(rng.integers(1 << 31)))

    def window(self, centre_mm: Array, radius_mm: float) -> "Sensor":
        """The same sensor cut to the pixels around a point, which is much quicker to simulate."""
        reach, (column, row) = round(radius_mm * self.camera.fx / centre_mm[2]), self.camera.project(centre_mm)
        cx, cy = self.camera.cx - round(column) + reach, self.camera.cy - round(row) + reach
        return replace(self, camera=replace(self.camera, cx=cx, cy=cy), shape=(2 * reach + 1, 2 * reach + 1))

    def varied(self, rng: Random) -> "Sensor":
        """Another make of the same kind, for training."""
        focal, noise, grain, blur, bend = np.exp(rng.normal(0, (0.15, 0.35, 0.3, 0.3, 0.45)))
        return replace(
            self,
            camera=replace(self.camera, fx=self.camera.fx * focal, fy=self.camera.fy * focal),
            noise_mm=(self.noise_mm[0] * noise, self.noise_mm[1] * noise),
            grain_px=self.grain_px * grain,
            blur_px=self.blur_px * blur,
            bend_mm=self.bend_mm * bend,
            grazing_deg=min(self.grazing_deg + rng.normal(0, 5), 89),
            hair_loss=self.hair_loss * rng.uniform(0, 2),
            streaks=rng.choice([0, rng.uniform(0, 0.5)]),
            baseline_mm=self.baseline_mm * rng.uniform(-1.2, 1.2),
            slant_mm=self.slant_mm * rng.uniform(0, 1.4),
        )

    def capture(self, depth_mm: Array, materials: Array, rng: Random) -> Frame:
        """What the sensor reports of a perfect depth image (NaN where empty)."""
        lost = ~(depth_mm < self.reach_mm) | (materials == Material.DARK)
        depth = np.where(depth_mm < self.reach_mm, depth_mm, np.float32(self.reach_mm))
        pixel_mm, on_hair = depth / np.float32(self.camera.fx), materials == Material.HAIR
        slope = np.hypot(_gentler_difference(depth), _gentler_difference(depth.T).T) / pixel_mm
        patches = _grain(self.shape, 2 * self.grain_px, rng)
        lost |= np.degrees(np.arctan(slope)) > self.grazing_deg + 3 * patches
        lost |= on_hair & (patches > 2.5 - 4 * self.hair_loss) | (patches < -3.6)
        if self.baseline_mm:
            lost |= _shadow(depth, self.camera.fx * self.baseline_mm)

        soft = cv2.GaussianBlur(depth, (0, 0), self.blur_px)
        at_edge = np.abs(soft - depth) > _EDGE_MM * (1 if self.flying_pixels else 0.25) + self.blur_px * pixel_mm
        if self.flying_pixels:
            lost |= at_edge & (patches > -0.5)
        measured = soft if self.flying_pixels else np.where(at_edge, depth, soft)
        fixed, bend, bias = _lasting_errors(self if self.pattern is not None else self.steady(rng))
        measured = measured + self.bend_mm * bend + self._multipath(depth, slope, bias)
        rms = (self.noise_mm[0] + self.noise_mm[1] * (depth / 1000) ** 2) * (1 + 0.2 * np.minimum(slope, 4) + on_hair)
        measured += rms * (fixed + (1 - self.fixed_share) ** 0.5 * _grain(self.shape, self.grain_px, rng))
        if self.streaks:
            measured += rms * self.streaks * _grain((self.shape[0], 1), self.grain_px, rng)
        spikes = rng.integers(depth.size, size=int(self.spikes * depth.size))
        measured.flat[spikes] += rng.normal(0, 20, len(spikes))
        if self.step_mm:
            disparity = 1e6 / self.step_mm
            measured = disparity / np.round(disparity / measured)
        counts = np.where(lost, 0, np.clip(np.round(measured / self.unit_mm), 0, 65535))
        return Frame(counts.astype(np.uint16), self.camera, self.unit_mm)

    def _multipath(self, depth: Array, slope: Array, bias: tuple[float, float]) -> Array | float:
        """Light that bounces twice deepens hollows, and weak returns read far."""
        if not self.flying_pixels:
            return 0.0
        size = 2 * round(12 / self._usual_pixel_mm) + 1
        hollow = np.clip(depth - cv2.blur(depth, (size, size)), -6, 6)
        return self.bend_mm * bias[0] * hollow + self.slant_mm * bias[1] * (1 - 1 / np.sqrt(1 + slope**2))

    @property
    def _usual_pixel_mm(self) -> float:
        return sum(self.distance_mm) / 2 / self.camera.fx


@lru_cache(1)
def _lasting_errors(sensor: Sensor) -> tuple[Array, Array, tuple[float, float]]:
    """The fixed noise, the slow error, and the strength of the bias in hollows and at a slant."""
    rng = np.random.default_rng(sensor.pattern)
    fixed = sensor.fixed_share**0.5 * _grain(sensor.shape, sensor.grain_px, rng)
    return fixed, _grain(sensor.shape, 25 / sensor._usual_pixel_mm, rng), (rng.normal(0.1, 0.15), rng.normal(1, 0.1))


def _gentler_difference(depth: Array) -> Array:
    """The slope along each row, taken on the side that does not cross an edge."""
    steps = np.pad(np.abs(np.diff(depth, axis=1)), ((0, 0), (1, 1)), mode="edge")
    return np.minimum(steps[:, 1:], steps[:, :-1])


def _grain(shape: tuple[int, int], size_px: float, rng: Random) -> Array:
    """Noise of unit RMS, as if blurred by a Gaussian of that size. Coarse grain is made small and enlarged."""
    zoom = max(1.0, size_px / 1.2)
    rows, columns = (int(side / zoom) + 10 for side in shape)
    kernel = cv2.getGaussianKernel(9, size_px / zoom, cv2.CV_32F)
    kernel = kernel / np.linalg.norm(kernel)
    noise = cv2.sepFilter2D(rng.standard_normal((rows, columns), np.float32), -1, kernel, kernel)[4:-4, 4:-4]
    return cv2.resize(noise, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)[: shape[0], : shape[1]]


def _shadow(depth: Array, focal_times_baseline: float) -> Array:
    """Pixels that something nearer hides from a projector to one side."""
    way = 1 if focal_times_baseline > 0 else -1
    lit_column = np.arange(depth.shape[1], dtype=np.float32) + abs(focal_times_baseline) / depth[:, ::way]
    return (lit_column < np.maximum.accumulate(lit_column, axis=1) - 1)[:, ::way]


def _centred(focal_px: float, rows: int, columns: int) -> tuple[Camera, tuple[int, int]]:
    return Camera(focal_px, focal_px, (columns - 1) / 2, (rows - 1) / 2), (rows, columns)


SENSORS = {
    # After the Minolta Vivid 910.
    "laser": Sensor(
        *_centred(2000, 480, 640), unit_mm=0.05, distance_mm=(1350, 1600), reach_mm=2000, noise_mm=(0.3, 0),
        grain_px=0.8, blur_px=0.5, bend_mm=0.15, grazing_deg=78, hair_loss=0.5, baseline_mm=150, spikes=2e-4,
    ),
    # After the first Kinect.
    "structured-light": Sensor(
        *_centred(580, 480, 640), unit_mm=1, distance_mm=(550, 900), reach_mm=4000, noise_mm=(0.6, 1.0),
        grain_px=1.5, blur_px=1.6, bend_mm=0.25, grazing_deg=76, hair_loss=0.2, baseline_mm=75, step_mm=2.85,
        fixed_share=0.7,
    ),
    # After the RealSense D435.
    "stereo": Sensor(
        *_centred(447, 480, 848), unit_mm=1, distance_mm=(450, 750), reach_mm=4000, noise_mm=(0, 3.6),
        grain_px=2.2, blur_px=2.6, bend_mm=0.3, grazing_deg=80, hair_loss=0.05, baseline_mm=50, step_mm=1.4,
        fixed_share=0.5,
    ),
    # Between the Kinect v2 and the Azure Kinect.
    "tof": Sensor(
        *_centred(450, 480, 640), unit_mm=1, distance_mm=(550, 1000), reach_mm=4500, noise_mm=(0.6, 0.5),
        grain_px=0.8, blur_px=0.6, bend_mm=0.35, grazing_deg=82, hair_loss=0.15, flying_pixels=True, slant_mm=12,
    ),
}  # fmt: skip
