"""Any frame, array or set of records as columns that can be found by name."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from os import PathLike
from typing import Any
from unicodedata import normalize

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from margrave.arrays import Array, Indices
from margrave.matrices.canonical import canonical
from margrave.runtime.messages import listed, parameter
from margrave.workflows.tables.polars_safety import polars_is_safe

# A frame of up to `FEW_ROWS` rows is converted in one call, as asking for each column would take longer.
FEW_ROWS = 16
NUMERIC = "biuf"
# An array; or a Narwhals Series of text or categories, which is not made into a Python object for each cell.
Column = Any


@dataclass(frozen=True)
class Table:
    """The cells of a table, as one matrix or as a list of columns. An array's columns have no names."""

    names: tuple[str, ...] | None
    cells: Any
    shape: tuple[int, int]
    # The frame that the cells came from, which knows the columns' types.
    frame: nw.DataFrame[Any] | None = None

    @staticmethod
    def of(X: Any) -> "Table":
        if isinstance(X, Table):
            return X
        if isinstance(X, str | PathLike):
            raise ValueError(f"X is {X!r}, but it must be a table. Read a file first, as with pandas.read_csv.")
        if isinstance(X, Mapping) and not sparse.issparse(X):
            X = [X] if all(np.ndim(value) == 0 for value in X.values()) else records_of(X)
        if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
            names = list({name: None for row in X for name in row})
            return _of_matrix(_objects([[row.get(name) for name in names] for row in X]), names)
        frame = X if isinstance(X, np.ndarray) else nw.from_native(X, pass_through=True, allow_series=True)
        if isinstance(frame, nw.Series | nw.LazyFrame):
            frame = frame.to_frame() if isinstance(frame, nw.Series) else frame.collect()
        if isinstance(frame, nw.DataFrame):
            return replace(_of_frame(frame), frame=frame)
        return _of_matrix(np.array(X, object) if isinstance(X, list | tuple) else X, None)

    @property
    def numeric(self) -> bool:
        """Whether the cells are one matrix of numbers."""
        return not isinstance(self.cells, list) and self.cells.dtype.kind in NUMERIC

    def column(self, position: int) -> Array:
        column = self.stored(position)
        return column if isinstance(column, np.ndarray) else cells_of(column)

    def stored(self, position: int) -> Column:
        """The column as it is held, which `columns` reads fastest."""
        return self.cells[position] if isinstance(self.cells, list) else self.cells[:, position]

    def plain_numbers(self, positions: Indices) -> Array | None:
        """These columns in float64 if they need no reading, being in one matrix and finite numbers or NaN."""
        if isinstance(self.cells, list):
            return None
        block = self.cells if np.array_equal(positions, np.arange(self.shape[1])) else self.cells[:, positions]
        if not self.numeric and not set(map(type, block.flat)) <= {float, int, bool}:
            return None
        block = block.astype(np.float64, copy=False)
        return None if np.isinf(block).any() else block

    def take(self, rows: Indices) -> "Table":
        cells = [column[rows] for column in self.cells] if isinstance(self.cells, list) else self.cells[rows]
        return replace(self, cells=cells, shape=(len(rows), self.shape[1]))

    def declared_categories(self) -> set[str]:
        """The columns whose type says that they hold categories."""
        types = {} if self.frame is None else self.frame.schema
        return {str(name) for name, dtype in types.items() if dtype in (nw.Categorical, nw.Enum)}

    def dense(self) -> "Table":
        return Table(self.names, self.cells.toarray(), self.shape) if sparse.issparse(self.cells) else self


def records_of(columns: Mapping[Any, Any]) -> list[dict[Any, Any]]:
    """A dict of columns as a dict for each row."""
    if len({np.shape(column) for column in columns.values()}) > 1:
        raise ValueError("The columns of X differ in length. Give each one value a row, with None for a gap.")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _objects(rows: Sequence[Sequence[Any]]) -> Array:
    """A matrix of the cells as they are, even those that are sequences."""
    return np.fromiter((cell for row in rows for cell in row), object).reshape(len(rows), -1)


