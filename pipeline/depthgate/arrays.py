"""Names for the array types that pass between stages."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]
"""Named numeric arrays: the one shape of data that crosses a socket or goes into a gallery or model file."""
