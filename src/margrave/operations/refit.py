"""`forget` and `update`: the model that a fresh fit on fewer or more rows gives, found from the old one."""

import warnings
from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from margrave.arrays import Indices
from margrave.estimators import lineage
from margrave.estimators.kernel.base import KernelSVM
from margrave.estimators.linear.chunked import StreamingModel
from margrave.estimators.linear.exact import ExactLinearModel
from margrave.estimators.svm import amended
from margrave.operations.given import FitInput
from margrave.operations.templates import holds_fitted_template, with_unfitted_templates
from margrave.runtime.messages import parameter
from margrave.runtime.quiet import quietly
from margrave.sklearn_private import BaseSearchCV, allclose_dense_sparse
from margrave.workflows.auto.model import AutoModel
from margrave.workflows.parts import Parts
from margrave.workflows.relearning import relearned, relearned_detector
from margrave.workflows.targets import class_codes, target_column
from margrave.workflows.text import multilabel

# What the command line adds to a fitted model, and a fit does not.
_NOTES = ("target_name_", "zero_based_")


def forget(model: BaseEstimator, X: Any, y: Any, rows: Any, sample_weight: Any = None) -> BaseEstimator:
    """The model that a fresh fit without some training rows gives, at the same hyperparameters.

    All that was learned from the rows is learned again: scaling, categories, vocabulary, `gamma="scale"`, balanced
    weights, calibration and the drift reference. Probabilities from `recalibrate` are kept. `model` is left as it is.

    Parameters
    ----------
    model : fitted model
        A kernel or linear estimator, alone or in a pipeline or a search; an Auto model; a text or image
        classifier; or a novelty detector.
    X, y, sample_weight
        All the training data, as it was passed to `fit`. `y` is None for a model that takes none.
    rows : positions or a boolean mask
        The rows to remove, counted from 0. The new model's training data is what remains, in the same order.

    Raises
    ------
    ValueError
        If the data or the weights are not those that the model was trained on.

    Examples
    --------
    >>> from margrave import SVC, forget
    >>> X, y = [[0], [1], [2], [4], [5]], [0, 0, 0, 1, 1]
    >>> forget(SVC(kernel="linear", C=10).fit(X, y), X, y, rows=[2]).support_vectors_.ravel()
    array([1., 4.])
    """
    count, data = training_rows(model, "forget"), FitInput.of(model, X, y, sample_weight)
    if len(data) != count:
        raise _mismatch(f"{parameter('X')} has {len(data):,} rows, and the model was trained on {count:,}")
    kept = np.ones(count, bool)
    kept[_positions(rows, count)] = False
    if not kept.any():
        raise ValueError("rows names every training row, which leaves nothing to fit. Delete the model instead.")
    if any(isinstance(step, FrozenEstimator) for step in Parts.of(model, "forget").preprocessors):
        raise TypeError("forget cannot take the rows out of a FrozenEstimator. Fit that step and the pipeline again.")
    _check(model, data)
    return _recalibrated_as(model, _refitted(model, data[np.flatnonzero(kept)], np.where(kept, kept.cumsum() - 1, -1)))


def update(model: BaseEstimator, X: Any, y: Any = None, sample_weight: Any = None) -> BaseEstimator:
    """The model that a fresh fit on the old rows and some new ones gives, at the same hyperparameters.

    It takes the same models as `forget`, learns the same things again, and leaves `model` as it is.

    Parameters
    ----------
    model : fitted model
    X, y, sample_weight
        The training data as it was passed to `fit`, followed by the new rows.

    Examples
    --------
    >>> from margrave import SVC, update
    >>> X, y = [[0], [1], [4], [5], [2]], [0, 0, 1, 1, 0]
    >>> update(SVC(kernel="linear", C=10).fit(X[:4], y[:4]), X, y).support_vectors_.ravel()
    array([2., 4.])
    """
    count, data = training_rows(model, "update"), FitInput.of(model, X, y, sample_weight)
    if len(data) < count:
        raise ValueError(
            f"{parameter('X')} has {len(data):,} rows, but the model was trained on {count:,}. "
            "Pass those, followed by the new ones."
        )
    _check(model, data[:count])
    return _recalibrated_as(model, _refitted(model, data, np.arange(count)))


