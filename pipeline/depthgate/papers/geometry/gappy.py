"""Gappy PCA (Alyuz, section 3.3.2): estimate a whole vector from the part of it that is known."""

from dataclasses import dataclass

import numpy as np

from depthgate.arrays import Array, Arrays


@dataclass(frozen=True, eq=False)
class GappyPca:
    mean: Array
    basis: Array
    """Columns, the strongest first; `fit` makes them orthonormal."""
    ridge: Array
    """Noise variance over each component's variance. Zero is the thesis's solution, which a wide gap upsets."""

    @classmethod
    def fit(cls, rows: Array, components: int, noise_mm: float) -> "GappyPca":
        """From rows with NaN gaps, which are filled from the last round's components."""
        from sklearn.decomposition import PCA

        missing = np.isnan(rows)
        filled = np.where(missing, np.nansum(rows, 0) / np.maximum((~missing).sum(0), 1), rows).astype(rows.dtype)
        components = min(components, len(rows) - 1, rows.shape[1])
        for rank in (10, 30, components) if missing.any() else (components,):
            pca = PCA(min(rank, components), random_state=0).fit(filled)
            model = cls(pca.mean_, pca.components_.T, noise_mm**2 / np.maximum(pca.explained_variance_, 1e-6))
            if rank < components:
                filled = np.array([model.complete(row) for row in rows])
        return model

    def coefficients(self, values: Array) -> Array:
        """Equation 3.37."""
        known = np.isfinite(values)
        seen = self.basis[known]
        return np.linalg.solve(seen.T @ seen + np.diag(self.ridge), (values - self.mean)[known] @ seen)

    def reconstruct(self, values: Array) -> Array:
        """Gappy PCA: every entry is replaced by its estimate."""
        return self.mean + self.basis @ self.coefficients(values)

    def complete(self, values: Array) -> Array:
        """Partial Gappy PCA: only the NaN entries are."""
        missing = np.isnan(values)
        return np.where(missing, self.reconstruct(values), values) if missing.any() else values

    def to_arrays(self) -> Arrays:
        return {"mean": self.mean, "basis": self.basis.astype(np.float16), "ridge": self.ridge}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "GappyPca":
        return cls(*(np.ascontiguousarray(arrays[name], np.float32) for name in ("mean", "basis", "ridge")))
