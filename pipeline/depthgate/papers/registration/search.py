"""Finding a face in a scene, and its rough pose, for the papers' methods.

The papers are given a cropped, frontal face, and the thesis takes the best match of its nose template. A checkpoint
has a room behind the face and a hand before it. So every patch's template proposes places, a deformable face is
fitted at the best of them, and a verifier says which fits are of a face.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from depthgate.arrays import Array
from depthgate.frame import Frame
from depthgate.geometry.grid import CELL_MM
from depthgate.geometry.rigid import compose, rotation
from depthgate.models import Model, read_model
from depthgate.papers.geometry.range_image import resample_face
from depthgate.papers.registration.face_model import FaceModel
from depthgate.papers.registration.fitting import FaceFit, fit_face
from depthgate.papers.registration.perceptron import Perceptron
from depthgate.papers.registration.scene import RangeView, depth_layers, head_points
from depthgate.papers.registration.settling import settle, votes
from depthgate.papers.registration.skin import SkinFinder
from depthgate.papers.registration.templates import find_patches, peaks
from depthgate.papers.registration.verifier import FitMeasures
from depthgate.stages import Zone

PROPOSALS = 6
"""For each patch."""
FINALISTS = 16
LEAST_FIT, LEAST_SHARE = 0.02, 0.2
"""A finalist's rough fit, and that as a share of the best one's: a cup may fit better than the face behind it."""
ROUGH_MODES = 3
LEAST_ODDS, SURE_ODDS = -2.5, 1.0
"""As logarithms, by the verifier."""
BUST_CELLS = 14_000
"""What the verifier's training scenes hold at most. A larger scene has more lumps, so each needs better odds."""
SKIN_PARTS = ("skin", "skin-again")
_APART_MM = 140.0
"""Two faces' least distance."""
_ROUGH_MM = np.array([20.0, 16.0, 12.0, 10.0, 8.0, 7.0, 7.0])
_TURNS = (np.eye(3), rotation(25), rotation(-25), rotation(0, 20), rotation(0, -20))


@dataclass(frozen=True, eq=False)
class FaceCandidate:
    points_mm: Array
    """The cleaned scan around the head, rows x columns x 3."""
    pose: Array
    first_nose_mm: Array
    """Where the nose template alone would have put the face's origin."""
    log_odds: float
    """That it is a face."""


class FaceFitter:
    """The part of the search that comes before the verifier."""

    def __init__(self, model: FaceModel) -> None:
        self.model, self._sparse, self._dense = model, model.sampled(4), model.sampled(2)
        self.measures = FitMeasures(self._dense)

    def fits(self, view: RangeView) -> tuple[list[FaceFit], Array]:
        """At the most promising places; and where the nose template alone puts the face, in the view's frame."""
        z, sparse = view.z_mm, self._sparse
        each = PROPOSALS * min(1 + int(np.isfinite(z).sum()) // 25_000, 4)
        cells, anchors = find_patches(self.model.z_mm, np.ascontiguousarray(z), each)
        if not len(cells):
            return [], np.zeros(3)
        origins = np.c_[view.corner[:2] + cells[:, ::-1] * CELL_MM, z[tuple(cells.T)]] - anchors
        poses = np.array([*(compose(np.eye(3), origin) for origin in origins), *self._voted(view, 2 * each)])
        model = sparse.xy_mm, sparse.mean, sparse.modes[:ROUGH_MODES], sparse.salience
        rough = np.array([settle(pose, *model, view.image, view.corner, _ROUGH_MM) for pose in poses])
        rough[np.minimum(poses[:, 1, 1], poses[:, 2, 2]) <= 0.5] = -1
        finalists: list[Array] = []
        for best in np.argsort(-rough, kind="stable"):
            if len(finalists) == FINALISTS or rough[best] < max(LEAST_FIT, LEAST_SHARE * rough.max()):
                break
            if all(np.linalg.norm(poses[best, :3, 3] - other[:3, 3]) > 6 for other in finalists):
                finalists.append(poses[best])
        return [fit_face(self._dense, view, pose) for pose in finalists], origins[0]

    def _voted(self, view: RangeView, most: int) -> Iterator[Array]:
        """Proposals that need no whole patch, a brow here and a cheek there, and some for a face that is turned."""
        model, (left, top, _) = self._sparse.oriented_points(), view.corner
        for turn in _TURNS:
            turned = np.c_[model[:, :3] @ turn.T, model[:, 3:6] @ turn.T, model[:, 6]]
            weights, depths = votes(turned, view.image, view.corner, 3)
            for row, column in peaks(weights, 0.05, 3, most if turn is _TURNS[0] else most // 3):
                yield compose(turn, (left + 3 * CELL_MM * column, top + 3 * CELL_MM * row, depths[row, column]))


class FaceSearch:
    def __init__(self, stored: Model) -> None:
        self.fitter = FaceFitter(FaceModel.from_arrays(stored.part("face")))
        self.verifier, self.digest = Perceptron(**stored.part("verifier")), stored.digest
        self.skin = SkinFinder(self.fitter.model, [Perceptron(**stored.part(name)) for name in SKIN_PARTS])

    def refined(self, points_mm: Array, pose: Array) -> Array:
        """The pose that fits the bare skin, from one that is roughly right."""
        return pose @ self.skin.find(resample_face(points_mm, pose, self.fitter.model.z_mm)).pose

    def find(self, frame: Frame, zone: Zone) -> FaceCandidate | None:
        """The nearest face in the zone."""
        doubtful: FaceCandidate | None = None
        for points, view in depth_layers(frame, zone):
            found = self.find_among(points, view, frame, zone)
            if doubtful is not None:  # it may have been a hand, held out before a face in this layer
                return found if found is not None and found.log_odds > doubtful.log_odds else doubtful
            if found is not None and found.log_odds > SURE_ODDS:
                return found
            doubtful = found
        return doubtful

    def find_among(self, points_mm: Array, view_pose: Array, frame: Frame, zone: Zone) -> FaceCandidate | None:
        view = RangeView.of(points_mm, view_pose)
        fits, first_nose = self.fitter.fits(view)
        faces = [
            (float(self.verifier.log_odds(self.fitter.measures(fit, view, frame))), view_pose @ fit.pose)
            for fit in fits
            if zone.holds((view_pose @ fit.pose)[:3, 3])
        ]
        clutter = np.log(max(np.isfinite(view.z_mm).sum() / BUST_CELLS, 1))
        faces = sorted((face for face in faces if face[0] > LEAST_ODDS + clutter), key=lambda face: -face[0])
        if not faces:
            return None
        odds, pose = faces[0]
        for rival in faces:  # a second person, who is nearer
            apart = np.linalg.norm(rival[1][:3, 3] - pose[:3, 3]) > _APART_MM
            if rival[0] > SURE_ODDS and apart and rival[1][2, 3] < pose[2, 3]:
                odds, pose = rival
        points = head_points(frame, pose[:3, 3])
        return FaceCandidate(points, self.refined(points, pose), view_pose[:3, :3] @ first_nose, odds)


@cache
def packaged_search() -> FaceSearch:
    """All three methods find faces with this one, whichever model they match with."""
    return FaceSearch(read_model("search"))