def training_rows(model: BaseEstimator, job: str) -> int:
    """How many rows `model` was trained on. A model that `job` cannot fit again is refused."""
    parts = Parts.of(model, job)
    if isinstance(parts.svm, StreamingModel):
        remedy = "Use partial_fit" if job == "update" else "Fit it again without them"
        raise TypeError(f"{job} does not take a {type(parts.svm).__name__}, which has no exact solution. {remedy}.")
    if (fingerprint := parts.svm.fitted_.fingerprint) is None:
        raise ValueError(
            f"{job} cannot tell what this {type(parts.svm).__name__} was trained on, as it was converted, "
            "compressed or fitted on a cluster. Fit it again instead."
        )
    return int(fingerprint.rows if parts.workflow is None else parts.workflow.n_samples_fit_)


def held_rows(model: BaseEstimator) -> Indices | None:
    """The positions in the training data of the rows that `model` holds, in order. A linear estimator holds none.

    None if it holds rows at unknown positions: those of a LIBSVM file, or of a fitted template in a search.
    """
    parts = Parts.of(model, "held_rows", thresholds=True)
    fitted = parts.svm.fitted_
    templates = (holds_fitted_template(one) for one in parts.wrappers if isinstance(one, BaseSearchCV))
    if (fitted.open_width and fitted.support is not None) or any(templates):
        return None
    if fitted.support is None or fitted.kernel == "precomputed":
        return np.empty(0, np.intp)
    support = np.sort(fitted.support.rows).astype(np.intp)
    return support if parts.workflow is None else parts.workflow.fitted_rows_[support]


def _positions(rows: Any, count: int) -> Indices:
    given = np.atleast_1d(list(rows) if isinstance(rows, Iterable) and not hasattr(rows, "shape") else rows)
    if given.dtype == bool and given.shape == (count,):
        return np.flatnonzero(given)
    if given.ndim != 1 or (len(given) and given.dtype.kind not in "iu"):
        raise ValueError(f"rows must be whole positions, or a mask with a truth value for each of {count:,} rows.")
    if len(outside := given[(given < 0) | (given >= count)]):
        raise ValueError(f"rows holds {outside[0]}, but the training rows have the positions 0 to {count - 1}.")
    return given.astype(np.intp)


def _mismatch(detail: str) -> ValueError:
    return ValueError(
        f"This is not the model's training data: {detail}. Pass the rows, targets and weights that it was fitted "
        "on, in the same order, less any that it has forgotten."
    )


def _check(model: BaseEstimator, data: FitInput) -> None:
    parts = Parts.of(model, "refit")
    with quietly():  # The refit gives those that still apply.
        if not (detail := _difference(parts, replace(data, X=parts.encode(data.X)))):
            return
        if (rows := _rows_in_training(parts, data)) is not None and not _difference(parts, replace(data, X=rows)):
            return
    unseeded = any(getattr(step, "random_state", 0) is None for step in parts.preprocessors)
    raise _mismatch(detail + ", or a step of the pipeline is random and has no random_state" * unseeded)


def _difference(parts: Parts, encoded: FitInput) -> str | None:
    if parts.workflow is not None:
        encoded = _reaching_the_svm(parts.workflow, encoded)
    return lineage.difference(parts.svm, encoded.X, encoded.y, encoded.weights)


def _rows_in_training(parts: Parts, data: FitInput) -> Any:
    """What a pipeline's steps gave while they were fitted, if they learn the same again from `data`.

    For some, such as `TargetEncoder` and a randomized `PCA`, that is not what they give afterwards.
    """
    pipelines = [one for one in parts.wrappers if isinstance(one, Pipeline)]
    if len(pipelines) != 1 or parts.workflow is not None:
        return None
    steps, rows = _steps_again(pipelines[0], data, len(data))
    twin = Parts.of(Pipeline([*steps, pipelines[0].steps[-1]]), "refit")
    old, new = parts.encode(data.X), twin.encode(data.X)
    return rows if np.shape(old) == np.shape(new) and allclose_dense_sparse(old, new, 1e-5) else None


def _reaching_the_svm(workflow: BaseEstimator, data: FitInput) -> FitInput:
    if not isinstance(workflow, AutoModel):
        if data.weights is not None:
            raise TypeError(f"A {type(workflow).__name__} takes no weights. Leave out sample_weight.")
        return replace(data, y=None)[workflow.fitted_rows_]
    if (len(data) if data.weights is None else np.count_nonzero(data.weights)) != workflow.summary_.rows:
        raise _mismatch("the weights differ")
    y = workflow.fitted_targets(data.y)
    if is_classifier(workflow) and y.min() < 0:
        raise _mismatch(f"{parameter('y')} holds a label that is not among its classes")
    return replace(replace(data, y=None)[workflow.fitted_rows_], y=y)


