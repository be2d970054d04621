"""Packed templates, as the gallery stores them and workers are sent them, and their outlines."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import msgpack
import numpy as np

from depthgate.arrays import Arrays
from depthgate.recogniser import Recogniser
from depthgate_daemon.wire.arrays import array_from, pack_arrays, unpack_arrays

_ROWS_AT_ONCE = 4096


def outline_of(template: bytes, searched: Collection[str]) -> bytes:
    arrays = unpack_arrays(template)
    return pack_arrays({name: arrays[name] for name in searched})


def joined(templates: Sequence[bytes]) -> Arrays:
    """As the arrays of one message."""
    sizes = np.array([len(template) for template in templates], np.uint32)
    return {"templates": np.frombuffer(b"".join(templates), np.uint8), "sizes": sizes}


def parted(arrays: Arrays) -> list[bytes]:
    templates, ends = arrays["templates"].tobytes(), arrays["sizes"].cumsum().tolist()
    return [templates[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def update(recogniser: Recogniser, packed: Mapping[str, bytes], removed: Iterable[str]) -> None:
    """`Recogniser.update`. Outlines go in as rows of one array, at a tenth of the cost of an object for each."""
    recogniser.update({}, removed)
    searched, outlines = set(recogniser.method.searched), {}
    for person, template in packed.items():
        if (parts := msgpack.unpackb(template, use_list=False)).keys() == searched:
            outlines[person] = parts
        else:
            recogniser.templates.put(person, unpack_arrays(template))
        if len(outlines) == _ROWS_AT_ONCE:
            _put_outlines(recogniser, outlines)
            outlines = {}
    if outlines:
        _put_outlines(recogniser, outlines)


def _put_outlines(
    recogniser: Recogniser, outlines: Mapping[str, Mapping[str, tuple[str, Sequence[int], bytes]]]
) -> None:
    rows = {
        name: array_from(dtype, (len(outlines), *shape), b"".join([parts[name][2] for parts in outlines.values()]))
        for name, (dtype, shape, _) in next(iter(outlines.values())).items()
    }
    recogniser.templates.put_outlines(list(outlines), rows)
