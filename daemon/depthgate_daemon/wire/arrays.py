"""Numeric arrays as bytes. Nothing here can build a Python object, as a pickle could."""

import math
from collections.abc import Sequence

import msgpack
import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate_daemon.errors import WireError

_NAMES = ("|b1", "|u1", "|i1", "<u2", "<i2", "<u4", "<i4", "<u8", "<i8", "<f2", "<f4", "<f8")
DTYPES = {name: np.dtype(name) for name in _NAMES}
LARGE_BYTES = 1 << 17


def array_from(dtype: str, shape: Sequence[int], data: bytes | memoryview) -> Array:
    """Aligned and writable, by a copy if need be: Numba would compile everything again for any other array."""
    if (kind := DTYPES.get(dtype)) is None:
        raise WireError(f"an array's type must be a little-endian number, not {dtype!r}")
    if math.prod(shape) * kind.itemsize != len(data):
        raise WireError(f"{len(data)} bytes are not an array of {dtype} with shape {list(shape)}")
    array = np.ndarray(shape, kind, data)
    return array if len(data) >= LARGE_BYTES and array.flags.behaved else array.copy()


def bytes_of(array: Array) -> bytes | memoryview:
    """A large array is not copied here, as ZeroMQ copies it."""
    return array.data.cast("B") if array.nbytes >= LARGE_BYTES and array.flags.c_contiguous else array.tobytes()


def pack_arrays(arrays: Arrays) -> bytes:
    """One string of bytes: the form in which crops and templates are stored."""
    return msgpack.packb({name: (array.dtype.str, array.shape, array.tobytes()) for name, array in arrays.items()})


def unpack_arrays(packed: bytes) -> Arrays:
    return {name: array_from(*parts) for name, parts in msgpack.unpackb(packed).items()}
