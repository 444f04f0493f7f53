"""What a fitted linear model can do, however it was trained. All of it follows from `coef_` and `intercept_`."""

from dataclasses import replace
from math import isfinite
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.utils import Tags
from sklearn.utils.extmath import row_norms
from sklearn.utils.validation import check_is_fitted

from margrave.arrays import Array, Rows, Vector, dense
from margrave.estimators.advice import overflow_error
from margrave.estimators.scores import Classifier, Regressor
from margrave.estimators.svm import SVM
from margrave.estimators.validation.devices import array_dispatch
from margrave.estimators.validation.inputs import checked_rows
from margrave.estimators.validation.parameters import LINEAR_CONSTRAINTS
from margrave.models.fitted import Classes, FittedModel
from margrave.models.hyperplane import Hyperplane
from margrave.models.imported import Source, resized
from margrave.sklearn_private import StrOptions


class LinearModel(SVM):
    """Decision values, distances and margins.

    As in scikit-learn, the attributes are the model and may be edited, so the record is put together from them.
    """

    _parameter_constraints: ClassVar = LINEAR_CONSTRAINTS
    _flat: ClassVar[bool] = False  # Whether a single problem's `coef_` is a vector.

    fit_intercept: bool
    intercept_scaling: float | None
    verbose: int
    n_jobs: int | None
    coef_: Rows
    intercept_: Any
    # Of a model that was read from a file of LIBLINEAR's.
    _source: Source | None = None

    @property
    def fitted_(self) -> FittedModel:
        check_is_fitted(self)
        return FittedModel(self._decision(), iterations=np.array([getattr(self, "n_iter_", 0)]), source=self._source)

    def install(self, fitted: FittedModel) -> Self:
        hyperplane = fitted.decision
        assert isinstance(hyperplane, Hyperplane)
        if sparse.issparse(hyperplane.weights):
            self.coef_, self.intercept_ = hyperplane.weights, hyperplane.intercepts
        else:
            self._set_hyperplane(hyperplane.weights, hyperplane.intercepts)
        self.n_iter_ = int(fitted.iterations[0])
        if fitted.source is not self._source:
            self._source = fitted.source
        return self

    @property
    def _classes(self) -> Classes | None:
        return None

    def _set_hyperplane(self, coef: Array, intercept: Vector) -> None:
        """`coef` has a row for each problem. Column order spares sparse predictions a copy of it."""
        if not isfinite(np.einsum("ij->", coef) + np.sum(intercept)):
            raise overflow_error()
        flat = len(coef) == 1 and self._flat
        self.coef_, self.intercept_ = coef[0].copy() if flat else np.asfortranarray(coef), intercept

    @property
    def _scaling(self) -> float | None:
        """The intercept, as `Design` takes it."""
        return self.intercept_scaling if self.fit_intercept else 0.0

    def _weights(self) -> Rows:
        return self.coef_ if self.coef_.ndim == 2 else self.coef_.reshape(1, -1)

    def sparsify(self) -> Self:
        """Keep `coef_` as a sparse matrix, which saves memory when most weights are zero."""
        check_is_fitted(self)
        self.coef_ = self._weights()
        kind = sparse.csr_array if get_config().get("sparse_interface") == "sparray" else sparse.csr_matrix
        self.coef_ = kind(self.coef_)
        return self

    def densify(self) -> Self:
        """Undo `sparsify`."""
        check_is_fitted(self)
        self.coef_ = dense(self.coef_)
        self._set_hyperplane(self._weights(), self.intercept_)
        return self

    def _decision(self) -> Hyperplane:
        return Hyperplane(self._weights(), self.intercept_)

    def decision_values(self, X: Any) -> Array:
        if "coef_" not in vars(self):
            check_is_fitted(self)
        if self._source is not None and np.ndim(X) == 2:  # As in LIBLINEAR, features past the model's are ignored.
            X = X[:, : self.n_features_in_] if isinstance(X, np.ndarray) else X
            X = resized(X.tocsr()[:, : self.n_features_in_], self.n_features_in_) if sparse.issparse(X) else X
        model = self._decision()
        if model.shows_gaps_in(X):
            with np.errstate(invalid="ignore"):
                values = model.values(checked_rows(self, X, fitting=False, either_order=True, scan=False), self.n_jobs)
                if not isfinite(values[0].sum()):
                    checked_rows(self, X, fitting=False, either_order=True)
        else:
            values = model.values(checked_rows(self, X, fitting=False, either_order=True), self.n_jobs)
        return values[0] if len(values) == 1 else values.T

    def _over_norms(self, values: Any) -> Any:
        weights = self._weights()
        norms = row_norms(weights.tocsr() if sparse.issparse(weights) else weights)
        with np.errstate(divide="ignore", invalid="ignore"):
            return values / (norms[0] if len(norms) == 1 else norms)

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LinearClassifier(Classifier, LinearModel):
    """One problem for two classes, else one for each class or label."""

    _parameter_constraints: ClassVar = {**LINEAR_CONSTRAINTS, "loss": [StrOptions({"hinge", "squared_hinge"})]}
    _multilabel = False

    loss: str
    class_weight: Any
    classes_: Array
    class_weight_: Array

    @property
    def fitted_(self) -> FittedModel:
        return replace(super().fitted_, classes=self._classes)

    def install(self, fitted: FittedModel) -> Self:
        assert fitted.classes is not None
        self.classes_, self.class_weight_ = fitted.classes.labels, fitted.classes.weights
        self._multilabel = fitted.scheme == "multilabel"
        return super().install(fitted)

    @property
    def _classes(self) -> Classes:
        scheme = "multilabel" if self._multilabel else "binary" if len(self.classes_) == 2 else "ovr"
        return Classes(self.classes_, self.class_weight_, scheme)

    @array_dispatch
    def decision_function(self, X: Any) -> Array:
        """Decision values: of shape (n_samples,) for two classes, positive for the second; else one a class."""
        return self.decision_values(X)

    @array_dispatch
    def predict(self, X: Any) -> Array:
        """The class of each row; after a multilabel fit, an indicator matrix."""
        if (
            "coef_" in vars(self)
            and not self._multilabel
            and self._source is None
            and (model := self._decision()).ranks_in_float32(X)
        ):
            with np.errstate(all="ignore"):
                best, finite = model.highest(checked_rows(self, X, fitting=False, either_order=True, scan=False))
            if finite:
                return self.classes_.take(best)
        values = self.decision_values(X)
        if self._multilabel:
            return (values > 0).astype(np.intp)
        if self._source is not None and self._source.order is not None:  # LIBLINEAR's order decides ties.
            order = self._source.order.classes
            first = values * (2 * order[0] - 1) > 0
            return self.classes_[order].take(~first if values.ndim == 1 else values[:, order].argmax(axis=1))
        return self.classes_.take(values > 0 if values.ndim == 1 else values.argmax(axis=1))

    @array_dispatch
    def distance(self, X: Any) -> Array:
        """The signed distance to the boundary; a column for each binary problem."""
        return self._over_norms(self.decision_values(X))

    @property
    def margin_width_(self) -> float | Vector:
        """2 / ‖w‖; an array if there are several problems."""
        return self._over_norms(2.0)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class LinearRegressor(Regressor, LinearModel):
    """One problem for each column of the target."""

    _parameter_constraints: ClassVar = {
        **LINEAR_CONSTRAINTS,
        "loss": [StrOptions({"epsilon_insensitive", "squared_epsilon_insensitive"})],
    }
    _flat = True

    loss: str
    epsilon: float

    @array_dispatch
    def predict(self, X: Any) -> Array:
        """The predicted targets, in float64; a column for each if there are several."""
        return self.decision_values(X)

    @property
    def margin_width_(self) -> float | Vector:
        """2ε / ‖w‖, the width of the tube along w; an array if there are several targets."""
        return self._over_norms(2.0 * self.epsilon)
