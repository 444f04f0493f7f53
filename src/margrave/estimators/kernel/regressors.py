"""Kernel regressors."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any, ClassVar

from margrave.arrays import Array, Indices, Vector
from margrave.estimators.advice import expectile_error
from margrave.estimators.kernel.base import KernelSVM
from margrave.estimators.kernel.fitted import Published
from margrave.estimators.kernel.manual import documented
from margrave.estimators.kernel.solved import Outcome, Solved
from margrave.estimators.kernel.training import Targets, TrainingSet
from margrave.estimators.scores import Regressor
from margrave.estimators.validation.devices import array_dispatch
from margrave.estimators.validation.inputs import checked_targets
from margrave.estimators.validation.parameters import CONSTRAINTS, StrOptions
from margrave.matrices.gram.base import Gram
from margrave.models.fitted import FittedModel
from margrave.problems.dual import Dual
from margrave.problems.formulations import epsilon_tube, half_distance, least_squares, nu_tube, with_squared_loss
from margrave.problems.merging import Merger
from margrave.solvers.certificate import Status
from margrave.solvers.kernel.batch import Job
from margrave.solvers.kernel.solution import Solution

_ATTRIBUTES = """
    margin_width_ : float or ndarray
        2ε / ‖w‖, the width of the tube along w, for each target.
    """


def epsilon_in_use(epsilon: float | None, quantile: float | None) -> float:
    """By default a quantile has no tube, since the fit would follow the tube's edge and not its middle."""
    if epsilon is None:
        return 0.1 if quantile is None else 0.0
    return epsilon


class KernelRegressor(Regressor, KernelSVM):
    """Fits each column of the target as a problem of its own."""

    C: float

    @abstractmethod
    def _dual(self, rows: Indices, targets: Vector, cost: Vector) -> Dual: ...

    def _targets(self, y: Any, sample_weight: Vector) -> Targets:
        return Targets(checked_targets(self, y, len(sample_weight)), sample_weight)

    def _jobs(self, targets: Targets, merger: Merger, gram: Gram) -> list[Job]:
        weights = merger.merged(targets.weights)
        rows = weights.nonzero()[0]
        columns = targets.values[rows].reshape(len(rows), -1).T
        return [Job(len(rows), partial(self._dual, rows, column, self.C * weights[rows])) for column in columns]

    @array_dispatch
    def predict(self, X: Any) -> Array:
        """The predicted targets, in float64; a column for each if there are several."""
        return self.decision_values(X)


@documented(_ATTRIBUTES + "epsilon_ : float\n        The value that `epsilon` came to.")
class SVR(KernelRegressor):
    """Support vector regression, with a cost `C` on errors beyond `epsilon`.

    Examples
    --------
    >>> from margrave import SVR
    >>> SVR(kernel="linear", C=10, epsilon=0).fit([[0], [1], [2]], [1, 3, 5]).predict([[3]]).round(6)
    array([7.])
    """

    _parameter_constraints: ClassVar = {
        **CONSTRAINTS,
        "epsilon": [*CONSTRAINTS["epsilon"], None],
        "loss": [StrOptions({"epsilon_insensitive", "squared_epsilon_insensitive", "least_squares"})],
    }

    loss: str
    epsilon: float | None
    quantile: float | None

    epsilon_: Any = Published("epsilon")

    def __init__(
        self,
        *,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        epsilon: float | None = None,
        quantile: float | None = None,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        warm_start: bool = False,
        n_jobs: int | None = None,
        device: str | None = None,
        n_landmarks: int | None = None,
    ) -> None:
        self._set_parameters(locals())

    @property
    def _tube(self) -> float:
        return 0.0 if self.loss == "least_squares" else epsilon_in_use(self.epsilon, self.quantile)

    def _completed(self, fitted: FittedModel, training: TrainingSet, solved: Solved) -> FittedModel:
        return replace(super()._completed(fitted, training, solved), epsilon=self._tube)

    def _dual(self, rows: Indices, targets: Vector, cost: Vector) -> Dual:
        if self.loss == "epsilon_insensitive":
            return epsilon_tube(rows, targets, cost, self._tube, self.quantile)
        if self.quantile is not None:
            raise expectile_error(self.quantile, self.loss)
        if self.loss == "least_squares" or (self._tube == 0 and inf > self.C):
            return least_squares(rows, targets, cost)
        return with_squared_loss(epsilon_tube(rows, targets, cost, self._tube))

    def _outcome(self, number: int, solution: Solution) -> Outcome:
        if solution.status is Status.UNBOUNDED:
            raise ValueError(
                f"C=inf asks that every target lie within epsilon={self._tube} of the fit, which this kernel "
                "cannot do. Use a finite C, or a larger epsilon."
            )
        return Outcome(solution, 0.0 - solution.multipliers[0], self.C, 2 * self._tube)


@documented(_ATTRIBUTES)
class NuSVR(KernelRegressor):
    """Support vector regression that sets its own tube, so that at most a share `nu` of the rows lie outside.

    Examples
    --------
    >>> from margrave import NuSVR
    >>> NuSVR(kernel="linear", C=10).fit([[0], [1], [2]], [1, 3, 5]).predict([[3]]).round(6)
    array([7.])
    """

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        warm_start: bool = False,
        n_jobs: int | None = None,
        device: str | None = None,
        n_landmarks: int | None = None,
    ) -> None:
        self._set_parameters(locals())

    def _dual(self, rows: Indices, targets: Vector, cost: Vector) -> Dual:
        if inf == self.C:
            raise ValueError("NuSVR needs a finite C, since C weighs the tube's width. For C=inf, use SVR.")
        return nu_tube(rows, targets, cost, self.nu)

    def _outcome(self, number: int, solution: Solution) -> Outcome:
        epsilon = max(-half_distance(solution.multipliers), 0.0)
        return Outcome(solution, 0.0 - solution.multipliers.sum() / 2, self.C, 2 * epsilon)
