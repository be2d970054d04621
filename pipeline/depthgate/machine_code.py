"""Compiled functions on disk, in place of Numba's own cache.

That one misses a change to a callee or a constant in another file, fails where it can write nowhere, and sets up the
whole compiler (0.4 s) only to read from it.
"""

import hashlib
import inspect
import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps


class MachineCodeCache(NullCache):
    def __init__(self, function: Any, options: dict[str, Any], listeners: Sequence[Callable[[], object]]) -> None:
        self._function, self._options, self._listeners = function, options, listeners
        self._name = f"{function.__module__}.{function.__name__}.{sys.implementation.cache_tag}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            parts = pickle.loads(self._file(sig, target_context).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            for notify in self._listeners:
                notify()
            return None
        rtsys.initialize(target_context)
        return CompileResult._rebuild(target_context, *parts)

    def save_overload(self, sig: Any, cres: Any) -> None:
        """If it cannot be kept, the next process compiles again."""
        if cres.library.has_dynamic_globals:  # it holds addresses of this process
            return
        with suppress(OSError):
            file = self._file(sig, cres.target_context)
            for other in file.parent.glob(f"{self._name}-*"):
                if self._version not in other.name:
                    other.unlink(missing_ok=True)
            with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as draft:
                draft.write(dumps(cres._reduce()))
                draft.flush()
                os.fsync(draft.fileno())
            Path(draft.name).replace(file)

    @cached_property
    def _version(self) -> str:
        package = self._function.__module__.partition(".")[0]
        sources = _sources((self._function, self._options), ("depthgate", package), set())
        return _digest(numba.__version__, np.__version__, *sources)

    def _file(self, sig: Any, target_context: Any) -> Path:
        if (folder := _folder(Path(self._function.__code__.co_filename).parent)) is None:
            raise PermissionError("no cache folder is writable")
        return folder / f"{self._name}-{self._version}-{_digest(sig, target_context.codegen().magic_tuple())}.nbc"


@cache
def _folder(source: Path) -> Path | None:
    """The first that can be written. Its files are run, so under /tmp it must be ours alone."""
    chosen, shared = os.environ.get("NUMBA_CACHE_DIR"), Path(tempfile.gettempdir(), f"depthgate-cache-{os.getuid()}")
    name = _digest(source)
    folders = [source / "__pycache__", platformdirs.user_cache_path("depthgate") / "compiled" / name, shared / name]
    for folder in [Path(chosen, name), *folders] if chosen else folders:
        with suppress(OSError):
            if folder.parent == shared:
                shared.mkdir(mode=0o700, exist_ok=True)
                if (status := shared.lstat()).st_uid != os.getuid() or status.st_mode & 0o077:
                    break
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None


def _sources(value: Any, packages: tuple[str, ...], seen: set[FunctionType]) -> Iterator[object]:
    """All that goes into the machine code: a function's own code, and the functions and constants that it names."""
    value = inspect.unwrap(value) if callable(value) else value
    within: Any = ()
    if isinstance(value, FunctionType) and value.__module__.startswith(packages) and value not in seen:
        seen.add(value)
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        within = value.__code__, value.__defaults__, closure, list(_named(value.__code__, value.__globals__))
    elif isinstance(value, CodeType):
        yield value.co_code
        within = value.co_names, value.co_varnames, value.co_consts
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, tuple | list | dict | set | frozenset):
        yield len(value)
        within = value.items() if isinstance(value, dict) else value
        within = sorted(within, key=repr) if isinstance(value, set | frozenset) else within
    elif isinstance(value, int | float | complex | str | bytes | slice | range | np.generic | None):
        yield value
    else:
        yield getattr(value, "__name__", type(value).__name__)
    for part in within:
        yield from _sources(part, packages, seen)


def _named(code: CodeType, scope: dict[str, Any]) -> Iterator[object]:
    for value in [scope[name] for name in code.co_names if name in scope]:
        yield value
        if isinstance(value, ModuleType) and value.__name__.startswith("depthgate"):
            yield [vars(value).get(name) for name in code.co_names]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _named(constant, scope)


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode(errors="backslashreplace")).hexdigest()[:16]
