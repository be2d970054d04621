"""Fisherfaces (Alyuz, section 3.3.3), and masked projection for incomplete probes (chapter 7)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from depthgate.arrays import Array, Arrays
from depthgate.papers.geometry.gappy import GappyPca
from depthgate.papers.matching.regions import Regions

GLOBAL_SIZES = (80, 70)
"""Dimensions after PCA and after LDA."""
REGIONAL_SIZES = (70, 45)
SHRINKAGE = 0.1
"""Of the mean within-person variance, added in every direction: other sensors vary in ways that training did not."""
_RANK_FLOOR = 1e-5


@dataclass(frozen=True, eq=False)
class FaceSpace:
    """The training faces, held as principal components. Every subspace is learned from them when it is needed."""

    pca: GappyPca
    faces: Array
    """Scans x components."""
    people: Array
    """A number for each scan's person, from 0 without gaps."""

    @cached_property
    def scatters(self) -> tuple[Array, Array]:
        """The covariance between people and within a person."""
        counts = np.bincount(self.people)
        means = np.array([self.faces[self.people == person].mean(axis=0) for person in range(len(counts))], np.float64)
        within = self.faces - means[self.people]
        return np.cov(means.T), within.T @ within / max(len(within) - len(counts), 1)

    def cohort(self, most: int) -> Array:
        """Each of the first people's first scan, cells x people, less the mean."""
        return self.pca.basis @ self.faces[np.unique(self.people, return_index=True)[1][:most]].T

    def to_arrays(self) -> Arrays:
        return {**self.pca.to_arrays(), "faces": self.faces.astype(np.float16), "people": self.people}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "FaceSpace":
        return cls(GappyPca.from_arrays(arrays), arrays["faces"].astype(np.float32), arrays["people"])


def learn_subspace(space: FaceSpace, gram: Array, sizes: tuple[int, int]) -> tuple[Array, Array]:
    """PCA and then LDA of the training faces cut to some cells, over which the space's basis has that Gram matrix.

    The PCA comes back as the mix of the space's components that is its orthonormal basis on those cells.
    """
    between, within = space.scatters
    lengths, axes = np.linalg.eigh(gram.astype(np.float64))
    kept = lengths > _RANK_FLOOR
    to_cut = axes[:, kept] * np.sqrt(lengths[kept])
    principal = np.linalg.eigh(to_cut.T @ (between + within) @ to_cut)[1][:, ::-1][:, : sizes[0]]
    project = to_cut @ principal
    within = project.T @ within @ project
    within += (SHRINKAGE * np.trace(within) / len(within) + 1e-6) * np.eye(len(within))
    discriminants = eigh(project.T @ between @ project, within)[1][:, ::-1][:, : min(sizes[1], space.people.max())]
    mix = (axes[:, kept] / np.sqrt(lengths[kept])) @ principal
    return mix.astype(np.float32), np.ascontiguousarray(discriminants, np.float32)


def inverse_root(gram: Array) -> Array:
    """The matrix to the power -1/2, on the directions that the mask has not wiped out."""
    lengths, axes = np.linalg.eigh(gram)
    return (axes * np.where(lengths > _RANK_FLOOR, np.maximum(lengths, _RANK_FLOOR) ** -0.5, 0)) @ axes.T


def cosine_distances(probe: Array, gallery: Array) -> Array:
    """Equation 7.10, to each column."""
    return 1 - probe @ gallery / np.maximum(np.linalg.norm(probe) * np.linalg.norm(gallery, axis=0), 1e-12)


