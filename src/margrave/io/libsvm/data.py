"""Data files: a label and the `index:value` entries of one row on each line."""

import os
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from scipy import sparse

from margrave.arrays import Vector
from margrave.io.atomic import FilePath
from margrave.io.compression import compressing, reading
from margrave.io.libsvm.lines import HIGHEST_INDEX, Lines, format_lines, parse
from margrave.matrices.canonical import canonical

# Labels and entries in a batch: enough to keep every thread of a prediction busy.
BATCH = 1 << 19


def read_libsvm(
    path: FilePath, *others: FilePath, n_features: int | None = None, zero_based: bool | Literal["auto"] = "auto"
) -> tuple[Any, ...]:
    """Read LIBSVM (SVMlight) text, plain or compressed with gzip, bzip2 or xz. "-" is standard input.

    Parameters
    ----------
    path, *others : str or path
        Files that are read together share their width and index base, as a training and a test file must.
    n_features : int, optional
        The number of columns, such as a model's `n_features_in_`. By default the highest index decides.
    zero_based : bool or "auto"
        Whether the first column has index 0. With "auto" it has index 1, as in LIBSVM, unless a 0 occurs.

    Returns
    -------
    X, y for each file in turn: a CSR matrix and a vector, both float64.
    """
    if n_features is not None and not 0 < n_features <= HIGHEST_INDEX:
        raise ValueError(f"n_features must be between 1 and {HIGHEST_INDEX:,}; got {n_features}.")
    if zero_based not in (True, False, "auto"):
        raise ValueError(f"zero_based must be True, False or 'auto'; got {zero_based!r}.")
    # The indices that may occur. Until "auto" is settled, those of either base may.
    lowest, from_zero = 0 if zero_based else 1, zero_based not in (False, "auto")
    highest = HIGHEST_INDEX if n_features is None else int(n_features) - from_zero
    files = [read_lines(name, lowest, highest) for name in (path, *others)]
    base = int(not (any(lines.uses_zero for lines in files) if zero_based == "auto" else zero_based))
    width = max(lines.highest for lines in files) + 1 - base
    if n_features is not None and width > n_features:
        raise ValueError(f"The indices run from 0 to {width - 1}, which needs n_features={width}; got {n_features}.")
    return tuple(part for lines in files for part in (lines.matrix(base, n_features or width or 1), lines.labels[:, 0]))


def read_lines(path: FilePath, lowest: int = 0, highest: int = HIGHEST_INDEX) -> Lines:
    """A whole data file, with its indices as they were written."""
    return Lines.joined(_parts(path, lowest, highest))


def read_batches(path: FilePath, n_features: int, zero_based: bool) -> Iterator[tuple[sparse.csr_matrix, Vector]]:
    """`X` and `y` in constant memory. A batch has `n_features` columns, or more if it has an index past them."""
    base = int(not zero_based)
    return ((batch.matrix(base, n_features), batch.labels[:, 0]) for batch in batches_of(path, base))


def batches_of(path: FilePath, lowest: int = 0) -> Iterator[Lines]:
    """`read_lines`, a batch at a time."""
    parts = _parts(path, lowest, HIGHEST_INDEX)
    while len((batch := Lines.joined(_enough(parts))).labels):
        yield batch


def uses_zero(path: FilePath) -> bool:
    """Whether any row has the index 0, in constant memory."""
    return any(part.uses_zero for part in _parts(path, 0, HIGHEST_INDEX))


def _enough(parts: Iterator[Lines]) -> Iterator[Lines]:
    size = 0
    for part in parts:
        yield part
        if (size := size + len(part.labels) + len(part.values)) >= BATCH:
            return


def _parts(path: FilePath, lowest: int, highest: int) -> Iterator[Lines]:
    rows = 0
    with reading(path) as file:
        for part in parse(file, path, lowest, highest):
            rows += len(part.labels)
            yield part
    if not rows:
        raise ValueError(f"{path}, line 1: the file is empty, or has only comments. A line looks like '1 3:0.5 7:-2'.")


def write_libsvm(path: FilePath, X: Any, y: Any, *, zero_based: bool = False) -> None:
    """Write rows and their labels as LIBSVM text, which `read_libsvm` gives back exactly.

    Parameters
    ----------
    path : str or path
        A name that ends in .gz, .bz2 or .xz asks for compression.
    X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
    y : array of shape (n_samples,)
        Numbers.
    zero_based : bool
        Whether the first column has index 0. LIBSVM's tools count from 1.
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"write_libsvm takes the path first, then X and y; got a {type(path).__name__} first.")
    X, labels = rows_to_write(X, zero_based), np.asarray(y)
    if labels.dtype.kind not in "biuf":
        raise TypeError(f"LIBSVM labels are numbers, but y has dtype {labels.dtype}. Encode the classes as numbers.")
    if labels.shape not in ((X.shape[0],), (X.shape[0], 1)):
        raise ValueError(f"y has shape {labels.shape}, but X has {X.shape[0]} rows. Give one label a row.")
    if not (np.isfinite(labels).all() and np.isfinite(X.data).all()):
        raise ValueError("X or y holds NaN or infinity, which LIBSVM text cannot. Fill in those values.")
    with compressing(path) as file:
        file.writelines(format_lines(labels.reshape(-1, 1), X, int(not zero_based)))


def rows_to_write(X: Any, zero_based: bool = False) -> sparse.csr_matrix:
    """`X` as canonical CSR, with zeros stored where a reader needs them to tell its width and its index base."""
    X = sparse.csr_matrix(canonical(X) if sparse.issparse(X) else _matrix(X), dtype=np.float64)
    if 0 in X.shape or X.shape[1] > HIGHEST_INDEX:
        raise ValueError(f"X has shape {X.shape}. It needs a row, and from 1 to {HIGHEST_INDEX:,} columns.")
    edges = [column for column in {X.shape[1] - 1, 0 if zero_based else X.shape[1] - 1} if column not in X.indices]
    if edges or not X.has_canonical_format:
        entries = np.append(edges, X.indices).astype(X.indices.dtype), np.append(0, X.indptr[1:] + len(edges))
        X = sparse.csr_matrix((np.append(np.zeros(len(edges)), X.data), *entries), X.shape)
        X.sum_duplicates()
    return X


def _matrix(X: Any) -> Any:
    rows = np.asarray(X, np.float64)
    if rows.ndim != 2:
        raise ValueError(f"X must have rows and columns; got shape {rows.shape}.")
    return rows
