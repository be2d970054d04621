"""The default matcher's index: everyone's identity in one array, which is cheap to add to and take from."""

import zlib
from collections.abc import Iterator, Sequence

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.default.matching.gaussians import misfit, whiten
from depthgate.default.matching.population import Population, Prior

SAMPLE = 1024
"""The population model is learned from at most so many people, so that its cost does not grow with the gallery."""
SEARCHED_WHOLE = 16_384
"""A larger gallery is first searched along the leading dimensions alone, in which people differ most."""
_LEADING, _SHORTLIST = 32, 3072
_FLOATS_IN_CACHE = 1 << 15


class Identities:
    def __init__(self, templates: Sequence[Arrays], prior: Prior) -> None:
        self._templates, self._prior = list(templates), prior
        self._means = np.array([template["mean"] for template in templates], np.float32)
        self._leading = self._means[:, :_LEADING].copy()
        self._lots = np.array([zlib.crc32(mean.data) for mean in self._means], np.uint32)
        self._population: Population | None = None
        self._last_lot = 0
        """The highest in the sample that the population model was learned from, if it left anyone out."""

    @property
    def means(self) -> Array:
        return self._means[: len(self._templates)]

    @property
    def population(self) -> Population:
        if self._population is None:
            sample = self.unlearned()
            self._population = Population([self._templates[place] for place in sample], self._prior)
            self._last_lot = int(self._lots[sample[-1]]) if len(sample) == SAMPLE else 1 << 32
        return self._population

    def unlearned(self) -> list[int]:
        """The sample, if the model has still to be learned. It depends on who is there and not on their order."""
        if self._population is not None:
            return []
        lots = self._lots[: len(self._templates)]
        places = np.argpartition(lots, min(SAMPLE, len(lots)) - 1)[:SAMPLE]
        return places[np.argsort(lots[places])].tolist()

    def append(self, template: Arrays) -> None:
        place = len(self._templates)
        if place == len(self._means):
            room = 1 + place // 4
            self._means, self._leading, self._lots = (
                np.concatenate([rows, np.zeros((room, *rows.shape[1:]), rows.dtype)]) for rows in self._rows
            )
        self._means[place], self._leading[place] = template["mean"], template["mean"][:_LEADING]
        self._lots[place] = zlib.crc32(self._means[place].data)
        self._templates.append(template)
        self._forget_if_sampled(place)

    def withdraw(self, place: int) -> None:
        self._forget_if_sampled(place)
        last = len(self._templates) - 1
        for rows in self._rows:
            rows[place] = rows[last]
            rows[last] = 0
        self._templates[place] = self._templates[last]
        self._templates.pop()

    def misfits(self, mean: Array, factor: Array) -> Array:
        """Everyone's `misfit` under one covariance. In a large gallery, those far from the best are estimates."""
        if len(self.means) <= SEARCHED_WHOLE:
            return _misfits(self.means, mean, factor)
        whitening = whiten(factor[:_LEADING, :_LEADING], np.eye(_LEADING, dtype=np.float32))
        whitened = ((part - mean[:_LEADING]) @ whitening for part in _parts(self._leading[: len(self.means)]))
        rough = np.concatenate([np.einsum("ij,ij->i", part, part) for part in whitened])
        shortlist = np.argpartition(rough, _SHORTLIST)[:_SHORTLIST]
        whole = _misfits(self.means[shortlist], mean, factor)
        misfits = np.maximum(rough + (whole - rough[shortlist]).mean(), whole.mean())
        misfits[shortlist] = whole
        return misfits

    def _forget_if_sampled(self, place: int) -> None:
        if int(self._lots[place]) <= self._last_lot:
            self._population = None

    @property
    def _rows(self) -> tuple[Array, ...]:
        return self._means, self._leading, self._lots


def _misfits(means: Array, mean: Array, factor: Array) -> Array:
    return np.concatenate([misfit(part - mean, factor)[0] for part in _parts(means)])


def _parts(rows: Array) -> Iterator[Array]:
    step = _FLOATS_IN_CACHE // rows.shape[1]
    return (rows[first : first + step] for first in range(0, len(rows), step))
