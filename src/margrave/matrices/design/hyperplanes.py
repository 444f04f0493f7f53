"""Converts between a design's weights and hyperplanes on the caller's columns."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from margrave.arrays import Array
from margrave.matrices.design.base import Design

_WIDE_SPARSE = 4  # With fewer entries than this for each column, it pays to look for empty ones.


def without_empty_columns(design: Design) -> Design:
    """Drop the empty columns of wide sparse rows, whose weights would take longer than the entries."""
    X = design.X
    if not (design.sparse and design.in_memory and _WIDE_SPARSE * design.width > X.nnz > 0) or _is_centred(design):
        return design
    used, places = np.zeros(X.shape[1], bool), np.empty(X.shape[1], X.indices.dtype)
    used[X.indices] = True
    columns = np.flatnonzero(used)
    if 3 * len(columns) > 2 * design.width:
        return design
    places[columns] = np.arange(len(columns))
    X = sparse.csr_array((X.data, places.take(X.indices), X.indptr), (design.count, len(columns)))
    return replace(design, X=X, centre=np.zeros(len(columns)), used=used)


def hyperplane(design: Design, weights: Array) -> tuple[Array, Array]:
    """The coefficients and intercepts of one set of weights, or of a stack of them."""
    coef = weights[..., :-1]
    intercept = design.constant * weights[..., -1] - _at_centre(design, coef)
    if design.used is not None:
        coef = np.zeros((*coef.shape[:-1], len(design.used)), order="F")
        coef.T[np.flatnonzero(design.used)] = weights[..., :-1].T
    return coef, intercept


def weights_of(design: Design, coef: Array, intercept: Array) -> Array:
    """The inverse of `hyperplane`, for a stack."""
    coef = coef if design.used is None else coef[:, design.used]
    return np.column_stack([coef, intercept_weight(design, coef, intercept)])


def intercept_weight(design: Design, coef: Array, intercept: Array) -> Array:
    """The weight of the design's constant column that gives this intercept."""
    return (intercept + _at_centre(design, coef)) / design.constant if design.constant else 0 * intercept


def _at_centre(design: Design, coef: Array) -> Array:
    return np.einsum("...j,j", coef, design.centre) if design.derived(_is_centred) else np.zeros(coef.shape[:-1])


def _is_centred(design: Design) -> bool:
    return bool(np.count_nonzero(design.centre.view(np.int64)))  # Floats are counted far more slowly.