def _of_matrix(X: Any, names: Sequence[Any] | None) -> Table:
    if type(X) is np.ndarray and X.ndim == 1 and any(isinstance(cell, str) for cell in X):
        X = X[:, None]  # A list of texts.
    if type(X) is not np.ndarray or X.ndim != 2 or 0 in X.shape or X.dtype.kind == "c":
        X = check_array(canonical(X), accept_sparse="csr", dtype=None, ensure_all_finite=False, input_name="X")
    return Table(None if names is None else tuple(map(str, names)), X, X.shape)


def _of_frame(frame: nw.DataFrame[Any]) -> Table:
    names, shape = frame.columns, frame.shape
    if 0 in shape:
        raise ValueError(f"{parameter('X')} has {shape[0]} rows and {shape[1]} columns. It needs at least one of each.")
    if shape[0] > FEW_ROWS:
        return Table(tuple(map(str, names)), [stored(column) for column in frame.iter_columns()], shape)
    # pandas is slow to give rows, and Polars would turn dates into numbers to make one array.
    cells = frame.to_native().to_numpy() if frame.implementation.is_pandas() else _objects(frame.rows())
    return _of_matrix(cells, names)


def stored(column: Any) -> Column:
    """The column in the form that is read fastest."""
    series = nw.from_native(column, series_only=True)
    if series.implementation.is_pandas() and not _is_quantity(series):
        return series
    if series.implementation.is_polars() and series.dtype in (nw.String, nw.Categorical, nw.Enum) and polars_is_safe():
        return series if series.dtype == nw.String else series.cast(nw.String)
    return cells_of(series)


def cells_of(column: Any) -> Array:
    """A column as an array: of numbers, truth values, dates or durations where its type says so, else of objects."""
    column = nw.from_native(column, series_only=True)
    return column.to_numpy() if _is_quantity(column) else np.fromiter(column.to_list(), object, len(column))


def _is_quantity(column: nw.Series[Any]) -> bool:
    return (dtype := column.dtype).is_numeric() or dtype in (nw.Datetime, nw.Date, nw.Duration, nw.Boolean)


def plain_name(name: str) -> str:
    """One spelling for a column's name, so that " Hours-per-week" is "hours_per_week"."""
    return re.sub(r"[\s_.\-\ufeff]+", " ", normalize("NFC", name).casefold()).strip().replace(" ", "_")


@lru_cache(maxsize=64)
def positions_of(wanted: tuple[str, ...], names: tuple[str, ...]) -> Indices:
    """Where each wanted column is among `names`: by its exact name, or else by its plain one."""
    exact, similar = {name: at for at, name in enumerate(names)}, defaultdict(list)
    taken = set(wanted)
    for at, name in enumerate(names):
        if name not in taken:
            similar[plain_name(name)].append(at)
    matches = [[exact[name]] if name in exact else similar[plain_name(name)] for name in wanted]
    if missing := [name for name, found in zip(wanted, matches, strict=True) if not found]:
        raise ValueError(
            f"{parameter('X')} has no column {listed(missing)}. Its columns are {listed(names, 20)}. "
            "Rename or add what is missing."
        )
    for name, found in zip(wanted, matches, strict=True):
        if len(found) > 1:
            raise ValueError(f"{name!r} could be any of the columns {listed([names[at] for at in found])}. Keep one.")
    positions = np.array([found[0] for found in matches], np.intp)
    if len(set(positions.tolist())) < len(taken):
        shared = np.bincount(positions).argmax()
        rivals = [name for name, at in zip(wanted, positions, strict=True) if at == shared]
        raise ValueError(f"The column {names[shared]!r} could be any of {listed(rivals)}. Use the exact names.")
    return positions
