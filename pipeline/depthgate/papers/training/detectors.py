"""Statistics for the occlusion detectors, and their settings."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.geometry.grid import OUTLINE
from depthgate.papers.geometry.curvature import smoothed
from depthgate.papers.geometry.range_image import on_grid
from depthgate.papers.occlusion.agreement import mask_agreement
from depthgate.papers.occlusion.difference import DifferenceDetector
from depthgate.papers.occlusion.graph_cut import GraphCutDetector, steps
from depthgate.papers.occlusion.mixtures import MixtureDetector, fit_mixtures
from depthgate.papers.occlusion.removal import Detector
from depthgate.papers.occlusion.second_cut import bendable_face, residual
from depthgate.papers.registration.average_face import AverageFace
from depthgate.papers.training.factorial import best_setting
from depthgate.progress import Progress

CUT_LEVELS = ((3.0, 4.0, 5.0, 7.0, 10.0), (3.0, 5.0, 7.0), (0.1, 0.25, 0.6, 2.0, 9.0))
TUNING_SCANS = 70
MIN_TUNING_SCANS = 10
Masked = Sequence[tuple[Array, Array]]
"""Surfaces with their true masks."""


def _moments(stack: Array, least_mm: float) -> tuple[Array, Array]:
    deviation = smoothed(stack.std(axis=0), 0.7)
    return stack.mean(axis=0), np.fmax(deviation, np.float32(least_mm))


def _f1(detector: Detector, masked: Masked) -> list[float]:
    return [mask_agreement(detector.covered(surface), true)[2] for surface, true in masked]


def _fit_cut(clear: Array, masked: Masked, step: str, progress: Progress) -> GraphCutDetector:
    step_mean, step_deviation = np.stack([_moments(s, 0.3) for s in np.stack([*map(steps, clear)], 1)], 1)
    cut = GraphCutDetector(*_moments(clear, 0.8), step_mean, step_deviation)
    if not masked:
        return cut
    settings, responses = list(product(*CUT_LEVELS)), []
    for setting in settings:
        responses.append(_f1(replace(cut, parameters=setting), masked))
        progress(step, len(responses), len(settings))
    scores = np.reshape(responses, (*map(len, CUT_LEVELS), len(masked)))
    # Scans differ far more than settings do, so each is compared with its own mean.
    return replace(cut, parameters=best_setting(CUT_LEVELS, scores - scores.mean(axis=(0, 1, 2))))


def fit_detectors(average: AverageFace, clear: Array, masked: Masked, progress: Progress) -> dict[str, Arrays]:
    """Parts of a model file, from complete clear faces (scans x cells). Without `masked`, default settings stay."""
    images, face = np.array([on_grid(depths) for depths in clear]), bendable_face(average)
    masked = masked[:TUNING_SCANS] if len(masked) >= MIN_TUNING_SCANS else []
    first = _fit_cut(images, masked, "tuning the graph cut", progress)
    residuals = np.array([residual(face, image, ~OUTLINE) for image in images])
    left = [(residual(face, surface, first.covered(surface)), true) for surface, true in masked]
    second = _fit_cut(residuals, left, "tuning the second cut", progress)
    difference, mixture = DifferenceDetector(first.mean_mm), MixtureDetector(fit_mixtures(clear))
    if masked:
        differences = (replace(difference, threshold_mm=t) for t in range(4, 16))
        mixtures = (replace(mixture, threshold=t) for t in np.geomspace(1e-5, 0.05, 12))
        difference = max(differences, key=lambda detector: sum(_f1(detector, masked)))
        mixture = max(mixtures, key=lambda detector: sum(_f1(detector, masked)))
    thresholds = {"density": np.array(mixture.threshold), "difference_mm": np.array(difference.threshold_mm)}
    return {
        "cut": first.to_arrays(),
        "second-cut": second.to_arrays(),
        "thresholds": {"mixtures": mixture.mixtures, **thresholds},
    }
