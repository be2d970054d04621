"""Numeric arrays as bytes. Nothing here can build a Python object, as a pickle could."""

import math
from collections.abc import Sequence

import msgpack
import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate_daemon.errors import WireError

DTYPES = frozenset({"|b1", "|u1", "|i1", "<u2", "<i2", "<u4", "<i4", "<u8", "<i8", "<f2", "<f4", "<f8"})


def array_from(dtype: str, shape: Sequence[int], data: bytes | memoryview) -> Array:
    """A copy, so that it is aligned and writable: Numba would compile everything again for a read-only array."""
    if dtype not in DTYPES:
        raise WireError(f"an array's type must be a little-endian number, not {dtype!r}")
    if math.prod(shape) * np.dtype(dtype).itemsize != len(data):
        raise WireError(f"{len(data)} bytes are not an array of {dtype} with shape {list(shape)}")
    return np.frombuffer(data, dtype).reshape(shape).copy()


def pack_arrays(arrays: Arrays) -> bytes:
    """One string of bytes: the form in which crops and templates are stored."""
    return msgpack.packb({name: (array.dtype.str, array.shape, array.tobytes()) for name, array in arrays.items()})


def unpack_arrays(packed: bytes) -> Arrays:
    return {name: array_from(*parts) for name, parts in msgpack.unpackb(packed).items()}
