"""Lazy updates, which make a small chunk of wide sparse rows cost no more than its entries.

Such a chunk is learned on its own columns. The others are stored with the time at which they were last used. Meanwhile
only the penalty and the average move them, so they catch up in one step when they are next needed.

The stored tables are all that a stream changes in place, and they take a chunk's columns only when the next chunk
comes. Writing them twice does no harm, so a chunk that fails or is interrupted leaves the previous stream valid.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Rows, read_only
from margrave.compiled.linear.lazy_updates import catch_up_moments, catch_up_planes, put, renumber
from margrave.runtime.threads import run_all
from margrave.solvers.linear.sgd.pegasos import Stream, averages
from margrave.solvers.linear.sgd.preconditioner import ColumnMoments

_WIDE = 4096  # Fewer columns are quicker to go through than to choose from.


def uses_few_columns(X: Rows, problems: int) -> bool:
    """Whether these rows are quicker to learn on their own columns. Many problems lower the bar."""
    return bool(sparse.issparse(X) and X.shape[-1] > max(X.nnz * max(3 / problems, 0.5), _WIDE))


def used_columns(X: Rows) -> tuple[Rows, Indices]:
    """`X` without its empty columns; and the numbers of the others, with the intercept's last."""
    indices, words = X.indices[: X.nnz], np.zeros((2, X.shape[1] // 64 + 1), np.uint64)
    places, columns = np.empty_like(indices), np.empty(X.nnz + 1, np.intp)
    count = renumber(read_only(indices.view(f"u{indices.itemsize}")), words[0], words[1], places, columns)
    columns[count] = X.shape[1]
    return sparse.csr_array((X.data[: X.nnz], places, X.indptr), (X.shape[0], count)), columns[: count + 1]


def on_columns(stream: Stream, used: Indices | None, width: int, threads: int = 1) -> Stream:
    """The same stream on the columns `used`, or on all `width` of them."""
    if used is None and stream.used is None:
        return stream
    stream = flushed(stream, width, threads)
    columns, planes = _caught_up(stream, np.arange(width + 1) if used is None else used, threads)
    learners = [
        one.with_planes(own[:, :, None], 0, one.accumulator, None if used is None else one.stored)
        for one, own in zip(stream.learners, planes, strict=True)
        if one
    ]
    return replace(
        stream,
        columns=columns,
        learners=learners,
        used=used,
        stored_columns=None if used is None else stream.stored_columns,
    )


def flushed(stream: Stream, width: int, threads: int = 1) -> Stream:
    """The stream with its columns in use written to the stored tables."""
    used, columns = np.arange(width + 1) if stream.used is None else stream.used, stream.columns

    def written(stored: Array | None, values: Array, lane: int) -> Array:
        if stored is None or not stored.flags.writeable:
            stored = np.zeros((width + 1, len(values))) if stored is None else np.array(stored)
        put(stored, read_only(used), read_only(values), lane)
        return stored

    stored_columns = np.empty((5, len(used), 1))
    stored_columns[:2, :, 0], stored_columns[2:, :, 0].T[:] = (columns.mean, columns.variance), stream.timestamp
    learners = run_all(
        lambda one: one.with_planes(one.planes, one.lane, one.accumulator, written(one.stored, one.planes, one.lane)),
        [one for one in stream.learners if one],
        threads,
    )
    return replace(stream, learners=learners, stored_columns=written(stream.stored_columns, stored_columns, 0))


def all_averages(stream: Stream, width: int, threads: int) -> Array:
    """`averages` on every column."""
    if stream.used is None:
        return averages(stream, threads)
    planes = np.zeros((width + 1, len(stream.learners)))
    if stream.stored_columns is not None:
        seen = np.flatnonzero(stream.stored_columns[:, 2] > 0)
        planes[seen] = _caught_up(stream, seen, threads)[1][:, 1].T
    planes[stream.used] = averages(stream, threads).T
    return planes.T


def some_averages(stream: Stream, columns: Indices) -> Array:
    """`averages` on these columns, of a stream that is on others."""
    assert stream.used is not None
    planes = np.zeros((len(stream.learners), len(columns)))
    if stream.stored_columns is not None:
        planes = _caught_up(stream, columns)[1][:, 1]
    places = stream.used.searchsorted(columns)
    newer = np.flatnonzero(stream.used[places] == columns)
    planes[:, newer] = averages(stream, 1)[:, places[newer]]
    return planes


def _caught_up(stream: Stream, columns: Indices, threads: int = 1) -> tuple[ColumnMoments, Array]:
    """The stored moments of these columns, and each learner's planes on them, brought up to date."""
    assert stream.stored_columns is not None
    since, planes = np.empty((5, len(columns))), np.zeros((len(stream.learners), 2, len(columns)))
    catch_up_moments(read_only(stream.stored_columns), columns, stream.timestamp, since)

    def catch_up(number: int) -> None:
        if (one := stream.learners[number]) and one.stored is not None:
            damping = one.accumulator**0.5 / one.step_size
            catch_up_planes(read_only(one.stored), columns, since, damping, stream.penalty, planes[number])

    run_all(catch_up, range(len(planes)), threads)
    return ColumnMoments(stream.columns.count, since[0], since[1], None), planes
