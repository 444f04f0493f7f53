"""What a fit will cost, before it is begun."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.model_selection import PredefinedSplit, ShuffleSplit, check_cv

from margrave.arrays import Indices, sampled
from margrave.estimators.linear.classifier import LinearSVC
from margrave.estimators.linear.regressor import LinearSVR
from margrave.estimators.validation.memory import entries_in
from margrave.operations.given import FitInput
from margrave.operations.subject import has_columns
from margrave.sklearn_private import BaseSearchCV, GroupsConsumerMixin
from margrave.tuning.folds import last_step
from margrave.tuning.trials import FOLDS_AT_ONCE, TASK_BYTES
from margrave.workflows.auto.model import AutoModel
from margrave.workflows.auto.projection import Estimate, Pilot, landmarks_on_metric, pilots_of, projected, timed
from margrave.workflows.parts import Parts
from margrave.workflows.splits import stratified_sample
from margrave.workflows.tables.columns import Factor
from margrave.workflows.targets import target_column

# A linear model is recommended if its score is within ALLOWANCE of the kernel model's.
ALLOWANCE = 0.002
# The most rows, unseen by either, on which the two are scored.
HELD_OUT = 20_000
# The rows on which an Auto model's search is timed.
PILOT_ROWS = 2000
# The time of that search grows as this power of the rows.
SEARCH_POWER = 1.2
# With a learned metric it grows more slowly, since a larger table needs fewer folds.
METRIC_SEARCH_POWER = 0.3


def _fitted(model: BaseEstimator, data: FitInput, rows: Indices) -> BaseEstimator:
    """A copy of `model`, fitted on these rows."""
    own, prefix = data[rows], last_step(getattr(model, "estimator", model))[0]
    weights = {} if own.weights is None else {f"{prefix}sample_weight": own.weights}
    return _for_samples(model).fit(own.X, own.y, **weights)


def _for_samples(model: BaseEstimator) -> BaseEstimator:
    """A copy with no progress bar, and with random splits in place of any that name rows or groups."""
    changes = dict[str, Any]()
    for name, value in model.get_params().items():
        if name.endswith("verbose"):
            changes[name] = False
        elif name.split("__")[-1] == "cv" and isinstance(value, list | tuple | PredefinedSplit | GroupsConsumerMixin):
            changes[name] = ShuffleSplit(check_cv(value).get_n_splits(), test_size=0.2, random_state=0)
    return clone(model).set_params(**changes)


def estimate(model: BaseEstimator, X: Any, y: Any = None, sample_weight: Any = None) -> Estimate:
    """The time, memory and support vectors of `model.fit(X, y)`, from fits on up to an eighth of the rows.

    It also recommends a method. "exact" is for a fit of up to a few minutes. Past that it is "linear" if a linear
    model does as well on the largest sample, and otherwise "landmarks", if those would be much faster.

    Parameters
    ----------
    model : estimator
        Any of Margrave's SVMs, alone or in a pipeline or a search; or an Auto model. It is left as it is.
    X, y, sample_weight
        As `fit` takes them. Only the samples are read, so `X` may be memory-mapped.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from margrave import SVC, estimate
    >>> estimate(SVC(), *make_moons(20_000, noise=0.3, random_state=0)).recommendation
    'exact'
    """
    data = FitInput.of(model, X, y, sample_weight)
    count, strata = len(data), _classes(model, data.y, len(data))
    strata = strata if data.weights is None else 2 * strata + (data.weights > 0)
    if isinstance(model, AutoModel) and count > PILOT_ROWS:
        return _of_auto(model, data, strata)
    small, large = pilots_of(partial(_fitted, model, data), strata)
    found = projected(small, large, count)
    found = replace(found, memory=found.memory + _search_bytes(large, data, count))
    if found.recommendation == "landmarks" and not large.landmarks and _linear_serves(large, data):
        return replace(found, recommendation="linear", n_landmarks=None)
    return found


def _classes(model: BaseEstimator, y: Any, count: int) -> Indices:
    """Each row's class, so that every sample has some weight in all of them."""
    if not is_classifier(model) or (labels := np.squeeze(np.asarray(y))).ndim != 1:
        return np.zeros(count, np.intp)
    return Factor.of(labels).codes if labels.dtype == object else np.unique(labels, return_inverse=True)[1]


