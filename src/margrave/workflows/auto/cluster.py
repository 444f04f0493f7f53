"""Finishing an Auto model on a table that is spread over a Dask cluster."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from copy import copy
from operator import itemgetter
from typing import Any

from margrave.arrays import Array, Rows
from margrave.runtime.cluster import current_client
from margrave.workflows.auto.model import AutoModel
from margrave.workflows.tables.notes import TableWarning, unknown_note

# A function that reads some of the table on a worker, and the number of rows that it gives.
Piece = tuple[Callable[[], Any], int]


def refitted_on(model: AutoModel, pieces: Sequence[Piece], y: Array, sample: Any) -> AutoModel:
    """`model`, whose settings and encoding come from the rows `sample`, with an SVM fitted on all the pieces."""
    return copy(model).fit_encoded(_encoded(model, pieces, model.encode(sample)[:0]), y)


def _encoded(model: AutoModel, pieces: Sequence[Piece], empty: Rows) -> Any:
    """The rows as a Dask array, of the kind of `empty`. Values that the model does not know are reported."""
    import dask.array as da

    client, unknown = current_client(), defaultdict[str, Counter[str]](Counter)
    reader = copy(model)
    reader.estimator_ = None  # The workers have no use for its support vectors.
    reader = client.submit(copy, reader, pure=False)
    both = [client.submit(_encode, reader, read, pure=False) for read, _ in pieces]
    for found in client.gather(client.map(itemgetter(1), both, pure=False)):
        for name, counts in found.items():
            unknown[name] += counts
    if unknown:
        warnings.warn(f"The columns were learned from a sample. {unknown_note(unknown)}", TableWarning, stacklevel=3)
    blocks = zip(client.map(itemgetter(0), both, pure=False), pieces, strict=True)
    return da.concatenate([da.from_delayed(rows, (count, empty.shape[1]), meta=empty) for rows, (_, count) in blocks])


def _encode(model: AutoModel, read: Callable[[], Any]) -> tuple[Rows, dict[str, Counter[str]]]:
    readings, unknown = model.read_quietly(read())
    return model.encode_readings(readings), unknown
