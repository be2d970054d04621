"""Our matrices are small, and NumPy's and SciPy's BLAS threads would make a frame ten times slower between them."""

import threading
from contextlib import ContextDecorator
from functools import cached_property
from typing import Any


class _OneThread(ContextDecorator):
    """The limit is the whole process's, so the caller's own comes back when the last of our threads has left."""

    def __init__(self) -> None:
        self._lock, self._inside = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._before = {each: threads for each in self._libraries if (threads := each.num_threads) != 1}
                for library in self._before:
                    library.set_num_threads(1)
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                for library, threads in self._before.items():
                    library.set_num_threads(threads)

    @cached_property
    def _libraries(self) -> Any:
        import scipy.linalg  # noqa: F401  # so that its library is among them
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController().select(user_api="blas").lib_controllers


one_thread = _OneThread()
