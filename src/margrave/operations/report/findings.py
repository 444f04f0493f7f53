"""What looks wrong with a model, in plain words, each with its remedy."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from margrave.arrays import dense
from margrave.operations import scores, subject
from margrave.operations.column_names import encoded_columns
from margrave.operations.exam import Exam
from margrave.operations.given import at_most, matrix_of
from margrave.runtime.messages import listed, parameter
from margrave.tuning.plot import metrics_in
from margrave.workflows.auto.summary import CROWDED

# Columns are unscaled when one has this many times the spread and the range of a quarter of them.
UNSCALED, SCALED_ROWS = 10, 2000
# A class is swallowed when no more than this share of it is found, and the largest has this many times its rows.
SWALLOWED, RARE, FEWEST_ROWS = 0.2, 2, 3
# Probabilities are poor when they are off by this much in the mean, beyond the noise of a finite sample.
MISCALIBRATED = 0.04
# A detector's alerts are many at this multiple of its false alarms, beyond the noise of a finite sample.
MANY_ALERTS = 3


@dataclass(frozen=True)
class Finding:
    problem: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.problem} {self.remedy}"


def findings_of(exam: Exam) -> list[Finding]:
    """An Auto model scales by itself, and has made its own findings about its fit."""
    of_the_fit = (_unconverged, _unscaled, _crowded, _on_edge) if exam.parts.workflow is None else (_noted,)
    checks = *of_the_fit, _unknown, _no_skill, _swallowed, _miscalibrated, _many_alerts
    return [finding for check in checks for finding in check(exam)]


def _noted(exam: Exam) -> Iterator[Finding]:
    summary = getattr(exam.parts.workflow, "summary_", None)
    for note in summary.findings if summary else ():
        problem, stop, remedy = note.rpartition(". ")
        yield Finding(f"{problem}.", remedy) if stop else Finding(note, "Add rows.")


def _unconverged(exam: Exam) -> Iterator[Finding]:
    certificate = subject.kept_certificate(exam.parts.svm)
    if certificate is not None and not certificate.converged:
        yield Finding(
            f"The fit did not converge: its KKT violation is {certificate.kkt_violation:.3g}, which is over tol.",
            "Raise max_iter or leave it out, scale the columns, or lower C.",
        )


def _unscaled(exam: Exam) -> Iterator[Finding]:
    if not subject.has_columns(exam.parts.svm):
        return
    rows = matrix_of(at_most(exam.rows, SCALED_ROWS))
    low, high = (dense(ends).ravel() for ends in (rows.min(0), rows.max(0)))
    if not len(at := np.flatnonzero(high > low)) or max(high.max(), -low.min()) <= 1.5:
        return
    rows, ranges = rows[:, at], (high - low)[at]
    if sparse.issparse(rows):  # Most columns of counts are nearly all zero, so only their ranges tell.
        spreads = ranges
    else:  # A rare flag has a small spread, but is on the same scale as any other flag.
        spreads = np.where(((rows == low[at]) | (rows == high[at])).all(axis=0), ranges / 2, rows.std(axis=0))
    ratios, reaches = (own / np.quantile(own, 0.25, method="lower") for own in (spreads, ranges))
    if wide := [one for one in np.argsort(-ratios).tolist() if min(ratios[one], reaches[one]) > UNSCALED]:
        names = encoded_columns(exam.parts)[0]
        yield Finding(
            f"The columns are unscaled: the spread of {listed([names[at[one]] for one in wide], 3)} is up to "
            f"{ratios[wide[0]]:,.0f} times that of others, which then count for little.",
            "Scale them first, as with make_pipeline(StandardScaler(), model), or use an Auto model.",
        )


def _crowded(exam: Exam) -> Iterator[Finding]:
    svm = exam.parts.svm
    vectors, rows = subject.support_and_rows(svm) or (0, 1)
    if hasattr(svm, "support_") and vectors > CROWDED * rows:
        remedy = "Scale the columns, then search C and γ with SVMSearchCV: γ may be too large, or C too small."
        yield Finding(
            f"Nearly every row is a support vector: {vectors:,} of {rows:,}. The model is large and slow, and has "
            "either memorised its rows or learned little from them.",
            remedy
            + " A wider epsilon also helps." * (exam.scheme == "regression")
            + " So may a lower nu." * hasattr(svm, "nu"),
        )


def _on_edge(exam: Exam) -> Iterator[Finding]:
    if (search := next((one for one in exam.parts.wrappers if hasattr(one, "best_index_")), None)) is None:
        return
    cells, means = search.cv_results_["params"], search.cv_results_[f"mean_test_{metric_of(search)}"]
    level = [cell for cell, mean in zip(cells, means, strict=True) if mean >= means[search.best_index_]]
    every_cell = [*cells, *getattr(search, "dropped_params_", ())]
    for name, best in search.best_params_.items():
        tried = {cell[name] for cell in every_cell if _is_number(cell.get(name))}
        if (short := name.rpartition("__")[2]) not in ("C", "gamma", "nu") or not _is_number(best) or len(tried) < 2:
            continue
        if best in (min(tried), max(tried)) and all(cell.get(name) == best for cell in level):
            side, way = ("largest", "larger") if best == max(tried) else ("smallest", "smaller")
            yield Finding(
                f"The best cell is on the grid's edge: {short}={best:.4g} is the {side} that was tried.",
                f"Add {way} values of {short}, or leave out param_grid so that SVMSearchCV follows the score.",
            )


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and np.isfinite(float(value))


def metric_of(search: Any) -> str:
    """The name in `cv_results_` of the score that chose the best cell."""
    names = metrics_in(search.cv_results_)
    return search.refit if getattr(search, "refit", None) in names else names[0]


def _unknown(exam: Exam) -> Iterator[Finding]:
    if exam.unknown:
        yield Finding(
            f"{exam.unknown:,} of the rows have no label, or one that the model does not know. They are left out.",
            "Correct any misspellings, or fit again with the new classes.",
        )


def _no_skill(exam: Exam) -> Iterator[Finding]:
    """A quantile is not meant to be near the mean, nor a weighted classifier to be accurate."""
    svm, truth = exam.parts.svm, exam.truth
    if exam.one_class_each:
        recalls = scores.by_class(exam)[1]
        poor: Any = (classes := np.count_nonzero(~np.isnan(recalls))) > 1 and np.nanmean(recalls) <= 1.02 / classes
    else:
        measured = exam.scheme == "regression" and getattr(svm, "quantile", None) is None
        poor = measured and np.mean(exam.residuals**2) >= truth.var(axis=0).mean() > 0
    if poor:
        yield Finding(
            "On these rows the model does no better than a constant.",
            "Check that the rows and their answers line up and that the columns are scaled, and search C and γ.",
        )


def _swallowed(exam: Exam) -> Iterator[Finding]:
    if exam.scheme in ("regression", "outliers"):
        return
    _, recalls, _, counts = scores.by_class(exam)
    most = counts.max() if exam.one_class_each else len(exam.truth) - counts
    if len(lost := np.flatnonzero((recalls <= SWALLOWED) & (RARE * counts <= most) & (counts >= FEWEST_ROWS))):
        names, found = exam.classes, round(float(recalls[lost] @ counts[lost]))
        yield Finding(
            f"The rare {'class' if len(lost) == 1 else 'classes'} {listed([names[at] for at in lost])} "
            f"{'is' if len(lost) == 1 else 'are'} swallowed by larger ones: the model finds {found:,} of "
            f"{counts[lost].sum():,} such rows.",
            f"Pass {parameter('class_weight', 'balanced')}, search on balanced accuracy, or add rows.",
        )


def _miscalibrated(exam: Exam) -> Iterator[Finding]:
    """A model is right more often on its training rows than it expects to be, which is no fault."""
    if not len(exam.chances):
        return
    curve = scores.Reliability.of(exam)
    error = curve.overconfidence if exam.seen else curve.error
    if error > MISCALIBRATED + float(np.average(curve.noise, weights=curve.counts)):
        yield Finding(
            f"Calibration is poor: the probabilities are off by {curve.error:.2f} in the mean.",
            "Refit them on fresh labelled rows with recalibrate, which leaves the boundary as it is, or train on more.",
        )


def _many_alerts(exam: Exam) -> Iterator[Finding]:
    if (rate := getattr(exam.parts.workflow, "false_alarm_rate_", None)) is None:
        return
    alerts, expected = np.count_nonzero(exam.margins < 0), rate * len(exam.margins)
    if alerts > MANY_ALERTS * (expected + np.sqrt(expected)):
        yield Finding(
            f"{alerts / len(exam.margins):.1%} of the rows are alerts, against {rate:.1%} of normal rows.",
            "See which columns set them apart with explain. If they are the new normal, fit again with them.",
        )
