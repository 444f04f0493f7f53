"""What every kernel estimator can do once it has a model, whether that was fitted, loaded or imported."""

from copy import copy, deepcopy
from dataclasses import replace
from functools import cache
from operator import attrgetter
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from margrave.arrays import Array, Rows, Vector, read_only
from margrave.estimators.estimator import Estimator
from margrave.estimators.svm import SVM
from margrave.estimators.validation.inputs import checked_rows
from margrave.estimators.validation.kernels import rows_for_kernel
from margrave.matrices.kernels.kernel import NON_NEGATIVE_KERNELS, Kernel
from margrave.models.expansion import Expansion
from margrave.models.fitted import Classes, FittedModel, Support
from margrave.models.hyperplane import Hyperplane
from margrave.models.imported import OpenExpansion, resized
from margrave.models.model import Model, check_width


class Published:
    """A fitted attribute that shows the record's field at `path`.

    The field is copied when it is first read, so no edit of the attribute reaches the model. With `or_none` the
    attribute may be None; otherwise it is then absent.
    """

    def __init__(self, path: str, or_none: bool = False) -> None:
        self.read, self.or_none = attrgetter(path), or_none

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, svm: "KernelModel | None", owner: type | None = None) -> Any:
        if svm is None:
            return self
        if (value := self.read(svm.fitted_)) is None and not self.or_none:
            raise AttributeError(f"This {type(svm).__name__} has no {self.name}.")
        return svm.__dict__.setdefault(self.name, deepcopy(value))


class KernelModel(SVM):
    """Decision values for new rows, and the attributes that follow from the model."""

    kernel: Any
    _fitted: FittedModel
    # A classifier has these from the time that its fit has read the labels.
    _classes: Classes | None = None

    support_: Any = Published("support.rows")
    n_support_: Any = Published("support.counts")
    support_vectors_: Any = Published("support.vectors")
    dual_coef_: Any = Published("support.coefficients")
    intercept_: Any = Published("support.intercepts")
    shape_fit_: Any = Published("support.training_shape")
    gamma_: Any = Published("support.gamma")
    _gamma: Any = Published("support.gamma")  # scikit-learn's name for it, which other libraries read.
    row_coef_: Any = Published("row_coefficients")
    certificate_: Any = Published("certificate")
    fit_status_: Any = Published("status")

    @property
    def fitted_(self) -> FittedModel:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._fitted

    def install(self, fitted: FittedModel) -> Self:
        self._uninstall()
        self._fitted, self._classes = fitted, fitted.classes
        return self

    def _uninstall(self) -> None:
        """Drop the record, and the attributes that have been read from it."""
        for name in self.__dict__.keys() & self._record_attributes():
            del self.__dict__[name]

    @classmethod
    @cache
    def _record_attributes(cls) -> frozenset[str]:
        published = (name for base in cls.__mro__ for name, value in vars(base).items() if type(value) is Published)
        return frozenset(["_fitted", *published])

    def with_decision(self, decision: Model) -> Self:
        """A copy that takes its decision values from `decision`. It need only have been prepared for a fit."""
        known = self._fitted if self.__sklearn_is_fitted__() else FittedModel(decision, self._classes)
        return copy(self).install(replace(known, decision=decision))

    @property
    def _support(self) -> Support:
        support = self.fitted_.support
        assert support is not None
        return support

    def check_rows(self, X: Any) -> Rows:
        """New rows as the decision function takes them. Rows that it cannot take are refused."""
        if self.fitted_.open_width and np.shape(X)[1:] != (self.n_features_in_,):
            return self._rows_of_another_width(X)
        X = rows_for_kernel(self, kernel := self._kernel_in_use, X, fitting=False)
        if kernel == "precomputed" and (support := self._fitted.support):
            check_width(X, support.training_shape[0])
        return X

    def _rows_of_another_width(self, X: Any) -> Rows:
        """For a model from a LIBSVM file: rows may be wider than it, or if they are sparse, narrower."""
        X, width = checked_rows(Estimator(), X, fitting=True), self.n_features_in_
        if X.shape[1] > width and isinstance(self._fitted.decision, OpenExpansion):
            return X
        if X.shape[1] > width and self._kernel_in_use != "rbf":
            return checked_rows(self, X[:, :width], fitting=False)
        return checked_rows(self, resized(X, width) if sparse.issparse(X) and X.shape[1] < width else X, fitting=False)

    def decision_values(self, X: Any) -> Array:
        values = self.fitted_.decision.values(self.check_rows(X), self.n_jobs)
        return values[0] if len(values) == 1 else values.T

    def _distances(self, X: Any) -> Array:
        values = self.decision_values(X)
        with np.errstate(divide="ignore", invalid="ignore"):
            return values / self._fitted.norms

    @property
    def _kernel_in_use(self) -> Any:
        """The kernel of the last fit, whatever `set_params` has said since: it decides which rows are safe."""
        support = self._fitted.support if self.__sklearn_is_fitted__() else None
        return self.kernel if support is None else support.kernel

    @property
    def coef_(self) -> Rows:
        """The weights of the columns, with a row for each binary problem. Only for the linear kernel."""
        if self._kernel_in_use != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        decision = self.fitted_.decision
        if isinstance(decision, Expansion):
            decision = replace(decision, kernel=Kernel("linear")).hyperplane()
        assert isinstance(decision, Hyperplane)
        if sparse.issparse(coefficients := self._support.coefficients):
            weights = type(coefficients)(decision.weights, copy=True)
            weights.data.setflags(write=False)
            return weights
        return read_only(decision.weights)

    @property
    def margin_width_(self) -> float | Vector:
        """The width of the margin in the kernel's feature space; an array if there are several problems."""
        with np.errstate(divide="ignore", invalid="ignore"):
            widths = self._support.margins / self._fitted.norms
        return float(widths[0]) if len(widths) == 1 else widths

    @property
    def n_iter_(self) -> Any:
        """The SMO steps taken: for a classifier or several targets, an array with an entry for each problem."""
        steps = self.fitted_.iterations
        return int(steps[0]) if len(steps) == 1 and self._fitted.classes is None else steps.copy()

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        tags.input_tags.positive_only = self.kernel in NON_NEGATIVE_KERNELS
        return tags
