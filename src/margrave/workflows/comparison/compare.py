"""The tuned SVM beside scikit-learn's usual models, on the same folds and the same encoded columns."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import PredefinedSplit
from threadpoolctl import threadpool_limits

from margrave.arrays import Array, Indices
from margrave.estimators.validation.parameters import check_parameters
from margrave.runtime.messages import parameter
from margrave.runtime.progress import counting_bar
from margrave.runtime.quiet import quietly
from margrave.runtime.threads import thread_count
from margrave.workflows.auto.classifier import AutoSVC
from margrave.workflows.auto.regressor import AutoSVR
from margrave.workflows.auto.validation import validation_of
from margrave.workflows.comparison.results import SVM, Comparison, Entry
from margrave.workflows.splits import Split, groups_of, later_splits, splits_of, stratified_sample
from margrave.workflows.tables.frames import Table
from margrave.workflows.tables.notes import TableWarning, fitting_notes, warn_of
from margrave.workflows.tables.schema import Schema
from margrave.workflows.targets import is_quantity, target_column

# With fewer rows than this, a fold leaves too few to tune on.
FEWEST_ROWS = 20
# The folds on which the other models are tuned.
INNER_FOLDS = 3
# Boosting's threads wait for each other at every split, which on a busy machine makes small fits many times slower.
# They are used only past this many rows.
THREADED_ROWS = 50_000
# The least chance that the log loss counts.
MIN_CHANCE = 1e-4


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
        As for `AutoSVC`. `cv` is a number or a splitter. The default score is R², or accuracy with the log loss
        beside it.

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
    if isinstance(cv, PredefinedSplit):  # It numbers all the rows, and not only the sample's.
        cv = PredefinedSplit(cv.test_fold[rows])
    validation = validation_of(cv, schema, readings, replace(target, y=y, strata=strata), groups, random_state, 0)
    splits, records = validation.within(np.arange(len(y)), strata), defaultdict(list)
    # As the SVM does, the other classifiers tune themselves by log loss.
    by_log_loss = classifies and scoring is None
    criterion = _neg_log_loss if by_log_loss else scorer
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
            own, copies = _inner_groups(groups, strata, train), partial(readings[train].copies, y[train])
            inner = splits_of(INNER_FOLDS, strata[train], y[train], own, random_state, copies=copies)
            if validation.time_column and len(np.unique(periods := validation.groups[train])) > 1:
                with suppress(ValueError):  # The earlier rows may be of one class.
                    inner = later_splits(periods.astype(float), strata[train], INNER_FOLDS)[::-1]
            models = {SVM: clone(svm)} | rivals_for(schema, classifies, inner, criterion, random_state, n_jobs)
            progress(len(splits) * len(models) * (turn == 0), 0)
            for title, model in models.items():
                extras = {"groups": own} if title == SVM else {}
                records[title].append(_measured(model, table, y, (train, test), [scorer, criterion], extras))
                progress(0, 1)
    entries = []
    for title, measures in records.items():
        scores, criteria, fit_times, predict_times = np.array(measures).T
        times = float(fit_times.mean()), float(predict_times.mean())
        entries.append(Entry(title, scores, *times, -criteria if by_log_loss else None))
    ratio = float(np.mean([len(test) / len(train) for train, test in splits]))
    ranked = tuple(sorted(entries, key=lambda entry: -entry.score))
    return Comparison(ranked, metric, count, len(rows), ratio, validation.time_column)


def _inner_groups(groups: Indices | None, strata: Indices, train: Indices) -> Indices | None:
    """A fold's groups, unless they are too few to tune on: two classes must be in more groups than are held out."""
    if groups is None:
        return None
    pairs, count = np.unique(np.c_[strata[train], groups[train]], axis=0), len(np.unique(groups[train]))
    spread = np.sort(np.bincount(pairs[:, 0]))[-2:].min()
    return groups[train] if spread > -(-count // INNER_FOLDS) else None


def _neg_log_loss(model: BaseEstimator, X: Any, y: Array) -> float:
    """A forest or k-NN can give a class no chance at all, as can a model that never saw it, so chances have a floor."""
    chances = (model.predict_proba(X) * (y[:, None] == model.classes_)).sum(axis=1)
    return float(np.log(np.maximum(chances, MIN_CHANCE)).mean())


def _measured(
    model: BaseEstimator, table: Table, y: Array, split: Split, scorers: list[Any], extras: dict[str, Any]
) -> list[float]:
    """The scores, and the seconds to fit and to predict, each from the raw rows."""
    training, held_out = (table.take(rows) for rows in split)
    start = perf_counter()
    model.fit(training, y[split[0]], **extras)
    fitted = perf_counter()
    model.predict(held_out)
    predicted = perf_counter()
    return [*(scorer(model, held_out, y[split[1]]) for scorer in scorers), fitted - start, predicted - fitted]
