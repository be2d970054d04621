"""The default matcher's index: everyone's identity in one array, which is cheap to add to and take from."""

import heapq
import zlib
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Literal, NamedTuple

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.default.matching.gaussians import misfit, whiten
from depthgate.default.matching.population import Population
from depthgate.default.matching.prior import Prior

SAMPLE = 1024
"""The population model is learned from at most so many people, so that its cost does not grow with the gallery."""
SEARCHED_WHOLE = 16_384
"""A larger gallery is first searched along the leading dimensions alone, in which people differ most."""
_LEADING, _SHORTLIST = 32, 3072
_FLOATS_IN_CACHE = 1 << 15


class _Drawn(NamedTuple):
    lot: int
    """As good as random. The lowest make up the sample."""
    template: Arrays


class Identities:
    def __init__(self, templates: Sequence[Arrays], prior: Prior, dimensions: int) -> None:
        self._prior, self._count = prior, 0
        self._means = np.zeros((0, dimensions), np.float32)
        self._leading = np.zeros((0, _LEADING + 1), np.float32)
        """With a 1 after each row and in column order, so that one product both centres and whitens them."""
        self._whole: dict[int, _Drawn] = {}
        """By place, the templates that are more than outlines."""
        self._population: Population | None = None
        self._last_lot = 0
        """The highest in the sample that the population model was learned from, if it left anyone out."""
        self.extend({"mean": np.array([template["mean"] for template in templates]).reshape(-1, dimensions)})
        for place, template in enumerate(templates):
            self._keep(place, template)

    @property
    def means(self) -> Array:
        return self._means[: self._count]

    @property
    def population(self) -> Population:
        """Its sample depends on who is there, and not on their order."""
        if self._population is None:
            sample = heapq.nsmallest(SAMPLE, self._whole.values(), key=attrgetter("lot"))
            self._population = Population([drawn.template for drawn in sample], self._prior)
            self._last_lot = sample[-1].lot if len(sample) == SAMPLE else 1 << 32
        return self._population

    def append(self, template: Arrays) -> None:
        self.extend({"mean": template["mean"][None]})
        self._keep(self._count - 1, template)

    def extend(self, outlines: Arrays) -> None:
        first, means = self._count, outlines["mean"]
        self._count += len(means)
        if self._count > len(self._means):
            self._means = _with_room(self._means[:first], 2 * self._count, "C")
            self._leading = _with_room(self._leading[:first], 2 * self._count, "F")
        self._means[first : self._count] = means
        self._leading[first : self._count] = np.column_stack([means[:, :_LEADING], np.ones(len(means))])

    def outline(self, place: int) -> Arrays:
        return {"mean": self._means[place].copy()}

    def withdraw(self, place: int) -> None:
        self._count = last = self._count - 1
        for rows in (self._means, self._leading):
            rows[place] = rows[last]
            rows[last] = 0
        if place in self._whole:
            self._forget_if_sampled(self._whole.pop(place))
        if last in self._whole:
            self._whole[place] = self._whole.pop(last)

    def misfits(self, mean: Array, factor: Array) -> Array:
        """Everyone's `misfit` under one covariance. In a large gallery, those far from the best are estimates."""
        if len(self.means) <= SEARCHED_WHOLE:
            return _misfits(self.means, mean, factor)
        whitening = whiten(factor[:_LEADING, :_LEADING], np.eye(_LEADING, dtype=np.float32))
        affine = np.vstack([whitening, -mean[:_LEADING] @ whitening], dtype=np.float32).T
        whitened = (affine @ part.T for part in _parts(self._leading[: self._count]))
        rough = np.concatenate([np.einsum("ij,ij->j", part, part) for part in whitened])
        shortlist = np.argpartition(rough, _SHORTLIST)[:_SHORTLIST]
        whole = _misfits(self.means[shortlist], mean, factor)
        misfits = np.maximum(rough + (whole - rough[shortlist]).mean(), whole.mean())
        misfits[shortlist] = whole
        return misfits

    def _keep(self, place: int, template: Arrays) -> None:
        if "covariance" in template:
            self._whole[place] = drawn = _Drawn(zlib.crc32(self._means[place].data), template)
            self._forget_if_sampled(drawn)

    def _forget_if_sampled(self, drawn: _Drawn) -> None:
        if drawn.lot <= self._last_lot:
            self._population = None


def _with_room(rows: Array, room: int, order: Literal["C", "F"]) -> Array:
    """Zeros take no memory until they are written to."""
    roomy = np.zeros((room, rows.shape[1]), rows.dtype, order)
    roomy[: len(rows)] = rows
    return roomy


def _misfits(means: Array, mean: Array, factor: Array) -> Array:
    return np.concatenate([misfit(part - mean, factor)[0] for part in _parts(means)])


def _parts(rows: Array) -> Iterator[Array]:
    step = _FLOATS_IN_CACHE // rows.shape[1]
    return (rows[first : first + step] for first in range(0, len(rows), step))
