"""Training scenes: harder and more varied than any test set, so that the model meets real sensors prepared."""

import zlib
from dataclasses import replace

import cv2
import numpy as np

from depthgate.arrays import Array
from depthgate.frame import Camera, Frame
from depthgate.geometry.rigid import compose, rotation
from depthgate.scan import Truth
from depthgate.simulation import scenery
from depthgate.simulation.meshes import Material, Mesh, Random, waves
from depthgate.simulation.people import EXPRESSIONS, Population, SimulatedPerson
from depthgate.simulation.scene import OCCLUDERS, Figure, dress, facing_camera, view_scene
from depthgate.simulation.sensors import SENSORS, Sensor

_SENSOR_ODDS = {"laser": 0.15, "structured-light": 0.15, "stereo": 0.28, "tof": 0.42}
_OCCLUDER_NAMES = [*OCCLUDERS, "hand", "hand", "object"]


def any_sensor(rng: Random) -> Sensor:
    sensor = SENSORS[rng.choice(list(_SENSOR_ODDS), p=list(_SENSOR_ODDS.values()))].varied(rng)
    if sensor.camera.fx > 1000:  # finer pixels than this are pooled away, and only cost time to draw
        focal = rng.uniform(900, 1500)
        noise = (sensor.noise_mm[0] * rng.choice([0.1, 0.7, 1.5]), 0)
        return replace(sensor, camera=replace(sensor.camera, fx=focal, fy=focal), noise_mm=noise)
    if sensor.flying_pixels and rng.random() < 0.5:  # many such cameras smooth their output
        sensor = replace(sensor, grain_px=1.5 * sensor.grain_px, blur_px=1.5 * sensor.blur_px)
    near, far = sensor.distance_mm
    return replace(sensor, distance_mm=(0.6 * near, 1.25 * far))


class Restless:
    """A population whose expressions blend and whose flesh shifts, as it does with posture, weight and age."""

    def __init__(self, base: Population) -> None:
        self._base, self._average = base, base.neutral(np.zeros(base.code_size))
        self._mirrored = np.column_stack([np.abs(self._average[:, 0]), self._average[:, 1:]])
        self.triangles, self.landmarks, self.code_size = base.triangles, base.landmarks, base.code_size

    def neutral(self, code: Array) -> Array:
        return self._base.neutral(code)

    def expression(self, name: str, rng: Random) -> Array:
        blend = self._base.expression(str(rng.choice(EXPRESSIONS)), rng) * min(rng.exponential(0.12), 0.6)
        shift = np.column_stack([waves(self._average, 150, rng, 4) for _ in range(3)]) * (0.6, 1.3, 0.6)
        motion = self._base.expression(name, rng) + blend
        # No set of blend shapes holds every way of moving, so whatever moves also swells and slides at random.
        stray = np.column_stack([waves(self._mirrored, 60, rng, 6) for _ in range(3)])
        motion += stray * np.minimum(np.linalg.norm(motion, axis=1, keepdims=True), 5) * rng.uniform(0, 0.4)
        return motion + shift * rng.lognormal(-1.4, 0.8)


class Distinctive(Restless):
    """With features and ways of moving of their own, so that what a fit leaves over is not always taken for error."""

    def __init__(self, base: Population) -> None:
        super().__init__(base)
        self.code_size += 1

    def neutral(self, code: Array) -> Array:
        rng = np.random.default_rng(zlib.crc32(code.tobytes()))
        features = sum(self._tug(rng, (6, 25)) for _ in range(40))
        return super().neutral(code[:-1]) + features * min(abs(code[-1]), 2)

    def expression(self, name: str, rng: Random) -> Array:
        tugs = sum(self._tug(rng, (12, 35)) * rng.exponential(mm) for mm in (0.4, 1.5 * (name != "neutral")))
        return super().expression(name, rng) + tugs

    def _tug(self, rng: Random, reach_mm: tuple[float, float]) -> Array:
        """A patch of flesh anywhere on the face, and its mirror image, moves by about a millimetre."""
        away = (self._mirrored[:, :2] - rng.uniform((0, -70), (55, 75))) / rng.uniform(*reach_mm, 2)
        motion = np.exp(-np.vecdot(away, away))[:, None] * rng.standard_normal(3)
        motion[:, 0] *= np.tanh(self._average[:, 0] / 10)
        return motion


