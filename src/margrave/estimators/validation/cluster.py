"""Dask arrays as an estimator's input."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from margrave.arrays import Array, Rows
from margrave.estimators.validation.inputs import checked_rows
from margrave.runtime.cluster import ShardedRows, current_client, is_dask


def on_cluster(X: Any) -> bool:
    """Whether a fit leaves these rows on the workers. Without a client, Dask computes them here."""
    return is_dask(X) and current_client() is not None


def sharded_rows(estimator: BaseEstimator, X: Any, check: Callable[[Rows], None] | None = None) -> ShardedRows:
    """`checked_rows` of a fit, done by the workers. Each also puts its rows to any further `check`."""
    checked_rows(estimator, _dummy_row(X), fitting=True)
    X = X.to_dask_array(lengths=True) if hasattr(X, "columns") else X
    if np.isnan(X.shape[0]):
        X = X.copy().compute_chunk_sizes()
    if not X.shape[0]:
        raise ValueError("The Dask array has no rows. A fit needs at least one.")
    return ShardedRows.of(X, current_client(), partial(_checked, type(estimator), check))


def _checked(kind: type[BaseEstimator], check: Callable[[Rows], None] | None, X: Any) -> Rows:
    X = checked_rows(kind(), X, fitting=True)
    if check is not None:
        check(X)
    return X


def map_row_blocks(method: str, estimator: BaseEstimator, X: Any) -> Any:
    """A Dask array of `method` on each block of rows, by the model as it is now."""
    from dask import delayed

    empty = getattr(estimator, method)(_dummy_row(X))[:0]
    task, model = partial(_on_block, method, empty), delayed(copy(estimator), pure=False, traverse=False)
    if hasattr(X, "columns"):
        return X.map_partitions(task, model, meta=empty)
    chunks = (X.chunks[0], *((length,) for length in empty.shape[1:]))
    return X.rechunk({1: -1}).map_blocks(task, model, chunks=chunks, drop_axis=[] if empty.ndim == 2 else 1, meta=empty)


def _on_block(method: str, empty: Array, X: Any, estimator: BaseEstimator) -> Array:
    return getattr(estimator, method)(X) if X.shape[0] else empty


def _dummy_row(X: Any) -> Any:
    """One row with the columns of `X`, made without computing any."""
    if hasattr(X, "columns"):
        return type(X._meta)(np.ones((1, len(X.columns))), columns=X.columns)
    return np.ones((1, *X.shape[1:]))