def _refitted(model: BaseEstimator, data: FitInput, places: Indices, same_values: bool = True) -> BaseEstimator:
    """`model` on `data`, among whose rows the old ones are at `places`, with the same values unless scaled anew."""
    if isinstance(model, KernelSVM | ExactLinearModel):
        new = lineage.carry_over(model, _less_lost_classes(clone(model), model, data), places, same_values)
        new.fit(data.X, data.y, data.weights).warm_start = model.warm_start
    elif isinstance(model, BaseSearchCV):
        new = with_unfitted_templates(model)
        new.best_estimator_ = _refitted(model.best_estimator_, data, places, same_values)
    elif isinstance(model, Pipeline):
        new, (name, last), (steps, X) = copy(model), model.steps[-1], _steps_again(model, data, len(places))
        new.steps = [*steps, (name, _refitted(last, replace(data, X=X), places, same_values=False))]
    elif isinstance(model, AutoModel):
        new = relearned(_less_lost_classes(copy(model), model, data), data.X, data.y, data.weights, places)
    else:
        new = relearned_detector(model, data.X)
    vars(new).update((name, vars(model)[name]) for name in _NOTES if name in vars(model))
    return new


def _recalibrated_as(old: BaseEstimator, new: BaseEstimator) -> BaseEstimator:
    """`new` with any calibration that `recalibrate` gave `old`, which the training rows cannot give again."""
    before, after = Parts.of(old, "refit"), Parts.of(new, "refit")
    if (calibration := before.svm.fitted_.calibration) is None or not calibration.recalibrated:
        return new
    codes = class_codes(after.owner.classes_, before.owner.classes_)
    if (np.diff(codes, prepend=-1) <= 0).any():
        warnings.warn(
            "The model has a new class, which its recalibration did not cover, so its probabilities now follow the "
            "training rows. Call recalibrate again, on fresh rows of every class.",
            stacklevel=3,
        )
        return new
    lost = len(codes) < len(before.owner.classes_)
    return after.with_svm(amended(after.svm, calibration=calibration.restricted(codes) if lost else calibration))


def _less_lost_classes(new: BaseEstimator, old: BaseEstimator, data: FitInput) -> BaseEstimator:
    """`new`, whose `class_weight` and `costs` no longer name a class of `old` that has no rows left."""
    for name in ("class_weight", "costs"):
        if isinstance(factors := getattr(old, name, None), dict):
            lost = _lost_classes(old, data)
            named = class_codes(np.fromiter(factors, object, len(factors)), old.classes_).tolist() if factors else []
            kept = (item for item, code in zip(factors.items(), named, strict=True) if code not in lost)
            setattr(new, name, dict(kept))
    return new


def _lost_classes(model: BaseEstimator, data: FitInput) -> Indices:
    """The places in `classes_` that a fit on `data` will lack. A matrix of labels keeps all its columns."""
    if (form := getattr(model, "label_form_", None) or "") in multilabel.COLLECTIONS:
        return np.flatnonzero(~multilabel.indicators(data.y, model.classes_, form).any(axis=0))
    if np.shape(data.y)[1:] not in ((), (1,)):
        return np.empty(0, np.intp)
    codes = class_codes(target_column(data.y, len(data), type(model).__name__)[0], model.classes_)
    return np.flatnonzero(np.bincount(codes + 1, data.weights, len(model.classes_) + 1)[1:] == 0)


def _steps_again(model: Pipeline, data: FitInput, old_count: int) -> tuple[list[tuple[str, Any]], Any]:
    """The steps before the last, fitted on `data`, and the rows that they gave. `model` had `old_count` rows."""
    steps, X = [], data.X
    for name, step in model.steps[:-1]:
        if isinstance(step, FrozenEstimator):
            X = step.transform(X)
        elif step is not None and step != "passthrough":
            # A scaler that was given the weights has counted them, and not the rows.
            seen = np.max(getattr(step, "n_samples_seen_", old_count))
            weighted = data.weights is not None and seen != old_count and has_fit_parameter(step, "sample_weight")
            step = clone(step)
            X = step.fit_transform(X, data.y, **({"sample_weight": data.weights} if weighted else {}))
        steps.append((name, step))
    return steps, X