def any_person(population: Population, rng: Random, spread: tuple[float, float] = (0.8, 1.45)) -> SimulatedPerson:
    code = rng.standard_normal(population.code_size) * rng.uniform(*spread)
    return SimulatedPerson(population, code, int(rng.integers(1 << 31)))


def any_figure(person: SimulatedPerson, rng: Random, covered_share: float = 0.55) -> Figure:
    expression = "neutral" if rng.random() < 0.35 else str(rng.choice(EXPRESSIONS))
    count = 0 if rng.random() > covered_share else 1 if rng.random() < 0.8 else 2
    return dress(person, rng, expression, rng.choice(_OCCLUDER_NAMES, count, replace=False).tolist())


def any_place(sensor: Sensor, rng: Random) -> Array:
    return np.array([*rng.normal(0, (0.15, 0.12)), 1]) * rng.uniform(*sensor.distance_mm)


def face_scene(figure: Figure, sensor: Sensor, angles_deg: Array, rng: Random, radius_mm: float) -> tuple[Frame, Truth]:
    """A figure in a room; or, as scans are often trimmed, a head or a face with nothing around it."""
    place = any_place(sensor, rng)
    sensor, trim = sensor.window(place, radius_mm), rng.random()
    others = [scenery.room(place + np.array([0, 0, rng.uniform(100, 300)]), rng, 3)] if trim > 0.3 else []
    view = view_scene([(figure, facing_camera(place, *angles_deg))], sensor, others, bodies=trim > 0.15)
    if trim < 0.07:
        rows, columns = np.indices(sensor.shape, sparse=True)
        offset = (sensor.camera.unproject(columns, rows, view.depth_mm) - place) / (1, 1.15, 1.3)
        view.depth_mm[np.linalg.norm(offset, axis=-1) > rng.uniform(70, 115)] = np.nan
    return view.captured(sensor, rng), view.truth


def empty_room(rng: Random) -> Frame:
    """A whole frame of furniture, shelves, plants and a floor, with patches that give no reading."""
    sensor = any_sensor(rng)
    focal = min(sensor.camera.fx, rng.uniform(350, 700))
    sensor = replace(
        sensor, camera=Camera(focal, focal, 239.5, 179.5), shape=(360, 480), reach_mm=rng.uniform(2e3, 5e3)
    )
    place = np.array([0, 0, rng.uniform(300, 1700)])
    things = [scenery.room(place, rng, int(rng.integers(4, 30))), *(scenery.furniture(place, rng) for _ in range(4))]
    if rng.random() < 0.4:  # someone's shoulders, their head being out of view
        top = np.array([rng.normal(0, 0.3), -rng.uniform(190, 260) / focal, 1]) * rng.uniform(450, 1200)
        things.append(scenery.body(compose(np.eye(3), top - (0, 80, 0)), rng))
    view = view_scene([], sensor, things)
    blotches = cv2.resize(
        rng.standard_normal(rng.integers(6, 60, 2)), sensor.shape[::-1], interpolation=cv2.INTER_CUBIC
    )
    view.materials[blotches > rng.uniform(1, 3.5)] = Material.DARK
    return view.captured(sensor, rng)


def faceless_scene(population: Population, rng: Random, radius_mm: float) -> tuple[Frame, Array]:
    """Clutter around a decoy, a head that is turned away or upside down, or a hollow mask; and the decoy's place."""
    sensor, kind = any_sensor(rng), rng.random()
    place = any_place(sensor, rng)
    sensor, pose = sensor.window(place, radius_mm), facing_camera(place, *rng.normal(0, 15, 3))
    others, figures = [scenery.room(place - np.array([0, 0, rng.uniform(-200, 200)]), rng, 14)], []
    if kind < 0.6:
        others.append(scenery.decoy(rng).moved(pose))
        if kind < 0.25:
            others.append(scenery.body(pose, rng))
    elif kind < 0.82:
        turn = rotation(rng.uniform(115, 245)) if kind < 0.73 else rotation(0, 0, rng.uniform(85, 275))
        about_centre = compose(turn, (0, 0, 90) - turn @ (0, 0, 90))
        figures, others = [(any_figure(any_person(population, rng), rng), pose @ about_centre)], []
    elif kind < 0.86:
        person = any_person(population, rng)
        front = person.neutral[population.triangles[:, 0], 2] < rng.uniform(50, 110)
        others = [Mesh(person.neutral * (-1, 1, -1), population.triangles[front], Material.SCENERY).moved(pose)]
    return view_scene(figures, sensor, others).captured(sensor, rng), place
