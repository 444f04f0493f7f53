"""The tuned SVM beside scikit-learn's usual models, on the same folds and the same encoded columns."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from math import sqrt
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from margrave.arrays import Array, Vector
from margrave.estimators.validation.parameters import check_parameters
from margrave.runtime.messages import parameter
from margrave.runtime.progress import counting_bar
from margrave.runtime.quiet import quietly
from margrave.runtime.threads import thread_count
from margrave.workflows.auto.classifier import AutoSVC
from margrave.workflows.auto.regressor import AutoSVR
from margrave.workflows.splits import Split, groups_of, splits_of, stratified_sample
from margrave.workflows.tables.frames import Table
from margrave.workflows.tables.notes import TableWarning, fitting_notes, warn_of
from margrave.workflows.tables.schema import Schema
from margrave.workflows.targets import is_quantity, target_column

SVM = "SVM"
# With fewer rows than this, a fold leaves too few to tune on.
FEWEST_ROWS = 20
# The folds on which the other models are tuned.
INNER_FOLDS = 3
# Boosting's threads wait for each other at every split, which on a busy machine makes small fits many times slower.
# They are used only past this many rows.
THREADED_ROWS = 50_000


@dataclass(frozen=True)
class Entry:
    """One model's score on each fold, and its mean seconds to fit, tuning included, and to predict a fold."""

    name: str
    scores: Vector
    fit_time: float
    predict_time: float

    @property
    def score(self) -> float:
        return float(self.scores.mean())

    @property
    def spread(self) -> float:
        """The standard deviation over the folds."""
        return float(self.scores.std())


@dataclass(frozen=True, repr=False)
class Comparison:
    """The models, best first. It prints as a table with a verdict, and a model's name indexes it."""

    entries: tuple[Entry, ...]
    metric: str
    rows: int
    compared_rows: int

    def __getitem__(self, name: str) -> Entry:
        return {entry.name: entry for entry in self.entries}[name]

    @property
    def verdict(self) -> str:
        rival = next(entry for entry in self.entries if entry.name != SVM)
        lead = self[SVM].scores - rival.scores
        if abs(lead.mean()) < 1e-12:
            return f"The SVM ties with {rival.name}."
        # Folds share training rows, which Nadeau and Bengio's (2003) correction allows for.
        error = lead.std(ddof=1) * sqrt(1 / len(lead) + 1 / (len(lead) - 1)) if len(lead) > 1 else np.inf
        outcome = f"wins, ahead of {rival.name}" if lead.mean() > 0 else f"loses to {rival.name}"
        size = "more than" if abs(lead.mean()) > 2 * error else "within"
        return f"The SVM {outcome} by {abs(lead.mean()):.2g}, which is {size} the noise between folds."

    def __repr__(self) -> str:
        sample = f"a sample of {self.compared_rows:,} of the " * (self.compared_rows < self.rows)
        lines = [
            f"{entry.name:<22}{f'{entry.score:.4f} ± {entry.spread:.4f}':>24}"
            f"{entry.fit_time:>10.3f}{entry.predict_time:>12.4f}"
            for entry in self.entries
        ]
        header = f"{'Model':<22}{self.metric:>24}{'fit, s':>10}{'predict, s':>12}"
        footer = f"{len(self[SVM].scores)} folds of {sample}{self.rows:,} rows. Each model is tuned inside each fold."
        return "\n".join([header, *lines, footer, self.verdict])


