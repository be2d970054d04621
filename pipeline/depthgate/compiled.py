"""How hot loops are compiled."""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}
"""Sums may be reordered, but NaN keeps its meaning: it marks missing depth."""

_listeners: list[Callable[[], object]] = []


def compiled(function: F) -> F:
    """Numba, cached on disk. Numba is imported at the first call, so a process that makes none is spared it."""
    return cast(F, update_wrapper(_Compiled(function), function))


def on_compile(notify: Callable[[], object]) -> None:
    """`notify` is called as each function's compiling begins, not when it comes from the cache."""
    _listeners.append(notify)


class _Compiled:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.py_func = function

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self._dispatcher(*arguments, **named)

    def __reduce__(self) -> str:
        return self.py_func.__qualname__

    @cached_property
    def _dispatcher(self) -> Any:
        import numba

        from depthgate.machine_code import MachineCodeCache

        dispatcher: Any = numba.njit(**OPTIONS)(self.py_func)
        dispatcher._cache = MachineCodeCache(self.py_func, OPTIONS, _listeners)
        return dispatcher

    @property
    def _numba_type_(self) -> Any:
        """By this, one compiled function can call another."""
        return self._dispatcher._numba_type_
