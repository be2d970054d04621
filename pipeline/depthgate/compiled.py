"""How hot loops are compiled."""

from collections.abc import Callable
from functools import cache, cached_property, partial, update_wrapper
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}
"""Sums may be reordered, but NaN keeps its meaning: it marks missing depth."""

_listeners: list[Callable[[], object]] = []


def compiled(function: F) -> F:
    """Numba, cached on disk. It is imported at the first call, so a process that makes none is spared 100 MB.

    The cache follows a function's own file only: after changing a callee or a constant in another, delete *.nbi.
    """
    return cast(F, update_wrapper(_Compiled(function), function))


def on_compile(notify: Callable[[], object]) -> None:
    """`notify` is called as each function's compiling begins, not when it comes from the cache."""
    _listeners.append(notify)


class _Compiled:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.dispatcher(*arguments, **named)

    @cached_property
    def dispatcher(self) -> Any:
        try:
            return _njit()(cache=True)(self._function)
        except RuntimeError:  # no cache folder is writable
            return _njit()()(self._function)


@cache
def _njit() -> Any:
    import numba
    from numba.core import event
    from numba.extending import typeof_impl

    class Listener(event.Listener):
        def on_start(self, _: object) -> None:
            for notify in _listeners:
                notify()

        def on_end(self, _: object) -> None:
            """Only the start matters."""

    event.register("numba:compile", Listener())
    typeof_impl.register(_Compiled)(lambda callee, context: typeof_impl(callee.dispatcher, context))
    return partial(numba.njit, **OPTIONS)