def _search_bytes(pilot: Pilot, data: FitInput, count: int) -> int:
    """What any search in the model holds on `count` rows: each fold's copy of them, and a path's kernel values."""
    parts = Parts.of(pilot.model, "estimate")
    folds = [getattr(one, "n_splits_", 5) for one in parts.wrappers if isinstance(one, BaseSearchCV | AutoModel)]
    if not folds or not hasattr(rows := parts.encode(data[pilot.rows].X), "shape"):
        return 0
    copies = min(folds[0], FOLDS_AT_ONCE) * 8 * entries_in(rows) * count // len(pilot.rows)
    return int(copies + min(TASK_BYTES, 4 * count**2) * (pilot.kernel != "linear"))


def _linear_serves(pilot: Pilot, data: FitInput) -> bool:
    svm, parts = pilot.svm, Parts.of(pilot.model, "estimate")
    plain = hasattr(svm, "score") and has_columns(svm) and getattr(svm, "quantile", None) is None
    if not plain or isinstance(pilot.model, AutoModel):
        return False
    squared = LinearSVR(loss="squared_epsilon_insensitive")
    linear = LinearSVC(class_weight=svm.class_weight) if is_classifier(svm) else squared
    old, new = data[pilot.rows], data[np.setdiff1d(sampled(len(data), HELD_OUT), pilot.rows)]
    weights = new.weights
    if is_classifier(svm) and svm.class_weight is not None and np.ndim(new.y) == 1:
        factors = svm.class_weight_.take(svm.classes_.searchsorted(np.asarray(new.y)), mode="clip")
        weights = factors * (1.0 if weights is None else weights)
    linear.fit(parts.encode(old.X), old.y, old.weights)
    ours, theirs = (one.score(parts.encode(new.X), new.y, weights) for one in (linear, svm))
    return bool(ours >= theirs - ALLOWANCE)


def _of_auto(model: BaseEstimator, data: FitInput, strata: Indices) -> Estimate:
    """The search, from a small one; and the final fit, with the settings that the small one chose."""
    count, pilot = len(strata), timed(partial(_fitted, model, data), stratified_sample(strata, PILOT_ROWS, 0))

    svm, learned = clone(pilot.svm), pilot.model.metric_learner_ is not None
    if learned and model.n_landmarks == "auto":
        X = pilot.model.encode(data[stratified_sample(strata, PILOT_ROWS, 1)].X)
        values, classes = (
            pilot.svm.decision_values(X).reshape(X.shape[0], -1).T,
            len(getattr(pilot.svm, "classes_", [0])),
        )
        svm.set_params(n_landmarks=landmarks_on_metric(X, count, classes, values))
    if is_classifier(svm) and pilot.svm.fitted_.scheme != "ovo":  # The search's held-out rows calibrate it.
        svm.set_params(probability=False)

    def final(rows: Indices) -> Any:
        own, auto = data[rows], pilot.model
        y = target_column(own.y, len(rows), type(model).__name__)[0]
        return clone(svm).fit(auto.encode(own.X), auto.svm_targets(y), own.weights)

    small, large = pilots_of(final, strata)
    found = projected(small, large, count)
    seconds = found.seconds
    if model.n_landmarks == "auto" and learned and not large.landmarks:
        found = replace(found, recommendation="exact", n_landmarks=None)
    elif model.n_landmarks == "auto" and found.n_landmarks and not learned:
        seconds *= large.work(count, 0, found.n_landmarks) / large.work(count, found.n_support, None)
    searched = min(count, model.search_rows or count)
    seconds += pilot.seconds * (searched / PILOT_ROWS) ** (METRIC_SEARCH_POWER if learned else SEARCH_POWER)
    memory = found.memory + _search_bytes(pilot, data, searched)
    return replace(found, seconds=min(seconds, model.time_limit or seconds), memory=memory)
