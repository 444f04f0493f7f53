"""What looks wrong with a model, in plain words, each with its remedy."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from margrave.arrays import dense
from margrave.estimators.metric import MetricLearner
from margrave.operations import subject
from margrave.operations.column_names import encoded_columns
from margrave.operations.evaluation import Evaluation
from margrave.operations.given import at_most, matrix_of
from margrave.runtime.messages import listed, parameter
from margrave.tuning.plot import metrics_in
from margrave.workflows.auto.summary import CROWDED
from margrave.workflows.parts import Parts

# Columns are unscaled when one has `UNSCALED_RATIO` times the spread and the range of a quarter of them.
UNSCALED_RATIO = 10
# The number of rows that are sampled to check that.
SCALING_ROWS = 2000
# A class is missed when its recall is at most this.
LOW_RECALL = 0.2
# That is put down to imbalance if the largest class has at least this many times its rows.
IMBALANCE_RATIO = 2
# A class with fewer rows than this is not judged.
MIN_ROWS = 3
# A classifier beats a constant if some score is better by this share of the constant's.
MIN_GAIN = 0.02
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


def findings_of(evaluation: Evaluation) -> list[Finding]:
    """An Auto model scales by itself, and has made its own findings about its fit."""
    of_the_fit = (_unconverged, _unscaled, _crowded, _on_edge) if evaluation.parts.workflow is None else (_noted,)
    checks = *of_the_fit, _unknown, _no_skill, _missed_classes, _miscalibrated, _many_alerts
    return [finding for check in checks for finding in check(evaluation)]


def checked(evaluation: Evaluation) -> str:
    """What to say where `findings_of` finds nothing. It names the checks that apply to this model."""
    parts = evaluation.parts
    applies = {
        "the fit's summary": hasattr(parts.workflow, "summary_"),
        "convergence": parts.workflow is None and subject.kept_certificate(parts.svm),
        "the columns' scales": parts.workflow is None and _needs_scaling(parts),
        "the score against a constant's": _has_baseline(evaluation),
        "the recall of rare classes": evaluation.scheme not in ("regression", "outliers"),
        "calibration": evaluation.reliability,
        "the rate of alerts": hasattr(parts.workflow, "false_alarm_rate_"),
    }
    names = ", ".join(name for name, holds in applies.items() if holds)
    return f"Nothing looks wrong in what was checked: {names}." if names else "No check applies to this model."


def _noted(evaluation: Evaluation) -> Iterator[Finding]:
    summary = getattr(evaluation.parts.workflow, "summary_", None)
    for note in summary.findings if summary else ():
        problem, stop, remedy = note.rpartition(". ")
        yield Finding(f"{problem}.", remedy) if stop else Finding(note, "Add rows.")


def _unconverged(evaluation: Evaluation) -> Iterator[Finding]:
    certificate = subject.kept_certificate(evaluation.parts.svm)
    if certificate is not None and not certificate.converged:
        yield Finding(
            f"The fit did not converge: its KKT violation is {certificate.kkt_violation:.3g}, which is over tol.",
            "Raise max_iter or leave it out, scale the columns, or lower C.",
        )


def _needs_scaling(parts: Parts) -> bool:
    """A `MetricLearner` gives the columns different scales on purpose."""
    return subject.has_columns(parts.svm) and not any(isinstance(step, MetricLearner) for step in parts.preprocessors)


def _unscaled(evaluation: Evaluation) -> Iterator[Finding]:
    if not _needs_scaling(evaluation.parts):
        return
    rows = matrix_of(at_most(evaluation.rows, SCALING_ROWS))
    low, high = (dense(ends).ravel() for ends in (rows.min(0), rows.max(0)))
    if not len(at := np.flatnonzero(high > low)) or max(high.max(), -low.min()) <= 1.5:
        return
    rows, ranges = rows[:, at], (high - low)[at]
    if sparse.issparse(rows):  # Most columns of counts are nearly all zero, so only their ranges tell.
        spreads = ranges
    else:  # A rare flag has a small spread, but is on the same scale as any other flag.
        spreads = np.where(((rows == low[at]) | (rows == high[at])).all(axis=0), ranges / 2, rows.std(axis=0))
    ratios, range_ratios = (own / np.quantile(own, 0.25, method="lower") for own in (spreads, ranges))
    if wide := [one for one in np.argsort(-ratios).tolist() if min(ratios[one], range_ratios[one]) > UNSCALED_RATIO]:
        names = encoded_columns(evaluation.parts)[0]
        yield Finding(
            f"The columns are unscaled: the spread of {listed([names[at[one]] for one in wide], 3)} is up to "
            f"{ratios[wide[0]]:,.0f} times that of others, which then count for little.",
            "Scale them first, as with make_pipeline(StandardScaler(), model), or use an Auto model.",
        )


def _crowded(evaluation: Evaluation) -> Iterator[Finding]:
    svm = evaluation.parts.svm
    vectors, rows = subject.support_and_rows(svm) or (0, 1)
    if hasattr(svm, "support_") and "square" not in getattr(svm, "loss", "") and vectors > CROWDED * rows:
        remedy = "Scale the columns, then search C and γ with SVMSearchCV: γ may be too large, or C too small."
        yield Finding(
            f"Nearly every row is a support vector: {vectors:,} of {rows:,}. The model is large and slow, and has "
            "either memorised its rows or learned little from them.",
            remedy
            + " A wider epsilon also helps." * (evaluation.scheme == "regression")
            + " So may a lower nu." * hasattr(svm, "nu"),
        )


def _on_edge(evaluation: Evaluation) -> Iterator[Finding]:
    if (search := next((one for one in evaluation.parts.wrappers if hasattr(one, "best_index_")), None)) is None:
        return
    candidates, means = search.cv_results_["params"], search.cv_results_[f"mean_test_{metric_of(search)}"]
    level = [candidate for candidate, mean in zip(candidates, means, strict=True) if mean >= means[search.best_index_]]
    every_candidate = [*candidates, *getattr(search, "dropped_params_", ())]
    for name, best in search.best_params_.items():
        tried = {candidate[name] for candidate in every_candidate if _is_number(candidate.get(name))}
        if (short := name.rpartition("__")[2]) not in ("C", "gamma", "nu") or not _is_number(best) or len(tried) < 2:
            continue
        if best in (min(tried), max(tried)) and all(candidate.get(name) == best for candidate in level):
            side, way = ("largest", "larger") if best == max(tried) else ("smallest", "smaller")
            yield Finding(
                f"The best candidate is on the grid's edge: {short}={best:.4g} is the {side} that was tried.",
                f"Add {way} values of {short}, or leave out param_grid so that SVMSearchCV follows the score.",
            )


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and np.isfinite(float(value))


def metric_of(search: Any) -> str:
    """The name in `cv_results_` of the score that chose the best candidate."""
    names = metrics_in(search.cv_results_)
    return search.refit if getattr(search, "refit", None) in names else names[0]


def _unknown(evaluation: Evaluation) -> Iterator[Finding]:
    if evaluation.unknown:
        yield Finding(
            f"{evaluation.unknown:,} rows have no label, or one that the model does not know. They are left out.",
            "Correct any misspellings, or fit again with the new classes.",
        )


def _has_baseline(evaluation: Evaluation) -> bool:
    """Whether the rows differ in their answers, so that a constant can be beaten."""
    return (evaluation.one_class_each or evaluation.scheme == "regression") and bool(np.ptp(evaluation.truth))


def _no_skill(evaluation: Evaluation) -> Iterator[Finding]:
    """A classifier that never predicts a rare class may still rank the rows well."""
    if not _has_baseline(evaluation):
        return
    gains = {score.key: score.value / score.constant - 1 for score in evaluation.scores if score.constant}
    if evaluation.scheme == "regression":
        skilled = gains.get("pinball_loss", gains.get("rmse", -1)) < 0
    else:
        skilled = max(gains["balanced_accuracy"], gains.get("roc_auc", 0), -gains.get("log_loss", 0)) > MIN_GAIN
    if not skilled:
        yield Finding(
            "On these rows the model does no better than a constant.",
            "Check that the rows and their answers line up and that the columns are scaled, and search C and γ.",
        )


def _missed_classes(evaluation: Evaluation) -> Iterator[Finding]:
    if evaluation.scheme in ("regression", "outliers"):
        return
    _, recalls, _, counts = evaluation.by_class
    most = counts.max() if evaluation.one_class_each else len(evaluation.truth) - counts
    if len(lost := np.flatnonzero((recalls <= LOW_RECALL) & (IMBALANCE_RATIO * counts <= most) & (counts >= MIN_ROWS))):
        names, found = evaluation.classes, round(float(recalls[lost] @ counts[lost]))
        remedy = f"Pass {parameter('class_weight', 'balanced')}, choose a lower threshold, or add rows."
        if hasattr(evaluation.parts.owner, "costs"):
            costs = parameter("costs", {names[lost[0]]: round(counts.max() / counts[lost[0]])})
            remedy = f"Say what a miss costs, as with {costs}, which needs no refit."
        yield Finding(
            f"The model finds {found:,} of the {counts[lost].sum():,} rows of the rare "
            f"{'class' if len(lost) == 1 else 'classes'} {listed([names[at] for at in lost])}.",
            remedy,
        )


def _miscalibrated(evaluation: Evaluation) -> Iterator[Finding]:
    """A model is right more often on its training rows than it expects to be, which is no fault."""
    if (curve := evaluation.reliability) is None:
        return
    error = curve.overconfidence if evaluation.seen else curve.error
    if error > MISCALIBRATED + float(np.average(curve.noise, weights=curve.counts)):
        yield Finding(
            f"Calibration is poor: the probabilities are off by {curve.error:.2f} in the mean.",
            "Refit them on fresh labelled rows with recalibrate, which leaves the boundary as it is, or train on more.",
        )


def _many_alerts(evaluation: Evaluation) -> Iterator[Finding]:
    if (rate := getattr(evaluation.parts.workflow, "false_alarm_rate_", None)) is None:
        return
    alerts, expected = np.count_nonzero(evaluation.margins < 0), rate * len(evaluation.margins)
    if alerts > MANY_ALERTS * (expected + np.sqrt(expected)):
        yield Finding(
            f"{alerts / len(evaluation.margins):.1%} of the rows are alerts, against {rate:.1%} of normal rows.",
            "See which columns set them apart with explain. If they are the new normal, fit again with them.",
        )
