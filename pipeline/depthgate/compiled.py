"""How hot loops are compiled."""

import hashlib
import pickle
from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial, update_wrapper
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

OPTIONS = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
"""Sums may be reordered, but NaN keeps its meaning: it marks missing depth."""

_listeners: list[Callable[[], object]] = []


def compiled(function: F) -> F:
    """Numba, cached on disk. It is imported at the first call, so a process that makes none is spared 100 MB."""
    return cast(F, update_wrapper(_Compiled(function), function))


def compiled_in_place(function: F) -> F:
    """For a loop that makes no array. It counts no references, which takes half of a parser's time."""
    return cast(F, update_wrapper(_Compiled(function, _nrt=False), function))


def on_compile(notify: Callable[[], object]) -> None:
    """`notify` is called as each function's compiling begins, not when it comes from the cache."""
    _listeners.append(notify)


def cache_folder() -> Path | None:
    """One of those that hold compiled code. None if there is nowhere to keep it."""
    folder = _Compiled(lambda: None).dispatcher.stats.cache_path
    return folder and Path(folder)


class _Compiled:
    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        self._function, self._options = function, options

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.dispatcher(*arguments, **named)

    @cached_property
    def dispatcher(self) -> Any:
        # Numba's cache follows only a function's own file. It is filed by this name, which follows all that it uses.
        self._function.__qualname__ = f"{self._function.__name__}_{self.digest}"
        try:
            return _njit()(cache=True, **self._options)(self._function)
        except RuntimeError:  # no cache folder is writable
            return _njit()(**self._options)(self._function)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(b"\0".join(self._sources(self._function.__code__))).hexdigest()[:12]

    def _sources(self, code: CodeType) -> Iterator[bytes]:
        """The code, and the callees and constants that Numba builds into it."""
        yield code.co_code + repr(code.co_names).encode()
        for used in (*code.co_consts, *map(self._function.__globals__.get, code.co_names)):
            match used:
                case CodeType():
                    yield from self._sources(used)
                case _Compiled():
                    yield used.digest.encode()
                case ModuleType():
                    pass
                case _:
                    yield pickle.dumps(used)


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
