"""Values as JSON and a list of arrays. What JSON lacks is an object with one key, a tag that starts with `$`."""

from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from importlib import import_module
from math import isfinite
from typing import Any

import numpy as np
from scipy import sparse

from margrave.arrays import Array
from margrave.io.saved.container import PLAIN

# Each with its tag, and its way to and from JSON. A subclass comes before its base.
_SCALARS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "$float": (float, lambda value: repr(float(value)), float),
    "$bytes": (bytes, bytes.hex, bytes.fromhex),
    "$decimal": (Decimal, str, lambda digits: _decimal(Decimal(digits))),
    "$datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "$date": (date, date.isoformat, date.fromisoformat),
    "$time": (time, time.isoformat, time.fromisoformat),
    "$timedelta": (timedelta, lambda span: [span.days, span.seconds, span.microseconds], lambda all: timedelta(*all)),
}
_COLLECTIONS = {"$tuple": tuple, "$set": set, "$frozenset": frozenset}
_SPARSE = {kind.__name__: kind for kind in (sparse.csr_array, sparse.csr_matrix, sparse.csc_array, sparse.csc_matrix)}
_FRAMES = ("pandas", "polars")
_AS_THEY_ARE = {type(None), bool, int, str}


class Encoder:
    """Turns values into JSON, and gathers their arrays."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []

    def encode(self, value: Any) -> Any:
        if type(value) in _AS_THEY_ARE:
            return value
        if isinstance(value, np.str_) or (isinstance(value, float) and isfinite(value)):
            return value.item() if isinstance(value, np.generic) else float(value)
        if isinstance(value, range):  # Kept as a rule, a few bytes could ask for any number of items.
            return list(value)
        if isinstance(value, list):
            return value if set(map(type, value)) <= _AS_THEY_ARE else [self.encode(item) for item in value]
        if isinstance(value, dict):
            if all(type(key) is str and not key.startswith("$") for key in value):
                return {key: self.encode(item) for key, item in value.items()}
            return {"$dict": [self.encode(list(pair)) for pair in value.items()]}
        for tag, (kind, to_json, _) in _SCALARS.items():
            if isinstance(value, kind):
                return {tag: to_json(value)}
        for tag, kind in _COLLECTIONS.items():
            if isinstance(value, kind):
                return {tag: self.encode(list(value))}
        if isinstance(value, np.ndarray | np.generic):
            return self._numpy(value)
        if sparse.issparse(value) and value.ndim == 2:
            return {"$sparse": self.encode(sparse_parts(value))}
        if hasattr(value, "to_numpy") and (frame := _frame_parts(value)):
            return {"$frame": self.encode(frame)}
        return self.other(value)

    def other(self, value: Any) -> Any:
        raise TypeError(f"A model file cannot hold the {type(value).__name__} {value!r:.60}. Use numbers or text.")

    def _numpy(self, value: Any) -> Any:
        if isinstance(value, np.ma.MaskedArray):  # What lies under the mask may be any old memory.
            data = np.where(value.mask, np.zeros((), value.dtype), value.data)
            return {"$masked": self.encode([data, np.ma.getmaskarray(value)])}
        if value.dtype.kind in "OT":
            tag = "$objects" if value.dtype.kind == "O" else "$strings"
            return {tag: [list(value.shape), self.encode(value.ravel().tolist())]}
        if value.dtype.kind not in PLAIN:
            return self.other(value)
        if isinstance(value, np.generic):
            kind = value.dtype.kind
            number = float(value) if kind == "f" else int(value.astype(np.int64) if kind in "mM" else value)
            return {"$scalar": [value.dtype.name, self.encode(number)]}
        self.arrays.append(np.asarray(value))
        return {"$array": len(self.arrays) - 1}


class Decoder:
    """Turns JSON back into values. Each array serves once, so a small file cannot ask for much work."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        self._arrays = dict(enumerate(arrays))

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return node if set(map(type, node)) <= _AS_THEY_ARE else [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        if len(node) == 1 and (tag := next(iter(node))).startswith("$"):
            return self.tagged(tag, node[tag])
        return {key: self.decode(item) for key, item in node.items()}

    def tagged(self, tag: str, content: Any) -> Any:
        if tag in _SCALARS:
            return _SCALARS[tag][2](content)
        if tag == "$array":
            return self._arrays.pop(content)
        if not isinstance(content, list):
            raise ValueError(f"it has the unknown tag {tag!r:.40}")
        return (_COLLECTIONS | _BUILDERS)[tag](self.decode(content))


def _decimal(value: Decimal) -> Decimal:
    if abs(value.adjusted()) > 4000:  # Making a whole number of it would take hours.
        raise ValueError("it has a decimal of more than 4,000 digits")
    return value


def _objects(parts: list[Any]) -> Array:
    shape, items = parts
    return np.fromiter(items if type(items) is list else [], object).reshape(shape)


def _scalar(parts: list[Any]) -> Any:
    dtype, number = np.dtype(str(parts[0])), parts[1]
    if dtype.kind not in "biufmM" or not isinstance(number, int | float):
        raise ValueError(f"it has a scalar of type {dtype}")
    return np.array(number).astype(dtype)[()]


def sparse_parts(value: Any) -> list[Any]:
    """A sparse matrix's type, shape, values, indices and offsets."""
    matrix = value if type(value).__name__ in _SPARSE else value.tocsr()
    arrays = [matrix.data[: matrix.nnz], matrix.indices[: matrix.nnz], matrix.indptr]
    return [type(matrix).__name__, list(map(int, matrix.shape)), *map(np.asarray, arrays)]


def sparse_matrix(parts: list[Any]) -> Any:
    name, shape, values, indices, starts = parts
    major, minor = shape if name.startswith("csr") else shape[::-1]
    whole = (
        all(type(part) is np.ndarray and part.ndim == 1 for part in (values, indices, starts))
        and indices.dtype.kind == starts.dtype.kind == "i"
        and len(starts) == major + 1
        and starts[0] == 0
        and starts[-1] == len(indices) == len(values)
        and (starts[1:] >= starts[:-1]).all()
        and (not len(indices) or 0 <= indices.min() <= indices.max() < minor)
    )
    if not whole:
        raise ValueError("a sparse matrix's indices and offsets do not agree with its shape")
    return _SPARSE[name]((values, indices, starts), shape=tuple(shape))


def _frame_parts(value: Any) -> list[Any] | None:
    """Of a frame or a series, as the rows of a callable kernel may be."""
    import narwhals.stable.v2 as nw

    data = nw.from_native(value, pass_through=True, allow_series=True)
    if not isinstance(data, nw.DataFrame | nw.Series) or data.implementation.value not in _FRAMES:
        return None
    columns = [data] if isinstance(data, nw.Series) else data.iter_columns()
    cells = {one.name: one.to_numpy() if one.dtype.is_numeric() else one.to_list() for one in columns}
    return [data.implementation.value, isinstance(data, nw.Series), cells]


def _frame(parts: list[Any]) -> Any:
    library, alone, cells = parts
    if library not in _FRAMES:
        raise ValueError(f"it has a frame of the unknown library {library!r:.40}")
    frame = import_module(library).DataFrame(dict(cells))
    return frame[frame.columns[0]] if alone else frame


def _masked(parts: list[Any]) -> Array:
    if not all(type(part) is np.ndarray for part in parts):
        raise ValueError("a masked array is not made of arrays")
    return np.ma.MaskedArray(*parts)


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "$dict": lambda pairs: dict(pair for pair in pairs if type(pair) is list),
    "$objects": _objects,
    "$strings": lambda parts: _objects(parts).astype("T"),
    "$scalar": _scalar,
    "$sparse": sparse_matrix,
    "$masked": _masked,
    "$frame": _frame,
}
