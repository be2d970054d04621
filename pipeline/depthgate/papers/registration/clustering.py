"""Finding the face by clustering (Krizaj, section 2.2): of three clusters of the points, the largest."""

import numpy as np

from depthgate.arrays import Array
from depthgate.frame import Frame
from depthgate.geometry.rigid import compose
from depthgate.papers.registration.average_face import AverageFace
from depthgate.papers.registration.scene import depth_layers, head_points
from depthgate.papers.registration.search import SURE_ODDS, FaceCandidate, packaged_search
from depthgate.stages import Face, Zone

BUST_MM = 280.0
"""The paper's scans end at the shoulders. A whole body is cut this far below its top, or the chest would win."""
CLUSTER_POINTS = 600
SEARCH_RADIUS_MM = 140.0


def largest_cluster(points_mm: Array) -> Array:
    """From a list of points, those of the largest of three clusters, thinned."""
    from sklearn.cluster import KMeans

    bust = points_mm[points_mm[:, 1] < np.quantile(points_mm[:, 1], 0.01) + BUST_MM]
    bust = bust[:: 1 + len(bust) // CLUSTER_POINTS]
    if len(bust) < 30:
        return bust
    labels = KMeans(3, n_init=1, random_state=0).fit_predict(bust)
    return bust[labels == np.bincount(labels).argmax()]


class ClusterRegistration:
    """The paper stops at the cluster, unaligned. `aligned` goes on to fit the average face in and around it, and
    searches the whole scene if the cluster holds no face."""

    gives = frozenset({"surface", "visible"})

    def __init__(self, average: AverageFace, aligned: bool = True) -> None:
        self.average, self.search, self.aligned = average, packaged_search(), aligned

    def register(self, frame: Frame, zone: Zone, start: Face | None = None) -> Face | None:
        candidate = self.find(frame, zone)
        return None if candidate is None else self.average.face(candidate.points_mm, candidate.pose)

    def at_pose(self, frame: Frame, pose: Array) -> Face:
        return self.average.face(head_points(frame, pose[:3, 3]), pose)

    def find(self, frame: Frame, zone: Zone) -> FaceCandidate | None:
        points, view = next(depth_layers(frame, zone), (None, np.eye(4)))
        if points is None:
            return None
        cluster = largest_cluster(points[np.isfinite(points[..., 2])])
        centre = cluster.mean(axis=0)
        if not self.aligned:
            front = centre * np.quantile(cluster[:, 2], 0.2) / centre[2]
            return FaceCandidate(points, compose(view[:3, :3], front), front, 0.0) if zone.holds(front) else None
        near = np.linalg.norm(points - centre, axis=-1, keepdims=True) < SEARCH_RADIUS_MM
        found = self.search.find_among(np.where(near, points, np.nan), view, frame, zone) if near.sum() > 100 else None
        return found if found is not None and found.log_odds > SURE_ODDS else self.search.find(frame, zone)
