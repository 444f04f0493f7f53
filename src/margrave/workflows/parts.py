"""Takes a fitted model apart into its preprocessing and its SVM, and puts a changed SVM back."""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from margrave.arrays import Rows
from margrave.estimators.estimator import without_threshold
from margrave.estimators.svm import SVM
from margrave.matrices.canonical import canonical
from margrave.sklearn_private import BaseSearchCV


@dataclass(frozen=True)
class Parts:
    """An SVM and the `wrappers` around it, outermost first, nested to any depth.

    A wrapper is a fitted search, a pipeline, or a workflow: anything whose `encode(X)` gives the rows that its
    `estimator_` takes.
    """

    wrappers: tuple[Any, ...]
    svm: SVM
    # Whether one of scikit-learn's threshold wrappers was passed over. It is not among the `wrappers`.
    has_threshold: bool = False

    @staticmethod
    def of(model: BaseEstimator, job: str, kinds: type | tuple[type, ...] = SVM, thresholds: bool = False) -> "Parts":
        """`job` names the caller in errors. The SVM must be one of `kinds`.

        Only a job that passes `thresholds` takes a threshold wrapper, since a changed SVM would outdate the threshold.
        """
        wrappers, has_threshold = [], False
        while True:
            if (inner := without_threshold(model)) is not model:
                if not thresholds:
                    raise TypeError(
                        f"{job} does not take a {type(model).__name__}, whose threshold would be lost. "
                        "Pass its estimator_, and set the threshold afterwards."
                    )
                model, has_threshold = inner, True
            elif isinstance(model, BaseSearchCV | Pipeline) or _is_workflow(model):
                wrappers.append(model)
                model = _inner(model, job)
            else:
                break
        if not isinstance(model, kinds):
            inside = f" inside a {type(wrappers[-1]).__name__}" if wrappers else ""
            remedy = " Convert it with margrave.from_sklearn." * type(model).__module__.startswith("sklearn.svm")
            raise TypeError(
                f"{job} does not take a {type(model).__name__}{inside}. It needs one of Margrave's fitted SVMs, "
                f"alone or in a pipeline, a search or an Auto model.{remedy}"
            )
        check_is_fitted(model)
        return Parts(tuple(wrappers), cast(SVM, model), has_threshold)

    @property
    def workflow(self) -> Any:
        """The Auto model or other workflow that holds the SVM, or None."""
        return next(filter(_is_workflow, self.wrappers), None)

    @property
    def owner(self) -> Any:
        """What knows the user's labels and columns: the workflow, or with none, the SVM."""
        return self.workflow or self.svm

    @property
    def preprocessors(self) -> list[Any]:
        """What the pipelines do before their last steps, in order."""
        return [step for one in self.wrappers if isinstance(one, Pipeline) for step in working_steps(one.steps[:-1])]

    def require_one_class(self, job: str) -> None:
        """Refuse a text model that gives several labels, for a `job` that reads the true class of each row."""
        if getattr(self.workflow, "label_form_", None) is not None:
            raise ValueError(f"{job} does not take a model with several labels for each text. Use its score method.")

    def owners_rows(self, X: Any) -> Any:
        """The rows of `X` as they reach the `owner`."""
        return Parts(tuple(takewhile(lambda one: not _is_workflow(one), self.wrappers)), self.svm).encode(X)

    def encode(self, X: Any) -> Rows:
        """The rows of `X` as they reach the SVM."""
        X = canonical(X)
        for wrapper in self.wrappers:
            if isinstance(wrapper, Pipeline):
                for step in working_steps(wrapper.steps[:-1]):
                    X = step.transform(X)
            elif not isinstance(wrapper, BaseSearchCV):
                X = wrapper.encode(X)
        return X

    def with_svm(self, svm: BaseEstimator) -> BaseEstimator:
        """A new model with `svm` in place of the old one. It shares the preprocessing with the old model."""
        model = svm
        for wrapper in map(copy, reversed(self.wrappers)):
            if isinstance(wrapper, Pipeline):
                wrapper.steps = [*wrapper.steps[:-1], (wrapper.steps[-1][0], model)]
            else:
                setattr(wrapper, "best_estimator_" if isinstance(wrapper, BaseSearchCV) else "estimator_", model)
            model = wrapper
        return model


def working_steps(steps: Iterable[tuple[str, Any]]) -> list[Any]:
    """Those of a pipeline's named steps that do something."""
    return [step for _, step in steps if step is not None and step != "passthrough"]


def mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """`value` with `change` applied to each item of its dicts, lists, tuples and object arrays, which are copied."""
    if type(value) is dict:
        return {key: mapped(change, item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(mapped(change, item) for item in value)
    if not (isinstance(value, np.ndarray) and value.dtype == object):
        return change(value)
    cells = np.ma.getdata(value := value.copy())
    for at in np.ndindex(cells.shape):
        cells[at] = mapped(change, cells[at])
    return value


def _is_workflow(model: object) -> bool:
    return hasattr(model, "encode") and hasattr(model, "fit")


def _inner(wrapper: BaseEstimator, job: str) -> BaseEstimator:
    if isinstance(wrapper, Pipeline):
        return wrapper.steps[-1][1]
    check_is_fitted(wrapper)
    if not isinstance(wrapper, BaseSearchCV):
        return wrapper.estimator_
    if not wrapper.refit:
        raise ValueError(f"{job} needs the search's best model, but it was fitted with refit=False. Pass refit=True.")
    return wrapper.best_estimator_


def support_count(svm: SVM) -> int:
    """The training rows that have a coefficient. For a fit on landmarks, these are not its `support_`."""
    fitted = svm.fitted_
    if fitted.row_coefficients is not None:
        return len(np.unique(fitted.row_coefficients.indices))
    return 0 if fitted.support is None else len(fitted.support.rows)
