"""What every kernel estimator can do once it has a model, whether that was fitted, loaded or imported."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from margrave.arrays import Array, Rows, Vector, read_only
from margrave.estimators.estimator import Estimator
from margrave.estimators.validation.inputs import checked_rows
from margrave.estimators.validation.kernels import rows_for_kernel
from margrave.matrices.kernels.kernel import NON_NEGATIVE_KERNELS, Kernel
from margrave.models.expansion import Expansion
from margrave.models.hyperplane import Hyperplane
from margrave.models.imported import OpenExpansion, Source, from_libsvm_file, norms_of, resized
from margrave.models.model import Model


class KernelModel(Estimator):
    """Decision values for new rows, and the attributes that follow from the model."""

    kernel: Any
    n_jobs: int | None
    dual_coef_: Rows
    _model: Model
    # For each binary problem: its SMO steps, and what ‖w‖ divides to give the width of its margin.
    _steps: Array
    _margins: Vector
    _source: Source | None = None

    def _rows(self, X: Any) -> Rows:
        """New rows, checked."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if from_libsvm_file(self) and np.shape(X)[1:] != (self.n_features_in_,):
            return self._rows_of_another_width(X)
        return rows_for_kernel(self, self._kernel_in_use, X, fitting=False)

    def _rows_of_another_width(self, X: Any) -> Rows:
        """For a model from a LIBSVM file: rows may be wider than it, or if they are sparse, narrower."""
        X, width = checked_rows(Estimator(), X, fitting=True), self.n_features_in_
        if X.shape[1] > width and isinstance(self._model, OpenExpansion):
            return X
        if X.shape[1] > width and self._kernel_in_use != "rbf":
            return checked_rows(self, X[:, :width], fitting=False)
        return checked_rows(self, resized(X, width) if sparse.issparse(X) and X.shape[1] < width else X, fitting=False)

    @cached_property
    def _norms(self) -> Vector:
        """‖w‖ of each problem. A fit sets it; an imported model works it out when it is first needed."""
        return norms_of(self._model)

    def _decision(self) -> Model:
        """What gives the decision values of rows that are already checked. Linear estimators have the same method."""
        return self._model

    def _values(self, X: Any) -> Array:
        """Decision values: a vector for a single problem, else a column for each."""
        X = self._rows(X)
        values = self._model.values(X, self.n_jobs)
        return values[0] if len(values) == 1 else values.T

    def _distances(self, X: Any) -> Array:
        values = self._values(X)
        with np.errstate(divide="ignore", invalid="ignore"):
            return values / self._norms

    @property
    def _kernel_in_use(self) -> Any:
        """The kernel of the last fit, whatever `set_params` has said since: it decides which rows are safe."""
        return vars(self).get("_fitted_kernel", self.kernel)

    @property
    def coef_(self) -> Rows:
        """The weights of the columns, with a row for each binary problem. Only for the linear kernel."""
        if self._kernel_in_use != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        check_is_fitted(self)
        model = self._model
        if isinstance(model, Expansion):
            model = replace(model, kernel=Kernel("linear")).hyperplane()
        assert isinstance(model, Hyperplane)
        if sparse.issparse(self.dual_coef_):
            weights = type(self.dual_coef_)(model.weights, copy=True)
            weights.data.setflags(write=False)
            return weights
        return read_only(model.weights)

    @property
    def margin_width_(self) -> float | Vector:
        """The width of the margin in the kernel's feature space; an array if there are several problems."""
        check_is_fitted(self)
        with np.errstate(divide="ignore", invalid="ignore"):
            widths = self._margins / self._norms
        return float(widths[0]) if len(widths) == 1 else widths

    @property
    def n_iter_(self) -> Any:
        """The SMO steps taken: for a classifier or several targets, an array with an entry for each problem."""
        check_is_fitted(self)
        return int(self._steps[0]) if len(self._steps) == 1 and not hasattr(self, "classes_") else self._steps

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        tags.input_tags.positive_only = self.kernel in NON_NEGATIVE_KERNELS
        return tags
