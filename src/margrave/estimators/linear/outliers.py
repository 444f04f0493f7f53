"""The exact linear one-class SVM."""

import warnings
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from margrave.arrays import Array, Rows, Vector
from margrave.estimators.kernel.manual import documented
from margrave.estimators.linear.exact import ExactLinearModel, Statement
from margrave.estimators.linear.manual import EXACT_ATTRIBUTES, EXACT_PARAMETERS
from margrave.estimators.validation.devices import array_dispatch
from margrave.matrices.design.base import Design
from margrave.matrices.design.hyperplanes import without_empty_columns
from margrave.matrices.design.sharded import design_of
from margrave.problems.linear import one_class


@documented(
    """
    offset_ : ndarray of shape (1,)
        The threshold ρ on `score_samples`.
    margin_width_ : float
        ρ / ‖w‖, the distance from the origin to the boundary.
    """,
    EXACT_PARAMETERS,
    EXACT_ATTRIBUTES,
)
class LinearOneClassSVM(OutlierMixin, ExactLinearModel):
    """Outlier detection by the hyperplane that parts all but a share `nu` of the rows from the origin.

    It is `OneClassSVM(kernel="linear")`, and suits rows that lie to one side of the origin: counts, tf-idf, or
    the output of a kernel map such as `Nystroem`.

    Examples
    --------
    >>> from margrave import LinearOneClassSVM
    >>> LinearOneClassSVM(nu=0.2).fit([[3, 4], [4, 3], [5, 5]]).predict([[4, 4], [1, 0]])
    array([ 1, -1])
    """

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        tol: float = 1e-4,
        verbose: int = 0,
        max_iter: int = -1,
        warm_start: bool = False,
        n_jobs: int | None = None,
        device: str | None = None,
    ) -> None:
        self._set_parameters(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the half-space that holds the rows `X`. `y` is ignored. A weight of 2 counts a row twice."""
        super().fit(X, y, sample_weight)
        # The least objective is −½‖w‖².
        if self.certificate_.converged and self.certificate_.objective >= -self.certificate_.duality_gap:
            warnings.warn(
                "The rows surround the origin, so no hyperplane parts them from it and the scores mean nothing. "
                "Do not centre the columns; or map them with Nystroem first, or use OneClassSVM.",
                stacklevel=2,
            )
        return self

    def _targets(self, y: Any, sample_weight: Vector) -> tuple[Array, Array]:
        return sample_weight, sample_weight

    def _statements(self, targets: Array, weights: Array) -> list[Statement]:
        return [partial(one_class, weights, self.nu)]

    def _design(self, X: Rows, threads: int) -> Design:
        return without_empty_columns(design_of(X, None, threads, centred=False))

    @property
    def offset_(self) -> Vector:
        return -self.intercept_

    @array_dispatch
    def decision_function(self, X: Any) -> Vector:
        """Negative for outliers."""
        return self.decision_values(X)

    @array_dispatch
    def score_samples(self, X: Any) -> Vector:
        """The decision value before the threshold is taken off: higher is more normal."""
        return self.decision_values(X) + self.offset_

    @array_dispatch
    def predict(self, X: Any) -> Array:
        """1 for rows inside or on the boundary, and -1 for outliers."""
        return np.where(self.decision_values(X) >= 0, 1, -1)

    @array_dispatch
    def distance(self, X: Any) -> Vector:
        """The signed distance to the boundary, negative outside."""
        return self._over_norms(self.decision_values(X))

    @property
    def margin_width_(self) -> float:
        return float(self._over_norms(self.offset_[0]))
