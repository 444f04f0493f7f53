"""A check of CSR structure that is safe on any arrays of integers."""

from margrave.arrays import Array
from margrave.compiled.jit import compiled_brief


@compiled_brief
def is_canonical(indices: Array, indptr: Array, width: int) -> bool:
    """Whether the rows use all of `indices`, in turn, and each row's columns rise strictly from 0 to under `width`."""
    if indptr[0] != 0 or indptr[-1] != len(indices):
        return False
    for row in range(len(indptr) - 1):
        start, stop = indptr[row], indptr[row + 1]
        if not start <= stop <= len(indices):
            return False
        if start < stop:
            columns, disorder = indices[start:stop], 0
            for entry in range(len(columns) - 1):
                disorder |= columns[entry] >= columns[entry + 1]
            if disorder or columns[0] < 0 or columns[-1] >= width:
                return False
    return True
