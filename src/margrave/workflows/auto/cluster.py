"""Finishing an Auto model on a table that is spread over a Dask cluster."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from margrave.arrays import Array, Rows
from margrave.estimators.validation.kernels import ScalingWarning
from margrave.runtime.cluster import current_client
from margrave.runtime.quiet import quietly
from margrave.workflows.auto.choice import Choice
from margrave.workflows.auto.model import AutoModel
from margrave.workflows.auto.projection import at_scale
from margrave.workflows.parts import support_count
from margrave.workflows.tables.notes import TableWarning, unknown_note

# A function that reads some of the table on a worker, and the number of rows that it gives.
Piece = tuple[Callable[[], Any], int]


def refitted_on(model: AutoModel, pieces: Sequence[Piece], y: Array, sample: Any) -> AutoModel:
    """`model`, whose settings and encoding come from the rows `sample`, with an SVM fitted on all the pieces."""
    X, model, rows = _encoded(model, pieces, model.encode(sample)[:0]), copy(model), np.arange(len(y))
    parameters = dict[str, Any](model.best_params_)
    lesson, choice = model._lesson(y, None), Choice(parameters.pop("kernel"), parameters)
    with quietly(ScalingWarning):
        model.estimator_ = model._final(at_scale(model, choice, X, lesson, rows), X, lesson, rows)
    # A regressor's out-of-fold values would cost another fit over the cluster.
    decisions = model._decisions(X, lesson, rows) if is_classifier(model) else None
    model.drift_reference_ = replace(model.drift_reference_, decisions=decisions)
    model.n_samples_fit_, model.fitted_rows_ = len(y), rows
    share = support_count(model.estimator_) / len(y)
    model.summary_ = replace(model.summary_, rows=len(y), fitted_rows=len(y), support_share=share)
    return model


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
    readings, unknown, _ = model._read(read())
    return model.encoding_.apply(readings), unknown
