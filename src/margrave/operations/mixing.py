"""Rows that take some of their columns from one row and the rest from another, as importances and reasons need."""

from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from margrave.arrays import Indices, Mask, Rows
from margrave.workflows.tables.cycles import DATE_WIDTH
from margrave.workflows.tables.schema import Readings


def mixed_rows(pool: Any, first: Indices, second: Indices, chosen: Mask) -> Any:
    """Row i has the cells of `pool`'s row `first[i]` where `chosen[i]` is true, and elsewhere those of `second[i]`.

    `pool` is a matrix, a Narwhals frame, or a table's `Readings`, whose columns are in the order of `Schema.kept`.
    """
    if isinstance(pool, Readings):
        return _mixed_readings(pool, first, second, chosen)
    if isinstance(pool, nw.DataFrame):
        sources = np.where(chosen.T, first, second)
        columns = {name: pool.get_column(name)[rows] for name, rows in zip(pool.columns, sources, strict=True)}
        return nw.from_dict(columns, backend=pool.implementation).to_native()
    if sparse.issparse(pool):
        return _entries(pool[first], chosen, True) + _entries(pool[second], chosen, False)
    return np.where(chosen, pool[first], pool[second])


def _entries(rows: Rows, chosen: Mask, wanted: bool) -> Rows:
    """The entries of a CSR matrix at which `chosen` equals `wanted`."""
    kept = chosen[np.arange(rows.shape[0]).repeat(np.diff(rows.indptr)), rows.indices] == wanted
    return sparse.csr_array((rows.data * kept, rows.indices, rows.indptr), shape=rows.shape)


def _mixed_readings(pool: Readings, first: Indices, second: Indices, chosen: Mask) -> Readings:
    plain = pool.numbers.shape[1] - DATE_WIDTH * len(pool.dates)
    end = plain + len(pool.dates)
    own = (
        chosen[:, np.r_[np.arange(plain), np.arange(plain, end).repeat(DATE_WIDTH)]] if pool.dates else chosen[:, :end]
    )
    sources = iter(np.where(chosen[:, end:].T, first, second))
    categories = tuple(column[next(sources)] for column in pool.categories)
    texts = tuple(column[next(sources)] for column in pool.texts)
    return replace(pool, numbers=mixed_rows(pool.numbers, first, second, own), categories=categories, texts=texts)
