"""Columns that the user names, and columns that must hold numbers or labels."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from margrave.arrays import Array, Vector
from margrave.runtime.messages import listed, parameter
from margrave.workflows.tables import columns
from margrave.workflows.tables.frames import cells_of, positions_of, stored
from margrave.workflows.targets import label_gaps

# These can name a class, as NA does North America, but not among numbers or truth values.
_NOT_AVAILABLE = ("na", "n/a", "#n/a", "nan", "null")


def column(frame: pl.DataFrame, name: str, source: str = "The data") -> pl.Series:
    """The column of this name, whatever its padding and letter case."""
    return frame[column_names(frame, [name], source, commas=False)[0]]


def column_names(frame: pl.DataFrame, given: Sequence[str], source: str = "The data", commas: bool = True) -> list[str]:
    """The file's own spelling of each name. With `commas`, "a,b" is two names unless a column is called that."""
    known = set(frame.columns)
    split = (one.split(",") if commas and one not in known else [one] for one in given)
    wanted = tuple(dict.fromkeys(name for names in split for name in names))
    try:
        positions = positions_of(wanted, tuple(frame.columns)) if wanted else np.empty(0, np.intp)
    except ValueError as error:
        raise ValueError(str(error).replace(parameter("X"), source, 1)) from None
    return np.array(frame.columns, object)[positions].tolist()


def numbers_in(cells: pl.Series, first_row: int = 0, gaps: bool = False) -> pl.Series:
    """A column in float64, for a model that takes neither gaps nor words. With `gaps`, those are NaN."""
    read = columns.numbers(stored(cells))
    if not gaps and len(bad := np.flatnonzero(np.isnan(read.values))):
        cell = cells[int(bad[0])]
        raise ValueError(
            f"Column {cells.name!r} has {'a gap' if cell is None else repr(cell)} in data row "
            f"{first_row + bad[0] + 1:,}, but must hold numbers. Fill it in, or remove the row."
        )
    return pl.Series(cells.name, read.values)


def quantities_in(target: pl.Series) -> Vector:
    return numbers_in(target).to_numpy()


def labels_in(target: pl.Series) -> Array:
    """A target's labels as they were written: as whole numbers if those print the same, and otherwise as they are."""
    target = target.cast(pl.String) if target.dtype in (pl.Categorical, pl.Enum) else target
    labels = cells_of(target)
    factor = columns.Factor.of(labels)
    absent = label_gaps(factor)
    if target.dtype == pl.String and not columns.numbers(labels).unreadable:
        absent |= np.array([str(label).casefold() in _NOT_AVAILABLE for label in factor.values])[factor.codes]
    if len(gaps := np.flatnonzero(absent)):
        raise ValueError(
            f"The target {target.name!r} has a gap in {len(gaps):,} of its {len(target):,} rows: data row "
            f"{listed((gaps + 1).tolist())}. Fill in or remove those rows."
        )
    if target.dtype == pl.String and (whole := target.cast(pl.Int64, strict=False)).cast(pl.String).equals(target):
        return whole.to_numpy()
    return np.array(labels.tolist()) if target.dtype == pl.Boolean else labels
