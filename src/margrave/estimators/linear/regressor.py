"""The exact linear regressor."""

from functools import partial
from typing import Any

from margrave.arrays import Array, Vector
from margrave.estimators.advice import expectile_error
from margrave.estimators.kernel.manual import documented
from margrave.estimators.linear.exact import ExactLinearModel, Statement
from margrave.estimators.linear.fitted import LinearRegressor
from margrave.estimators.linear.manual import EXACT_ATTRIBUTES, EXACT_PARAMETERS
from margrave.estimators.validation.inputs import checked_targets
from margrave.problems.linear import regression


@documented(
    """
    margin_width_ : float or ndarray
        2ε / ‖w‖, the width of the tube along w, for each target.
    """,
    EXACT_PARAMETERS,
    EXACT_ATTRIBUTES,
)
class LinearSVR(LinearRegressor, ExactLinearModel):
    """Linear support vector regression, solved to a certified optimum.

    Examples
    --------
    >>> from margrave import LinearSVR
    >>> LinearSVR(C=10).fit([[0], [1], [2]], [1001, 1003, 1005]).predict([[3]]).round(6)
    array([1007.])
    """

    C: float
    quantile: float | None

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        quantile: float | None = None,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = -1,
        warm_start: bool = False,
        n_jobs: int | None = None,
        device: str | None = None,
    ) -> None:
        self._set_parameters(locals())

    def _targets(self, y: Any, sample_weight: Vector) -> tuple[Array, Array]:
        if self.quantile is not None and self.loss != "epsilon_insensitive":
            raise expectile_error(self.quantile, self.loss)
        return checked_targets(self, y, len(sample_weight)), sample_weight

    def _statements(self, targets: Array, weights: Array) -> list[Statement]:
        cost, squared = self.C * weights, self.loss == "squared_epsilon_insensitive"
        columns = targets.reshape(len(targets), -1).T
        return [partial(regression, column, cost, self.epsilon, squared, self.quantile) for column in columns]
