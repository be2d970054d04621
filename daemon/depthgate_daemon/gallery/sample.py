"""Whose templates are held whole, for a matcher that needs only an outline of the others."""

import heapq
from collections.abc import Collection


class Sample:
    """Those with the lowest ids. Ids are random, so it is a fair sample, and every process draws the same one."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._everyone: set[str] = set()
        self._members: set[str] = set()

    def after(self, removed: Collection[str], added: Collection[str]) -> set[str]:
        self._everyone.difference_update(removed)
        self._everyone.update(added)
        candidates = self._members.union(added) if self._members <= self._everyone else self._everyone
        self._members = set(heapq.nsmallest(self._size, candidates))
        return self._members