class Fisherfaces:
    """`gaps` is how a probe's missing cells are treated:

    masked: by masked projection of the probe and the gallery alike (equations 7.7 to 7.9).
    gappy: the probe's coefficients come from Gappy PCA, and the gallery's from its whole faces.
    standard: they are taken to be as in the mean face.

    `training` is `global` (one subspace, masked to each region), `regional` (one for each region) or `masked` (one
    for the visible part of each region, learned again for every probe).

    With `motions`, probe and gallery are first registered again by each region's visible cells, to first order. The
    thesis, to the same end, keeps each gallery scan registered to all 17 models. Masked projection takes the motions
    of the probe's own surface from `own_motions`, if given: a face unlike the average does not move as that does.
    """

    def __init__(
        self,
        space: FaceSpace,
        regions: Regions,
        gaps: str = "masked",
        training: str = "global",
        motions: Array | None = None,
        own_motions: Callable[[Array], Array] | None = None,
    ) -> None:
        self.space, self.regions, self.gaps, self.training = space, regions, gaps, training
        self._own_motions = own_motions if gaps == "masked" else None
        basis = space.pca.basis[:, : GLOBAL_SIZES[0] if training == "global" else None]
        self._size = basis.shape[1]
        self._basis = np.ascontiguousarray(basis if motions is None else np.c_[basis, motions])
        self._whole = self._grams(self._basis, np.ones(len(basis), bool))
        if training == "global":
            mix, discriminants = learn_subspace(space, np.eye(space.faces.shape[1]), GLOBAL_SIZES)
            subspace = np.eye(self._size, dtype=np.float32), mix[: self._size] @ discriminants
            self._subspaces = [subspace] * len(self._whole)
        else:
            self._subspaces = [learn_subspace(space, self._still(gram)[0], REGIONAL_SIZES) for gram in self._whole]
        self._complete = [self._projection(*pair) for pair in zip(self._subspaces, self._whole, strict=True)]

    def _grams(self, basis: Array, visible: Array) -> Array:
        return self.regions.sums(visible, lambda cells: (rows := basis[cells]).T @ rows)

    def _products(self, basis: Array, visible: Array, faces: Array) -> Array:
        return self.regions.sums(visible, lambda cells: basis[cells].T @ faces[cells])

    def _still(self, gram: Array) -> tuple[Array, Array]:
        """The basis's Gram matrix with the motions taken out, and the map that takes them out of products with it."""
        size = self._size
        moving = gram[size:, size:] + np.eye(len(gram) - size, dtype=np.float32)
        remove = np.c_[np.eye(size, dtype=np.float32), -np.linalg.solve(moving, gram[size:, :size]).T]
        return remove @ gram[:, :size], remove

    def _projection(self, subspace: tuple[Array, Array], gram: Array, times: int = 1) -> Array:
        """From products with the basis to Fisherface features. Taking the inverse root twice is Gappy PCA."""
        (mix, discriminants), (gram, remove) = subspace, self._still(gram)
        root = inverse_root(mix.T @ gram @ mix)
        for _ in range(times):
            discriminants = root @ discriminants
        return (mix @ discriminants).T @ remove

    def distances(self, probe: Array, gallery: Array) -> Array:
        """Usable regions x gallery faces. The probe has NaN gaps; the gallery is cells x faces; both lack the mean."""
        visible, basis = np.isfinite(probe), self._basis
        gapped = (self.regions.masks & ~visible).sum(axis=1) > 0
        if self._own_motions is not None:
            basis, gapped[:] = np.c_[basis[:, : self._size], self._own_motions(probe)], True
        ours = self._products(basis, visible, probe)
        theirs = self._products(basis, visible if self.gaps == "masked" else np.ones_like(visible), gallery)
        grams = self._whole if self.gaps == "standard" else self._grams(basis, visible)
        rows = []
        for r in np.flatnonzero(self.regions.usable(visible)):
            subspace = self._subspaces[r]
            for_probe = for_gallery = self._complete[r]
            if self.gaps == "gappy":
                for_probe, for_gallery = (self._projection(subspace, gram[r], 2) for gram in (grams, self._whole))
            elif self.gaps == "masked" and gapped[r]:
                if self.training == "masked":
                    subspace = learn_subspace(self.space, self._still(grams[r])[0], REGIONAL_SIZES)
                for_probe = for_gallery = self._projection(subspace, grams[r])
            rows.append(cosine_distances(for_probe @ ours[r], for_gallery @ theirs[r]))
        return np.reshape(rows, (len(rows), gallery.shape[1]))
