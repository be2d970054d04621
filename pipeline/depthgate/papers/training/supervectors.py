"""Training `rcm`. It learns what an occluder does from the covered scans, so it needs no masks."""

import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from sklearn.utils.extmath import randomized_svd

from depthgate.arrays import Array, Arrays
from depthgate.papers.matching.covariances import local_features
from depthgate.papers.matching.supervectors import Background, Normaliser, to_arrays
from depthgate.papers.matching.svm import CROP_MM, cropped
from depthgate.papers.registration.average_face import AverageFace
from depthgate.papers.registration.clustering import ClusterRegistration
from depthgate.papers.training.samples import gather, packaged_average, require_people
from depthgate.papers.training.surfaces import save_privately
from depthgate.progress import Progress
from depthgate.scan import Scan
from depthgate.stages import Zone

DIMENSIONS = 8
MIXTURES = 512
BACKGROUND_BLOCKS = 40_000
NUISANCES = 80
QUANTILES = 9
DEVELOPMENT_PEOPLE = 300
UNALIGNED_CROP_MM = 70.0


def fit_background(surfaces: Sequence[Array], composite: str) -> Background:
    rng, chosen = np.random.default_rng(0), surfaces[:: 1 + len(surfaces) // 300]
    blocks = np.concatenate([local_features(surface, composite) for surface in chosen])
    blocks = rng.permutation(blocks)[:BACKGROUND_BLOCKS]
    size = round((np.sqrt(1 + 8 * blocks.shape[1]) - 1) / 4)
    pca = PCA(min(DIMENSIONS, size * (size + 3) // 2), svd_solver="covariance_eigh").fit(blocks.astype(np.float64))
    mixture = GaussianMixture(MIXTURES, covariance_type="diag", max_iter=8, reg_covar=1e-3, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # more rounds do not help
        mixture.fit(pca.transform(blocks).astype(np.float32))
    fitted = pca.mean_, pca.components_.T, mixture.weights_, mixture.means_, mixture.covariances_
    return Background(*(array.astype(np.float32) for array in fitted))


def fit_normaliser(supervectors: Array, people: Array) -> tuple[Normaliser, Array]:
    """Also the ranked vectors. The within-person covariance is taken as its main directions over an even floor."""
    quantiles = np.quantile(supervectors, np.linspace(0.01, 0.99, QUANTILES), axis=0).astype(np.float16)
    ranking = Normaliser(quantiles.astype(np.float32), np.empty(0), np.empty(0))
    ranked = np.array([ranking.ranked(vector) for vector in supervectors])
    within = ranked.copy()
    for person in np.unique(people):
        within[people == person] -= ranked[people == person].mean(axis=0)
    count = min(NUISANCES, (len(people) - len(np.unique(people))) // 2)
    _, strengths, directions = randomized_svd(within, count, n_iter=3, random_state=0)
    floor = ((within**2).sum() - (strengths**2).sum()) / (within.shape[1] - count)
    shrinks = 1 - np.sqrt(np.minimum(floor / strengths**2, 1))
    return Normaliser(quantiles, directions.astype(np.float16), shrinks), ranked


def fit_rcm(
    surfaces: Sequence[Array], people: Sequence[int], average: AverageFace, registration: str, features: str
) -> dict[str, Arrays]:
    """The parts of a model file, from resampled faces. Each person's first should be a clear one."""
    require_people(people)
    reach_mm = CROP_MM if registration == "aligned" else UNALIGNED_CROP_MM
    surfaces = [cropped(surface, average.z_mm, reach_mm) for surface in surfaces]
    background = fit_background(surfaces, features)
    vectors = [background.supervector(background.statistics(local_features(s, features))) for s in surfaces]
    normaliser, ranked = fit_normaliser(np.array(vectors), np.array(people))
    firsts = np.unique(people, return_index=True)[1][:DEVELOPMENT_PEOPLE]
    return {
        "variant": {
            "registration": np.array(registration),
            "features": np.array(features),
            "reach_mm": np.array(reach_mm),
        },
        "average": average.to_arrays(),
        "background": to_arrays(background),
        "normaliser": to_arrays(normaliser),
        "development": {"ranks": np.round(254 * ranked[firsts]).astype(np.int8)},
    }


def train_rcm(scans: Iterable[Scan], out: Path, progress: Progress, registration: str, features: str) -> None:
    if registration == "aligned":
        samples, average = gather(scans, progress)
        samples.sort(key=lambda sample: not sample.neutral)
        faces = [(average.face(s.head.points_mm(), s.pose).layers["surface"], s.person) for s in samples]
    else:
        average, faces, numbers = packaged_average(), [], dict[str, int]()
        finder = ClusterRegistration(average, aligned=False)
        for scan in scans:
            if (face := finder.register(scan.frame, Zone())) is not None:
                faces.append((face.layers["surface"], numbers.setdefault(scan.person, len(numbers))))
            progress("finding faces", len(faces), 0)
    progress("fitting the mixture", 0, 1)
    parts = fit_rcm([surface for surface, _ in faces], [person for _, person in faces], average, registration, features)
    save_privately(out, "rcm", parts)
    progress("fitting the mixture", 1, 1)
