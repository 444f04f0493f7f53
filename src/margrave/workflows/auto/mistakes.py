"""What a fitted classifier's settings predict for rows that were held out, from which its mistakes are counted."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from margrave.arrays import Array, Indices, Rows
from margrave.matrices.rows import first_copies
from margrave.runtime.quiet import quietly
from margrave.runtime.threads import OutOfTime, deadline
from margrave.workflows.splits import Split, groups_of, splits_of, stratified_sample
from margrave.workflows.tables.frames import Table
from margrave.workflows.targets import classes_of

FOLDS = 5
# Up to so many rows, each fold is calibrated afresh. With more, one row's part in the model's calibration is slight.
FEW_ROWS = 1000


def held_out_classes(model: Any, X: Any, y: Array, groups: Any, end: float) -> tuple[Indices, Indices] | None:
    """The true and the predicted places in `classes_`, of as many rows as an `AutoSVC` searched on.

    Each row is predicted by the chosen SVM, fitted without it, under the model's own encoding.
    Only folds that are done by the time `end` count.
    """
    codes, seed = classes_of(y).codes, model.random_state or 0
    rows = stratified_sample(codes, model.summary_.searched_rows, seed)
    with quietly():  # The fit has given them all.
        own, encoded = codes[rows], model.encode(Table.of(X).take(rows))
        cells = encoded if sparse.issparse(encoded) else np.ascontiguousarray(encoded)
        copies = partial(first_copies, cells, own.astype(float))
        splits = splits_of(FOLDS, own, own, groups_of(groups, len(y), rows), seed, copies=copies)
        return predicted_in_folds(model, encoded, own, splits, end)


def predicted_in_folds(
    model: Any, encoded: Rows, own: Indices, splits: list[Split], end: float
) -> tuple[Indices, Indices] | None:
    """The same, for rows that are encoded already, and `own` places in `classes_`."""
    svm, truth, guesses = model.estimator_, [], []
    exact = {"n_landmarks": None} if hasattr(svm, "n_landmarks") else {}  # As in the search.
    with suppress(OutOfTime), deadline(end):
        for train, test in splits:
            if len(np.unique(own[train])) == len(model.classes_):
                fold = clone(svm).set_params(probability=model.summary_.rows <= FEW_ROWS, **exact)
                fold.fit(encoded[train], own[train])
                calibration = fold.calibration_ or svm.calibration_
                guesses.append(model._likeliest(calibration, fold.decision_values(encoded[test])))
                truth.append(own[test])
    return (np.concatenate(truth), np.concatenate(guesses)) if truth else None
