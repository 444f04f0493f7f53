"""Whether some rows are those that an SVM was trained on, and which of them are its support vectors."""

from dataclasses import replace

import numpy as np

from margrave.arrays import Indices, Rows, marks_of
from margrave.estimators.svm import SVM
from margrave.operations.given import matrix_of
from margrave.operations.subject import has_columns, is_compressed

# Rows count as the training rows if their share of support vectors is at least this part of the share in training.
MIN_SUPPORT_RATIO = 0.75
# That test needs this share of the support vectors to be distinct, since otherwise new rows repeat old ones too.
MIN_DISTINCT = 0.95


def trained_on(svm: SVM, rows: Rows) -> bool | None:
    """Whether `rows` are mostly the SVM's training rows, or None if it keeps too little to tell.

    A linear model keeps no rows, so it knows them only if they are all there, in their order.
    """
    if not has_columns(svm):
        return None
    rows, known, support = matrix_of(rows), svm.fitted_.fingerprint, svm.fitted_.support
    if known and known.rows == rows.shape[0] and not replace(known, sums=known.sums[:1]).differences(rows)[0]:
        return True
    if support is None or not len(support.rows) or is_compressed(svm):
        return None
    own, given, count = np.unique(marks_of(support.vectors)), marks_of(rows), len(support.rows)
    familiar = (
        np.isin(given, own).mean() >= MIN_SUPPORT_RATIO * count / support.training_shape[0]
        and len(own) >= MIN_DISTINCT * count
    )
    return bool(familiar or np.isin(own, given).all())


def support_among(svm: SVM, rows: Rows) -> Indices:
    """The positions of the `rows` that are support vectors."""
    support, coefficients = svm.fitted_.support, svm.fitted_.row_coefficients
    if support is not None:
        return np.flatnonzero(np.isin(marks_of(matrix_of(rows)), marks_of(support.vectors)))
    return (
        np.empty(0, np.intp) if coefficients is None or not trained_on(svm, rows) else np.unique(coefficients.indices)
    )
