"""Lets a small chunk of wide sparse rows cost no more than its entries.

Such a chunk is learned on its own columns. The others wait in an archive, with a note of when they were last used.
Meanwhile only the penalty and the average move them, so they catch up in one step when they are next wanted.

The archive is all that a stream changes in place, and it takes a chunk's columns only when the next chunk comes.
Writing them twice does no harm, so a chunk that fails or is interrupted leaves the stream before it whole.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Rows, read_only
from margrave.compiled.linear.archive import put, recall_notes, recall_planes, renumber
from margrave.runtime.threads import run_all
from margrave.solvers.linear.sgd.frame import Columns
from margrave.solvers.linear.sgd.pegasos import Stream, averages

_WIDE = 4096  # Fewer columns are quicker to go through than to choose from.


def is_thin(X: Rows, problems: int) -> bool:
    """Whether these rows are worth taking on their own columns, as they are sooner with many problems."""
    return bool(sparse.issparse(X) and X.shape[-1] > max(X.nnz * max(3 / problems, 0.5), _WIDE))


def narrowed(X: Rows) -> tuple[Rows, Indices]:
    """`X` without its empty columns; and the numbers of the others, with the intercept's last."""
    indices, words = X.indices[: X.nnz], np.zeros((2, X.shape[1] // 64 + 1), np.uint64)
    places, columns = np.empty_like(indices), np.empty(X.nnz + 1, np.intp)
    count = renumber(read_only(indices.view(f"u{indices.itemsize}")), words[0], words[1], places, columns)
    columns[count] = X.shape[1]
    return sparse.csr_array((X.data[: X.nnz], places, X.indptr), (X.shape[0], count)), columns[: count + 1]


def focused(stream: Stream, used: Indices | None, width: int, threads: int = 1) -> Stream:
    """The same stream on the columns `used`, or on all `width` of them."""
    if used is None and stream.used is None:
        return stream
    stream = archived(stream, width, threads)
    columns, planes = _recalled(stream, np.arange(width + 1) if used is None else used, threads)
    learners = [
        one.moved(own[:, :, None], 0, one.energy, None if used is None else one.archive)
        for one, own in zip(stream.learners, planes, strict=True)
        if one
    ]
    return replace(stream, columns=columns, learners=learners, used=used, notes=None if used is None else stream.notes)


def archived(stream: Stream, width: int, threads: int = 1) -> Stream:
    """The stream with an archive that lacks nothing."""
    used, columns = np.arange(width + 1) if stream.used is None else stream.used, stream.columns

    def written(archive: Array | None, values: Array, lane: int) -> Array:
        if archive is None or not archive.flags.writeable:
            archive = np.zeros((width + 1, len(values))) if archive is None else np.array(archive)
        put(archive, read_only(used), read_only(values), lane)
        return archive

    notes = np.empty((5, len(used), 1))
    notes[:2, :, 0], notes[2:, :, 0].T[:] = (columns.mean, columns.variance), stream.date
    learners = run_all(
        lambda one: one.moved(one.planes, one.lane, one.energy, written(one.archive, one.planes, one.lane)),
        [one for one in stream.learners if one],
        threads,
    )
    return replace(stream, learners=learners, notes=written(stream.notes, notes, 0))


def all_averages(stream: Stream, width: int, threads: int) -> Array:
    """`averages` on every column."""
    if stream.used is None:
        return averages(stream, threads)
    planes = np.zeros((width + 1, len(stream.learners)))
    if stream.notes is not None:
        seen = np.flatnonzero(stream.notes[:, 2] > 0)
        planes[seen] = _recalled(stream, seen, threads)[1][:, 1].T
    planes[stream.used] = averages(stream, threads).T
    return planes.T


def some_averages(stream: Stream, columns: Indices) -> Array:
    """`averages` on these columns, of a stream that is on others."""
    assert stream.used is not None
    planes = np.zeros((len(stream.learners), len(columns)))
    if stream.notes is not None:
        planes = _recalled(stream, columns)[1][:, 1]
    places = stream.used.searchsorted(columns)
    newer = np.flatnonzero(stream.used[places] == columns)
    planes[:, newer] = averages(stream, 1)[:, places[newer]]
    return planes


def _recalled(stream: Stream, columns: Indices, threads: int = 1) -> tuple[Columns, Array]:
    """The moments of these columns in the archive, and each learner's planes on them, brought up to date."""
    assert stream.notes is not None
    since, planes = np.empty((5, len(columns))), np.zeros((len(stream.learners), 2, len(columns)))
    recall_notes(read_only(stream.notes), columns, stream.date, since)

    def recall(number: int) -> None:
        if (one := stream.learners[number]) and one.archive is not None:
            damping = one.energy**0.5 / one.stride
            recall_planes(read_only(one.archive), columns, since, damping, stream.penalty, planes[number])

    run_all(recall, range(len(planes)), threads)
    return Columns(stream.columns.count, since[0], since[1], None), planes
