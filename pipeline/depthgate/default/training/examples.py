"""What each net learns from, made from one seed at a time so that the work can be spread over processes."""

from dataclasses import replace
from itertools import islice

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.default.occlusion.inspector import inspector_input
from depthgate.default.registration.finder import SKIN_CELLS, Finder
from depthgate.default.registration.learned import final_fit, first_fit
from depthgate.default.registration.rays import Patch
from depthgate.default.registration.shape_fit import Fit, ShapeModel
from depthgate.default.registration.sieve import thumbnails
from depthgate.default.registration.windows import (
    MISSING_MM,
    Window,
    likely_places,
    likely_windows,
    window_at,
)
from depthgate.default.training.scenes import any_figure, any_person, any_sensor, empty_room, face_scene, faceless_scene
from depthgate.frame import Frame
from depthgate.geometry.grid import GRID_X_MM, GRID_Y_MM
from depthgate.geometry.resolution import COARSEST_PIXEL_MM
from depthgate.geometry.rigid import angle_between_deg, transform
from depthgate.scan import Truth
from depthgate.simulation.meshes import Random
from depthgate.simulation.people import Population
from depthgate.stages import Zone

_FACELESS_SHARE = 0.25
_MOST_OCCLUDED = 0.88


def _any_face(population: Population, rng: Random, radius_mm: float, afar: bool = False) -> tuple[Frame, Truth]:
    while True:
        angles = np.clip(rng.normal(0, (28, 15, 12)), (-75, -45, -45), (75, 45, 45))
        figure, sensor = any_figure(any_person(population, rng), rng), any_sensor(rng)
        if afar and sensor.reach_mm > 3000:
            sensor = replace(sensor, distance_mm=(sensor.distance_mm[0], COARSEST_PIXEL_MM * sensor.camera.fx))
        frame, truth = face_scene(figure, sensor, angles, rng, radius_mm)
        if (truth.occluded or 0) < _MOST_OCCLUDED:
            return frame, truth


def sieve_examples(population: Population, rng: Random) -> list[Arrays]:
    """Thumbnails of an empty room, or of a face. A place that shows only the edge of a face is neither."""
    if rng.random() < _FACELESS_SHARE:
        frame, is_face = empty_room(rng), 0
        places = likely_places(frame, Zone())
    else:
        (frame, truth), is_face = _any_face(population, rng, rng.choice([125, 170, 220]), rng.random() < 0.3), 1
        assert truth.pose is not None
        place, proposed = truth.pose[:3, 3], likely_places(frame, Zone())
        off_mm = np.abs(window_at(frame, place).locate(proposed)[:, :2]).max(axis=1)
        aims = [(place + rng.normal(0, (mm, mm, 0))) * np.exp(rng.normal(0.02, mm / 600)) for mm in (15, 25, 35, 45)]
        places = np.vstack([proposed[(off_mm < 90) & (np.abs(proposed[:, 2] - place[2]) < 200)], aims])
    return [
        {"image": image.astype(np.float16), "is_face": np.array([is_face], np.float32)}
        for image in thumbnails(frame, places)
    ]


def finder_examples(population: Population, rng: Random) -> list[Arrays]:
    """Windows of one scene, each with its bare face and, where there is one, that face's pose."""
    if rng.random() < _FACELESS_SHARE:
        frame, place = faceless_scene(population, rng, 260)
        windows = [window_at(frame, place + rng.normal(0, 30, 3)), *islice(likely_windows(frame, Zone()), 3)]
        return [_finder_example(window, np.zeros((SKIN_CELLS, SKIN_CELLS)), np.eye(4)) for window in windows]
    frame, truth = _any_face(population, rng, rng.choice([125, 170, 240]))
    assert truth.pose is not None and truth.skin is not None
    place = truth.pose[:3, 3]
    aims = [(place + rng.normal(0, (mm, mm, 0))) * np.exp(rng.normal(0, mm / 400)) for mm in (15, 35, 55)]
    skin_only, examples = replace(frame, depth=frame.depth * truth.skin), []
    for window in [*(window_at(frame, aim) for aim in aims), *islice(likely_windows(frame, Zone()), 1)]:
        skin = window_at(skin_only, window.place(np.zeros(3))).relief_mm < MISSING_MM
        examples.append(_finder_example(window, skin.reshape(SKIN_CELLS, 2, SKIN_CELLS, 2).mean((1, 3)), truth.pose))
    return examples


def _finder_example(window: Window, skin: Array, pose: Array) -> Arrays:
    origin = window.locate(pose[:3, 3]) if skin.any() else np.zeros(3)
    return {
        "image": window.relief_mm.astype(np.float16),
        "skin": skin.astype(np.float16),
        "vote": np.append(origin, window.pose[:3, :3].T @ pose[:3, :3]).astype(np.float32),
    }


def inspector_examples(population: Population, finder: Finder, shape: ShapeModel, rng: Random) -> list[Arrays]:
    """Fits to one scene, as the inspector will meet them: before and after the final fit, right and wrong."""
    if rng.random() < _FACELESS_SHARE:
        (frame, place), truth = faceless_scene(population, rng, 200), Truth()
    else:
        frame, truth = _any_face(population, rng, 150)
        assert truth.pose is not None
        place = truth.pose[:3, 3]
    examples: list[Arrays] = []
    for aim in place + rng.normal(0, 20, (2, 3)):
        coarse = finder.estimate_pose(window_at(frame, aim), least_skin_mm2=0)
        if coarse is None or not coarse.pose[2, 3] > 100:
            continue
        if truth.pose is None:  # as if the finder had been fooled
            coarse = replace(coarse, skin=coarse.skin / coarse.skin.max() + rng.choice([0, 0.5]))
        fit, patch = first_fit(shape, frame, coarse)
        example = _inspector_example(shape, fit, patch, frame, truth)
        if examples and truth.pose is not None:
            fit = final_fit(shape, fit, patch, np.where(example["labels"][0], 1, coarse.skin.mean()))
            example = _inspector_example(shape, fit, patch, frame, truth)
        examples.append(example)
    return examples


def cell_labels(frame: Frame, truth: Truth, pose: Array, layers: Arrays) -> Array:
    """For each cell of a fitted face, whether the camera saw the bare head there, and whether it saw an occluder."""
    if truth.occluder is None:
        return np.zeros((2, *GRID_X_MM.shape), bool)
    points = transform(pose, np.stack([GRID_X_MM, GRID_Y_MM, layers["fitted"]], axis=-1))
    pixels = np.clip(np.nan_to_num(frame.camera.project(points)).round(), 0, np.array(frame.depth.shape[::-1]) - 1)
    covered = truth.occluder[pixels[..., 1].astype(int), pixels[..., 0].astype(int)]
    return np.stack([~covered & (np.abs(layers["surface"] - layers["fitted"]) < 25), covered])


def _inspector_example(shape: ShapeModel, fit: Fit, patch: Patch, frame: Frame, truth: Truth) -> Arrays:
    layers, is_face = shape.resample(fit, patch), 0.0
    if truth.pose is not None:
        error = max(float(np.linalg.norm(fit.pose[:3, 3] - truth.pose[:3, 3])), angle_between_deg(fit.pose, truth.pose))
        is_face = float(np.clip((22 - error) / 8, 0, 1))
    return {
        "image": inspector_input(layers).astype(np.float16),
        "labels": cell_labels(frame, truth, fit.pose, layers),
        "is_face": np.array(is_face, np.float32),
    }
