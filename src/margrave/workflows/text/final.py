"""The final fit of a linear model of texts: exact, and calibrated by rough fits."""

import numpy as np

from margrave.arrays import Indices, Rows, Vector
from margrave.estimators.kernel.held_out import Holdout, folds_of
from margrave.estimators.kernel.training import Targets
from margrave.estimators.linear.classifier import LinearSVC
from margrave.estimators.probabilities import calibrated
from margrave.models.calibration import Scores
from margrave.problems.merging import Merger
from margrave.runtime.blas import single_threaded_blas
from margrave.runtime.threads import run_all, thread_count
from margrave.solvers.linear.l2.float32_path import float32_path

# The fit's duality gap, in percent.
TOLERANCE = 0.01


def fitted_on_text(svm: LinearSVC, X: Rows, codes: Indices, weights: Vector) -> LinearSVC:
    """`svm` fitted, and calibrated on the folds that `probability=True` would take."""
    svm.set_params(probability=False, tol=TOLERANCE).fit(X, codes, weights).set_params(probability=True)
    weights, threads = weights * svm.class_weight_[codes], thread_count(svm.n_jobs)
    single, values = X.astype(np.float32, copy=False), np.empty((len(svm.coef_), len(codes)))

    def score(fold: Holdout) -> None:
        path = float32_path(single, codes, len(svm.classes_), fold.weights, [svm.C], single[fold.held_out])
        values[:, fold.held_out] = next(path)

    with single_threaded_blas():
        run_all(score, folds_of(codes, weights, Merger.of(X, codes, weights)), threads)
        scores = [Scores(np.arange(len(codes)), own) for own in values]
        return svm.install(calibrated(svm.fitted_, scores, X, Targets(codes, weights), threads))
