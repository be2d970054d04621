"""The default matcher's index: everyone's identity in one array, which is cheap to add to and take from."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.default.matching.gaussians import misfit, unpack, whiten

CROWD = 64
SEARCHED_WHOLE = 16_384
"""A larger gallery is first searched along the leading dimensions alone, in which people differ most."""
_LEADING, _SHORTLIST = 32, 3072
_FLOATS_IN_CACHE = 1 << 15


@dataclass(frozen=True, eq=False)
class Crowd:
    """A sample of the enrolled. It depends on who is there and not on their order, so that all workers agree."""

    places: Array
    covariance: Array
    """The typical one."""


class Identities:
    def __init__(self, templates: Sequence[Arrays]) -> None:
        self._templates = list(templates)
        self._means = np.array([template["mean"] for template in templates], np.float32)
        self._leading = self._means[:, :_LEADING].copy()
        self._lots = np.array([zlib.crc32(mean.data) for mean in self._means], np.uint32)
        self._crowd: Crowd | None = None

    @property
    def means(self) -> Array:
        return self._means[: len(self._templates)]

    @property
    def crowd(self) -> Crowd:
        if self._crowd is None:
            lots = self._lots[: len(self._templates)]
            places = np.argpartition(lots, min(CROWD, len(lots)) - 1)[:CROWD]
            places = places[np.argsort(lots[places])]
            typical = np.array([self._templates[place]["covariance"] for place in places], np.float32).mean(axis=0)
            self._crowd = Crowd(places, unpack(typical))
        return self._crowd

    def covariance(self, place: int) -> Array:
        return unpack(self._templates[place]["covariance"])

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
        self._crowd = None

    def withdraw(self, place: int) -> None:
        last = len(self._templates) - 1
        for rows in self._rows:
            rows[place] = rows[last]
            rows[last] = 0
        self._templates[place] = self._templates[last]
        self._templates.pop()
        self._crowd = None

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

    @property
    def _rows(self) -> tuple[Array, ...]:
        return self._means, self._leading, self._lots


def _misfits(means: Array, mean: Array, factor: Array) -> Array:
    return np.concatenate([np.add(*misfit(part - mean, factor)) for part in _parts(means)])


def _parts(rows: Array) -> Iterator[Array]:
    step = _FLOATS_IN_CACHE // rows.shape[1]
    return (rows[first : first + step] for first in range(0, len(rows), step))