def compare(
    X: Any,
    y: Any,
    *,
    task: str | None = None,
    cv: Any = 5,
    scoring: Any = None,
    groups: Any = None,
    max_rows: int | None = 5000,
    drop: Any = None,
    kinds: dict[Any, str] | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Comparison:
    """Cross-validate the tuned SVM beside a linear model, a random forest, gradient boosting, k-NN and a network.

    All get the same folds and columns. Encoding and tuning see only a fold's training rows, so no score is
    flattered by the choice of settings.

    Parameters
    ----------
    X, y, groups
        As for `AutoSVC.fit` or `AutoSVR.fit`.
    task : "classification" or "regression", optional
        By default, regression if `y` holds numbers with many values.
    max_rows : int or None, default=5000
        A larger table is compared on a sample.
    cv, scoring, drop, kinds, random_state, n_jobs, verbose
        As for `AutoSVC`. `cv` is a number or a splitter. The default score is accuracy, or R².

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from margrave import compare
    >>> compare(*load_iris(return_X_y=True), cv=2)["SVM"].score > 0.9
    True
    """
    from margrave.workflows.comparison.rivals import rivals_for  # scikit-learn's ensembles are slow to import.

    if task not in (None, "classification", "regression"):
        raise ValueError(f"task must be 'classification', 'regression' or None, not {task!r}.")
    table = Table.of(X)
    count = table.shape[0]
    y, name = target_column(y, count, "compare")
    if count < FEWEST_ROWS:
        raise ValueError(f"{parameter('X')} has {count} rows, and a comparison needs at least {FEWEST_ROWS}.")
    classifies = task == "classification" or (task is None and not is_quantity(y))
    kind = AutoSVC if classifies else AutoSVR
    svm = kind(scoring=scoring, cv=cv, drop=drop, kinds=kinds, random_state=random_state, n_jobs=n_jobs)
    check_parameters(svm)
    target, (metric, scorer) = svm.read_target(y, None), svm.named_scorer()
    rows = stratified_sample(target.strata, max_rows or count, random_state)
    table, y, strata, groups = table.take(rows), target.y[rows], target.strata[rows], groups_of(groups, count, rows)
    schema = Schema.of(table, kinds or {}, drop, name)
    readings, trouble = schema.read(table)
    warn_of(target.notes + fitting_notes(schema, table, trouble), stacklevel=2)
    decided = {name: reading for reading, names in schema.listing().items() for name in names}
    svm.set_params(cv=5, kinds=decided, drop=list(schema.dropped))  # Every fold reads the columns alike.
    splits = splits_of(cv, strata, y, groups, random_state, copies=partial(readings.copies, y))
    records = defaultdict(list)
    if not splits:
        raise ValueError(
            "No row can be held out, as nearly every class has only one. "
            f"Is {parameter('y')} a quantity, or an identifier?"
        )
    svm.n_jobs = n_jobs = thread_count(n_jobs)  # Settled here, or the limit below would apply to every model.
    boosting_threads = threadpool_limits(n_jobs if len(rows) > THREADED_ROWS else 1, "openmp")
    # A fold is bound to lack some rare categories.
    with boosting_threads, counting_bar("compare", verbose) as progress, quietly(ConvergenceWarning, TableWarning):
        for turn, (train, test) in enumerate(splits):
            own, copies = None if groups is None else groups[train], partial(readings[train].copies, y[train])
            inner = splits_of(INNER_FOLDS, strata[train], y[train], own, random_state, copies=copies)
            models = {SVM: clone(svm)} | rivals_for(schema, classifies, inner, scorer, random_state, n_jobs)
            progress(len(splits) * len(models) * (turn == 0), 0)
            for title, model in models.items():
                extras = {"groups": own} if title == SVM else {}
                records[title].append(_measured(model, table, y, (train, test), scorer, extras))
                progress(0, 1)
    entries = (Entry(title, np.array(own)[:, 0], *np.mean(own, axis=0)[1:].tolist()) for title, own in records.items())
    return Comparison(tuple(sorted(entries, key=lambda entry: -entry.score)), metric, count, len(rows))


def _measured(model: Any, table: Table, y: Array, split: Split, scorer: Any, extras: dict[str, Any]) -> list[float]:
    """The score, and the seconds to fit and to predict, each from the raw rows."""
    training, held_out = (table.take(rows) for rows in split)
    start = perf_counter()
    model.fit(training, y[split[0]], **extras)
    fitted = perf_counter()
    model.predict(held_out)
    predicted = perf_counter()
    return [scorer(model, held_out, y[split[1]]), fitted - start, predicted - fitted]
