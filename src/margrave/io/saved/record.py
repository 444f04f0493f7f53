"""A saved model's fields. Compiled loops check no bounds, so each field is checked as it is read."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Rows

# None stands for any length.
Shape = tuple[int | None, ...]


def fields_of(value: Any, names: str) -> dict[str, Any]:
    """Attributes as fields. They are named here so that renaming one cannot change the format unnoticed."""
    return {name: getattr(value, name) for name in names.split()}


class Record:
    """Decoded fields by name. Each method returns one, or raises `ValueError` if it is not as described.

    `name in record` says whether an optional field has a value.
    """

    def __init__(self, fields: Any, path: str) -> None:
        if not isinstance(fields, Mapping):
            raise ValueError(f"{path} is not a record")
        self._fields, self._path = fields, path

    def __contains__(self, name: str) -> bool:
        return self._fields.get(name) is not None

    def has(self, name: str) -> bool:
        """Whether the field is there, even if it is null."""
        return name in self._fields

    def check(self, holds: Any, name: str, wanted: str) -> None:
        """Refuse the field `name`, which should be `wanted`, unless `holds`."""
        if not holds:
            raise ValueError(f"{self._path}.{name} is not {wanted}")

    def value(self, name: str, *types: type) -> Any:
        """A field of any of `types`, such as a model of some class; or with none, of any type."""
        self.check(self.has(name), name, "there")
        value = self._fields[name]
        self.check(not types or isinstance(value, types), name, " or ".join(f"a {kind.__name__}" for kind in types))
        return value

    def record(self, name: str) -> "Record":
        return Record(self.value(name), f"{self._path}.{name}")

    def records(self, name: str) -> list["Record"]:
        return [Record(one, f"{self._path}.{name}[{at}]") for at, one in enumerate(self.value(name, list))]

    def flag(self, name: str) -> bool:
        return bool(self.value(name, bool, np.bool_))

    def number(self, name: str) -> float:
        return float(self.value(name, float, int, np.number))

    def count(self, name: str, least: int = 0) -> int:
        value = int(self.value(name, int, np.integer))
        self.check(least <= value < 2**63, name, f"a count of at least {least}")
        return value

    def text(self, name: str, *choices: str) -> str:
        value: str = self.value(name, str)
        self.check(not choices or value in choices, name, f"one of {choices}")
        return value

    def texts(self, name: str, length: int | None = None) -> list[str]:
        values: list[str] = self.value(name, list)
        self.check(set(map(type, values)) <= {str}, name, "a list of texts")
        self.check(length in (None, len(values)), name, f"of length {length}")
        return values

    def array(self, name: str, *shape: int | None) -> Array:
        """An array of any type, as labels are."""
        array: Array = self.value(name, np.ndarray)
        self._check_shape(name, array, shape)
        return array

    def floats(self, name: str, *shape: int | None, finite: bool = True) -> Array:
        """An array of float64."""
        array = self.array(name, *shape)
        self.check(type(array) is np.ndarray and array.dtype == np.float64, name, "an array of float64")
        self.check(not finite or np.isfinite(array).all(), name, "finite")
        return array

    def indices(self, name: str, *shape: int | None, below: int) -> Indices:
        """An array of whole numbers from 0 to `below` − 1, in the type that it was saved in."""
        array = self.array(name, *shape)
        self.check(type(array) is np.ndarray and array.dtype.kind == "i", name, "an array of integers")
        self.check(not array.size or 0 <= array.min() <= array.max() < below, name, f"within 0 to {below - 1}")
        return array

    def matrix(self, name: str, *shape: int | None) -> Rows:
        """A dense or sparse matrix of finite float32 or float64."""
        matrix = self.value(name)
        values = matrix.data if sparse.issparse(matrix) else matrix
        floats = type(values) is np.ndarray and values.dtype in (np.float32, np.float64)
        self.check(floats and np.isfinite(values).all(), name, "a matrix of finite floats")
        self._check_shape(name, matrix, shape)
        return matrix

    def rows(self, name: str, *shape: int | None) -> Rows:
        """A matrix as compiled code takes it: in C order, or CSR with sorted indices and no duplicates."""
        rows = self.matrix(name, *shape)
        ready = rows.format == "csr" and rows.has_canonical_format if sparse.issparse(rows) else rows.flags.c_contiguous
        self.check(ready, name, "in C order or canonical CSR")
        return rows

    def csr(self, name: str, *shape: int | None) -> sparse.csr_array:
        """Sparse `rows` of float64."""
        self.check(self.value(name, sparse.csr_array).dtype == np.float64, name, "of float64")
        return self.rows(name, *shape)

    def _check_shape(self, name: str, array: Any, shape: Shape) -> None:
        sides = zip(shape, array.shape, strict=True)
        fits = array.ndim == len(shape) and all(wanted in (None, found) for wanted, found in sides)
        self.check(fits, name, f"of shape {shape}".replace("None", "any") + f" but {array.shape}")
