"""`SVC` and `NuSVC`."""

from decimal import ROUND_DOWN, Context
from typing import Any, ClassVar

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.estimators.kernel.manual import documented
from margrave.estimators.kernel.multiclass import KernelClassifier
from margrave.estimators.kernel.solved import Outcome
from margrave.estimators.validation.inputs import Labels
from margrave.estimators.validation.parameters import CONSTRAINTS, StrOptions
from margrave.models.voting import pairs_of
from margrave.problems.dual import Dual
from margrave.problems.formulations import half_distance, least_squares, nu_margin, soft_margin, with_squared_loss
from margrave.solvers.certificate import Status
from margrave.solvers.kernel.solution import Solution

_ATTRIBUTES = """
    classes_, class_weight_
        The classes that have any weight, and the factor on each.
    margin_width_ : float or ndarray
        2 / ‖w‖, for each binary problem.
    calibration_ : Calibration or None
        With `probability=True`, the slope and offset of each problem's sigmoid.
    """
# A margin ρ of ν-SVC must be this many times the rounding in the gradient to be more than noise.
LEAST_MARGIN = 100


@documented(_ATTRIBUTES)
class SVC(KernelClassifier):
    """Support vector classification, with a cost `C` on rows inside the margin.

    Examples
    --------
    >>> from margrave import SVC
    >>> model = SVC().fit([[-2, -1], [-1, -1], [1, 1], [2, 1]], ["a", "a", "b", "b"])
    >>> model.predict([[1.5, 2]]).tolist(), model.certificate_.converged
    (['b'], True)
    """

    _parameter_constraints: ClassVar = {
        **CONSTRAINTS,
        "loss": [StrOptions({"hinge", "squared_hinge", "least_squares"})],
    }
    _soft_margin = True

    C: float
    loss: str

    def __init__(
        self,
        *,
        C: float = 1.0,
        loss: str = "hinge",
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
        class_weight: dict[Any, float] | str | None = None,
        multi_class: str = "ovo",
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        probability: bool = False,
        random_state: Any = None,
    ) -> None:
        self._set_parameters(locals())

    def _dual(self, rows: Indices, signs: Vector, weights: Vector) -> Dual:
        if self.loss == "least_squares":
            return least_squares(rows, signs, self.C * weights)
        dual = soft_margin(rows, signs, self.C * weights)
        return dual if self.loss == "hinge" else with_squared_loss(dual)

    def _outcome(self, number: int, solution: Solution) -> Outcome:
        if solution.status is Status.UNBOUNDED:
            raise ValueError(
                f"C=inf asks for a hard margin, but the classes {self._describe(number)} are not separable "
                "with this kernel, or only by a gap too narrow for float64. Use a finite C, or scale the columns."
            )
        return Outcome(solution, 0.0 - solution.multipliers[0], self.C, 2.0)


@documented(_ATTRIBUTES)
class NuSVC(KernelClassifier):
    """Support vector classification, with at most a share `nu` of the rows inside the margin.

    Examples
    --------
    >>> from margrave import NuSVC
    >>> NuSVC(nu=0.5).fit([[-2, -1], [-1, -1], [1, 1], [2, 1]], [0, 0, 1, 1]).predict([[1.5, 2]])
    array([1])
    """

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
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
        class_weight: dict[Any, float] | str | None = None,
        multi_class: str = "ovo",
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        probability: bool = False,
        random_state: Any = None,
    ) -> None:
        self._set_parameters(locals())

    def _dual(self, rows: Indices, signs: Vector, weights: Vector) -> Dual:
        if signs.min() == signs.max():  # No ν is feasible for one class alone, and any C gives the constant model.
            return soft_margin(rows, signs, weights)
        return nu_margin(rows, signs, weights, self.nu)

    def _check_balance(self, labels: Labels) -> None:
        if labels.multilabel:
            totals = np.array([(labels.weights * (labels.codes == side)).sum(axis=0) for side in (1, 0)]).T
        else:
            each = np.bincount(labels.codes + 1, labels.weights, len(labels.classes) + 1)[1:]
            rest = each.sum() - each
            totals = np.column_stack([each, rest]) if self._scheme == "ovr" else each[pairs_of(len(each)).T]
        shares = np.where(totals.all(axis=1), totals.min(axis=1) / totals.sum(axis=1), 1.0)
        worst = int(shares.argmin())
        if self.nu > 2 * shares[worst] * (1 + 1e-12):
            largest = Context(prec=3, rounding=ROUND_DOWN).create_decimal(f"{2 * shares[worst]:.13g}")
            raise ValueError(
                f"The specified nu is infeasible: of the classes {self._describe(worst)}, the smaller holds "
                f"{shares[worst]:.1%} of the weight, so nu={self.nu} can be at most {largest}. "
                "Lower nu or pass class_weight='balanced'."
            )

    def _outcome(self, number: int, solution: Solution) -> Outcome:
        if len(solution.multipliers) == 1:  # The problem had one class alone.
            return Outcome(solution, 0.0 - solution.multipliers[0], 1.0, 2.0)
        margin = half_distance(solution.multipliers)
        if solution.status is Status.MAX_ITER and margin <= LEAST_MARGIN * solution.noise:
            margin = solution.certificate.kkt_violation  # Stopped before a margin showed; any scale serves.
        if solution.status is Status.COLLAPSED or not margin > LEAST_MARGIN * solution.noise:
            raise ValueError(
                f"nu={self.nu} is too small for the overlap of the classes {self._describe(number)}: the best "
                "margin is zero, which gives no model. Raise nu above the share of rows that must be errors."
            )
        solution = solution.divided_by(margin, self.tol)
        return Outcome(solution, 0.0 - solution.multipliers.sum() / 2, 1 / margin, 2.0)
