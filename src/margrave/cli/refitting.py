"""Reading the rows that `forget`, `update` and `recalibrate` take."""

from dataclasses import replace

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator

from margrave.arrays import Indices, Vector
from margrave.cli.columns import column, quantities_in
from margrave.cli.data import Data
from margrave.cli.tasks import task_of
from margrave.runtime.messages import listed


def weighted_rows(
    model: BaseEstimator, path: str, target: str | None, weights: str | None, id_column: str | None = None
) -> tuple[Data, Vector | None]:
    """The rows of DATA that the model learns from, as it takes them, and their weights in the column `weights`."""
    data = task_of(model).training(model, path, target, [name for name in (weights, id_column) if name])
    X, y = data.X, data.y
    if isinstance(X, pl.DataFrame):  # A column that was constant or empty may vary in the new rows.
        unused = [name for name, why in getattr(model, "dropped_columns_", {}).items() if why in ("constant", "empty")]
        X = X.with_columns(data.frame[name] for name in unused if name in data.frame.columns)
    if y is not None and y.dtype == object and len(set(map(type, y))) == 1:  # As it is when a class is new.
        y = np.array(y.tolist())
    return replace(data, X=X, y=y), None if weights is None else quantities_in(column(data.frame, weights, path))


def rows_with(ids: list[str], data: Data, id_column: str, path: str) -> Indices:
    """The positions of all rows with these identifiers. Only padding is ignored, as "007" need not be "7"."""
    cells = column(data.frame if data.left_out is None else pl.concat([data.frame, data.left_out]), id_column, path)
    if cells.dtype.is_float() and (cells == cells.round()).all():
        cells = cells.cast(pl.Int64, strict=False)
    texts = cells.cast(pl.String).str.strip_chars()
    known = set(texts.drop_nulls())
    wanted = [one.strip() for given in ids for one in ([given] if given.strip() in known else given.split(","))]
    if unknown := [one for one in dict.fromkeys(wanted) if one and one not in known]:
        raise ValueError(
            f"Column {cells.name!r} has no {listed(unknown)}, so nothing was forgotten. "
            "Write each identifier as the data has it."
        )
    return texts.head(len(data.frame)).is_in([one for one in wanted if one]).arg_true().to_numpy().astype(np.intp)
