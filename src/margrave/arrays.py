"""Names for the kinds of array that pass between the layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Vector: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
# An array whose element type or number of dimensions varies with the caller.
Array: TypeAlias = NDArray[Any]
# Checked rows: a float32 or float64 matrix, C-ordered or canonical CSR. For a callable kernel, any sequence.
Rows: TypeAlias = Any


def read_only(array: Array) -> Array:
    """A view that cannot be written, so that writable and memory-mapped data share one compiled function."""
    view = array.view()
    view.setflags(write=False)
    return view
