"""Training the face search: its deformable face, and its classifiers on the fits that the search itself makes."""

import warnings
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from depthgate.arrays import Array, Arrays
from depthgate.geometry.grid import OUTLINE, REFERENCE_LANDMARKS_MM
from depthgate.geometry.rigid import transform
from depthgate.papers.geometry.range_image import resample_face
from depthgate.papers.occlusion.removal import truly_covered
from depthgate.papers.registration.face_model import FaceModel
from depthgate.papers.registration.perceptron import Perceptron
from depthgate.papers.registration.scene import RangeView, depth_layers, head_points
from depthgate.papers.registration.search import SKIN_PARTS, FaceFitter
from depthgate.papers.registration.skin import SkinFinder
from depthgate.papers.training.face_model import fit_face_model
from depthgate.progress import Progress
from depthgate.scan import Scan
from depthgate.simulation.meshes import Mesh
from depthgate.stages import Face, Zone

RIGHT_MM, WRONG_MM = 9.0, 14.0
"""A fit whose error lies between these is not learned from by the verifier."""
CELLS_EACH = 400
Masked = tuple[Array, Array]
"""A surface and its true mask."""


def pose_error_mm(pose: Array, true_pose: Array) -> float:
    """The mean distance between where the two put the landmarks."""
    return float(np.linalg.norm(transform(pose - true_pose, REFERENCE_LANDMARKS_MM), axis=1).mean())


def examples_of(fitter: FaceFitter, scene: Scan) -> tuple[list[Array], Masked | None]:
    """A row for each fit, with its measures and then its error; and the face as the best right fit has it."""
    rows, truth = [], scene.truth
    for points, view_pose in islice(depth_layers(scene.frame, Zone()), 2):
        view, right = RangeView.of(points, view_pose), []
        for fit in fitter.fits(view)[0]:
            error = np.inf if truth.pose is None else pose_error_mm(view_pose @ fit.pose, truth.pose)
            rows.append(np.append(fitter.measures(fit, view, scene.frame), error))
            right += [fit] * (error < WRONG_MM)
        if right and truth.occluder is not None:
            pose = view_pose @ max(right, key=lambda fit: fit.bare.sum()).pose
            surface = resample_face(head_points(scene.frame, pose[:3, 3]), pose, fitter.model.z_mm)
            face = Face(pose, pose[:3, 3], {"surface": surface})
            return rows, (surface, truly_covered(face, scene.frame.camera, truth.occluder))
    return rows, None


def fit_perceptron(measures: Array, labels: Array, nets: int, units: int, penalty: float, epochs: int) -> Perceptron:
    """The mean of several nets, as one wider net."""
    mean, deviation = measures.mean(axis=0), measures.std(axis=0) + 0.02
    scaled, batch = ((measures - mean) / deviation).astype(np.float32), int(np.clip(len(labels) // 300, 200, 1000))
    fitted = [
        MLPClassifier(
            (units,),
            alpha=penalty,
            batch_size=batch,
            learning_rate_init=batch / 2e5,
            max_iter=epochs,
            random_state=seed,
        )
        for seed in range(nets)
    ]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # stopping early is meant
        for net in fitted:
            net.fit(scaled, labels)
    weights = np.hstack([net.coefs_[0] for net in fitted]) / deviation[:, None]
    biases = np.concatenate([net.intercepts_[0] for net in fitted]) - mean @ weights
    output = np.append([net.coefs_[1] for net in fitted], sum(net.intercepts_[1] for net in fitted)) / nets
    return Perceptron(np.vstack([weights, biases]).astype(np.float32), output.astype(np.float32))


def fit_verifier(rows: Array) -> Perceptron:
    rows = rows[(rows[:, -1] < RIGHT_MM) | (rows[:, -1] > WRONG_MM)]
    return fit_perceptron(rows[:, :-1], rows[:, -1] < RIGHT_MM, nets=4, units=24, penalty=0.3, epochs=40)


def fit_skin(model: FaceModel, faces: Sequence[Masked], progress: Progress) -> dict[str, Arrays]:
    """Each classifier learns from the fits that the one before it leads to."""
    finder, rng, parts = SkinFinder(model, ()), np.random.default_rng(0), {}
    maps = [finder.find(surface) for surface, _ in faces]
    for name in SKIN_PARTS:
        measures, labels = [], []
        for (surface, covered), found in zip(faces, maps, strict=True):
            cells = rng.permutation(np.flatnonzero(np.isfinite(surface[OUTLINE])))[:CELLS_EACH]
            measures.append(finder.measures(surface, found)[cells])
            labels.append(~covered[OUTLINE][cells])
        classifier = fit_perceptron(np.vstack(measures), np.hstack(labels), nets=2, units=48, penalty=0.2, epochs=20)
        parts[name] = classifier.to_arrays()
        progress("learning what skin is like", len(parts), len(SKIN_PARTS))
        if name != SKIN_PARTS[-1]:
            maps = [finder.advance(surface, found, classifier) for (surface, _), found in zip(faces, maps, strict=True)]
    return parts


def train_search(heads: Iterable[Mesh], scenes: Iterable[Scan], progress: Progress) -> dict[str, Arrays]:
    """The parts of the search's model file. A scene without a true pose has no face."""
    face = fit_face_model(heads).to_arrays()
    fitter, rows, faces = FaceFitter(FaceModel.from_arrays(face)), [], []
    for done, scene in enumerate(scenes, 1):
        fits, masked = examples_of(fitter, scene)
        rows += fits
        faces += [masked] if masked else []
        progress("searching scenes", done, 0)
    verifier = fit_verifier(np.array(rows)).to_arrays()
    return {"face": face, "verifier": verifier, **fit_skin(fitter.model, faces, progress)}
