"""The rows of many examples, given as matrices or as feature dicts, stacked into one sparse matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.structured.layout import Features
from margrave.matrices.canonical import canonical
from margrave.runtime.threads import checkpoint
from margrave.structures.vocabulary import DICTS, Vocabulary

_MATRICES = 256  # Made sparse together.
_WIDEST = 1 << 30  # Columns are numbered in 32 bits.
_NO_VALUES = np.empty(0)

# Some rows: the number of entries in each, their columns, and their values, or none if all are one.
Block = tuple[Array, Array, Vector]


@dataclass
class Columns:
    """The columns of a model's rows. Those of feature dicts have a vocabulary."""

    width: int = 0
    vocabulary: Vocabulary | None = None

    def stack(self, items: Sequence[Any], stride: int, learn: bool, constant: bool) -> tuple[Features, Indices]:
        """The rows of all the items, with a last column of ones if `constant`, and where each item's begin."""
        first = next((item for item in items if _length(item)), None)
        if learn and first is None:
            raise ValueError("Every example is empty, so there is nothing to learn from.")
        if learn and _holds_dicts(first):
            self.vocabulary = Vocabulary()
        elif learn:
            self.width = _matrix(first, None).shape[1]
        if self.vocabulary is None:
            groups = (items[at : at + _MATRICES] for at in range(0, len(items), _MATRICES))
            blocks = [block for group in groups for block in self._matrices(group)]
        else:
            dicts = list(chain.from_iterable(items))
            blocks = [
                _without_ones(*self.vocabulary.rows(dicts[at : at + DICTS], learn))
                for at in range(0, len(dicts), DICTS)
            ]
            self.width = len(self.vocabulary.names)
        counts, columns, values = _joined(blocks)
        starts = offsets(counts)
        if constant:
            columns = np.insert(columns, starts[1:], self.width)
            values = np.insert(values, starts[1:], 1.0) if len(values) else values
            starts += np.arange(len(starts))
        return Features(starts, columns, values, stride), offsets(list(map(_length, items)))

    def _matrices(self, items: Sequence[Any]) -> list[Block]:
        checkpoint()
        matrices = [_matrix(item, self.width) for item in items if _length(item)]
        if not matrices or any(map(sparse.issparse, matrices)):
            return [_block(matrix) for matrix in matrices]
        return [_block(np.concatenate(matrices))]


def offsets(counts: Any) -> Indices:
    """Where each of some runs begins, and where the last ends."""
    starts = np.zeros(len(counts) + 1, np.intp)
    starts[1:] = np.cumsum(counts)
    return starts


def _length(item: Any) -> int:
    try:
        if isinstance(item, dict | str):
            raise TypeError
        return item.shape[0] if sparse.issparse(item) else len(item)
    except TypeError:
        raise TypeError(
            f"An example must be a matrix or a list of feature dicts, not a {type(item).__name__}. "
            "X is a list of examples, even if there is only one."
        ) from None


def _holds_dicts(item: Any) -> bool:
    return not sparse.issparse(item) and isinstance(next(iter(item)), Mapping)


def _matrix(item: Any, width: int | None) -> Any:
    matrix = canonical(item) if sparse.issparse(item) else np.asarray(item)
    if matrix.dtype == object and all(isinstance(cell, Real) for cell in matrix.flat):
        matrix = matrix.astype(np.float64)  # As from a frame with both numbers and flags.
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        if width is not None and _holds_dicts(item):
            raise TypeError("This example has feature dicts, but the model's are matrices. Give them all in one form.")
        raise ValueError(
            f"An example's features must be a matrix of numbers or a list of dicts, but one has shape {matrix.shape} "
            f"and type {matrix.dtype}. X is a list of examples. For words, use token_features or arc_features."
        )
    if matrix.shape[1] > _WIDEST:
        raise ValueError(f"An example has {matrix.shape[1]:,} features, and the limit is {_WIDEST:,}. Use fewer.")
    if width is not None and matrix.shape[1] != width:
        raise ValueError(f"An example has {matrix.shape[1]} features, but the model's have {width}.")
    return matrix


def _block(matrix: Any) -> Block:
    if sparse.issparse(matrix):
        counts, columns, values = np.diff(matrix.indptr), matrix.indices, matrix.data
    else:
        present = matrix != 0
        counts, values = present.sum(axis=1), matrix[present]
        columns = np.broadcast_to(np.arange(matrix.shape[1], dtype=np.int32), matrix.shape)[present]
    return _without_ones(counts, columns, values)


def _without_ones(counts: Array, columns: Array, values: Array) -> Block:
    if (values == 1).all():
        return counts, columns, _NO_VALUES
    if not np.isfinite(values).all():
        raise ValueError("The features contain NaN or infinity. Fill in or drop the missing values.")
    return counts, columns, values


def _joined(blocks: list[Block]) -> Block:
    counts, columns, values = zip((np.empty(0, np.intp), np.empty(0, np.int32), _NO_VALUES), *blocks, strict=True)
    if any(map(len, values)):
        values = tuple(own if len(own) else np.ones(len(at)) for own, at in zip(values, columns, strict=True))
    return np.concatenate(counts), np.concatenate(columns, dtype=np.int32), np.concatenate(values, dtype=np.float64)
