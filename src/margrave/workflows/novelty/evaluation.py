"""How well alerts match labels: by rank, by row, and by episode."""

from dataclasses import dataclass
from math import nan
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import average_precision_score

from margrave.arrays import Indices, Mask, Vector
from margrave.runtime.messages import listed
from margrave.workflows.novelty.reading import take_rows
from margrave.workflows.splits import groups_of, splits_of
from margrave.workflows.tables import columns
from margrave.workflows.tables.frames import Table
from margrave.workflows.targets import target_column

# Whether each label, as `cells.category` spells it, marks an anomaly.
LABELS = {"0": False, "normal": False, "1": True, "anomaly": True}
SKLEARN_LABELS = {"1": False, "-1": True, "-1.0": True}


@dataclass(frozen=True, repr=False)
class AlertScores:
    """An episode is a run of anomalous rows. It is caught by any alert in it, and the delay is the rows before that.

    A figure that the labels leave undefined is NaN.
    """

    rows: int
    anomalies: int
    k: int
    precision_at_k: float
    pr_auc: float
    precision: float
    recall: float
    f1: float
    false_alarm_rate: float
    episodes: int
    episodes_caught: int
    median_delay: float
    # One for each episode that was caught.
    delays: list[int]

    def __repr__(self) -> str:
        delay = f", after a median of {self.median_delay:g} rows" * bool(self.delays)
        return (
            f"Rows       {self.rows:,}, of which {self.anomalies:,} are anomalies\n"
            f"Ranking    precision@{self.k} {self.precision_at_k:.3f}, PR-AUC {self.pr_auc:.3f}\n"
            f"Alerts     precision {self.precision:.3f}, recall {self.recall:.3f}, F1 {self.f1:.3f}, "
            f"false alarms on {self.false_alarm_rate:.2%} of normal rows\n"
            f"Episodes   {self.episodes_caught:,} of {self.episodes:,} caught{delay}"
        )


def evaluate_novelty(
    detector: BaseEstimator, X: Any, y: Any, groups: Any = None, *, cv: int = 5, k: int | None = None
) -> AlertScores:
    """Cross-validate a detector on labelled rows. Each fold is scored by a copy fitted on the others' normal rows.

    Parameters
    ----------
    detector : NoveltyDetector
    X : table
    y : array of shape (n_samples,)
        1, true or "anomaly" for an anomaly, and 0, false or "normal" otherwise; or -1 and 1, as `predict` gives.
    groups : array of shape (n_samples,), optional
        The run or machine of each row. Whole groups are then held out. Otherwise the folds are blocks of rows, cut
        only between episodes.
    cv : int, default=5
        The number of folds.
    k : int, optional
        How many of the lowest-scoring rows `precision_at_k` takes. By default, as many as there are anomalies.
    """
    table = Table.of(X)
    count = table.shape[0]
    anomalous, runs = anomalies_of(y, count), groups_of(groups, count, np.arange(count))
    if not isinstance(cv, Integral) or cv < 2 or (runs is not None and not runs.any()):
        raise ValueError(f"Cross-validation needs two folds or more. Pass cv=2 or more (not {cv!r}), and two groups.")
    held_out = _blocks(anomalous, cv) if runs is None else [test for _, test in splits_of(cv, runs, runs, runs, 0)]
    margins, runs = np.empty(count), np.zeros(count, np.intp) if runs is None else runs
    by_run = runs.argsort(kind="stable")
    for test in held_out:
        fitted = clone(detector).fit(take_rows(table, by_run[~anomalous[by_run] & ~np.isin(by_run, test)]))
        for rows in (
            (test[runs[test] == run] for run in np.unique(runs[test])) if fitted.settings_.time_series else [test]
        ):
            margins[rows] = fitted.decision_function(take_rows(table, rows))
    return score_alerts(margins[by_run], anomalous[by_run], runs[by_run], k)


def _blocks(anomalous: Mask, count: int) -> list[Indices]:
    """Blocks with equal shares of the normal rows. An episode goes with the rows before it."""
    folds = np.maximum(np.cumsum(~anomalous) - 1, 0) * count // max(np.count_nonzero(~anomalous), 1)
    return [np.flatnonzero(folds == fold) for fold in np.unique(folds)]


def anomalies_of(y: Any, count: int) -> Mask:
    factor = columns.categories(target_column(y, count, "Evaluating a detector")[0])
    for meanings in LABELS, SKLEARN_LABELS:
        if set(factor.values) <= meanings.keys():
            return np.array([meanings[value] for value in factor.values])[factor.codes]
    raise ValueError(
        f"The labels are {listed(sorted(set(factor.values)))}, which do not say what is an anomaly. "
        "Give every row 1, true or 'anomaly' if it is one, and 0, false or 'normal' if not."
    )


def episodes_of(anomalous: Mask, runs: Indices | None = None) -> tuple[Indices, Indices]:
    """Where each episode starts, and the row after its end. None goes on from one run into the next."""
    joined = anomalous[1:] & anomalous[:-1] & (True if runs is None else runs[1:] == runs[:-1])
    return np.flatnonzero(anomalous & ~np.r_[False, joined]), np.flatnonzero(anomalous & ~np.r_[joined, False]) + 1


def score_alerts(margins: Vector, anomalous: Mask, runs: Indices | None, k: int | None) -> AlertScores:
    """`margins` are decision values: negative for an alert."""
    alerts, total = margins < 0, int(anomalous.sum())
    if k is not None and not (isinstance(k, Integral) and 1 <= k <= len(margins)):
        raise ValueError(f"k={k!r}, but it must be a whole number from 1 to the {len(margins)} rows.")
    k, hits = int(k or total), int((alerts & anomalous).sum())
    starts, ends = episodes_of(anomalous, runs)
    raised = np.r_[np.flatnonzero(alerts), len(alerts)]
    first = raised[raised.searchsorted(starts)]
    delays = (first - starts)[first < ends]
    return AlertScores(
        rows=len(margins),
        anomalies=total,
        k=k,
        precision_at_k=_share(anomalous[margins.argsort(kind="stable")[:k]].sum(), k),
        pr_auc=float(average_precision_score(anomalous, -margins)) if total else nan,
        precision=_share(hits, alerts.sum()),
        recall=_share(hits, total),
        f1=_share(2 * hits, alerts.sum() + total),
        false_alarm_rate=_share(alerts.sum() - hits, len(margins) - total),
        episodes=len(starts),
        episodes_caught=len(delays),
        median_delay=float(np.median(delays)) if len(delays) else nan,
        delays=delays.tolist(),
    )


def _share(part: Any, whole: Any) -> float:
    return float(part / whole) if whole else nan
