"""Kernel outlier detectors, which learn where the rows of a single class lie."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from margrave.arrays import Array, Indices, Vector
from margrave.estimators.kernel.base import KernelSVM
from margrave.estimators.kernel.fitted import Published
from margrave.estimators.kernel.manual import documented
from margrave.estimators.kernel.solved import Outcome, Solved
from margrave.estimators.kernel.training import Targets, TrainingSet
from margrave.estimators.validation.devices import array_dispatch
from margrave.matrices.gram.base import Gram
from margrave.models.expansion import CallableExpansion, Expansion
from margrave.models.fitted import FittedModel, Sphere
from margrave.models.voting import by_sign
from margrave.problems.dual import Dual
from margrave.problems.formulations import enclosing_sphere, one_class
from margrave.problems.merging import Merger
from margrave.solvers.kernel.batch import Job
from margrave.solvers.kernel.solution import Solution

# K(x, x) counts as constant if it varies by no more than this share.
CONSTANT_DIAGONAL = 1e-6


class KernelOutlierDetector(OutlierMixin, KernelSVM):
    """One problem over all the rows, with no targets."""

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
    ) -> None:
        self._set_parameters(locals())

    @abstractmethod
    def _dual(self, rows: Indices, weights: Vector, gram: Gram) -> Dual: ...

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the region that holds the rows `X`. `y` is ignored. A weight of 2 counts a row twice."""
        return self._fit(X, y, sample_weight)

    def _targets(self, y: Any, sample_weight: Vector) -> Targets:
        return Targets(np.zeros(len(sample_weight)), sample_weight)

    def _jobs(self, targets: Targets, merger: Merger, gram: Gram) -> list[Job]:
        weights = merger.merged(targets.weights)
        rows = weights.nonzero()[0]
        return [Job(len(rows), partial(self._dual, rows, weights[rows], gram))]

    def _outcome(self, number: int, solution: Solution) -> Outcome:
        return Outcome(solution, -solution.multipliers[0], 1.0, solution.multipliers[0])


@documented("""
    offset_ : ndarray of shape (1,)
        The threshold ρ on `score_samples`.
    margin_width_ : float
        ρ / ‖w‖, the distance from the origin to the boundary.
    """)
class OneClassSVM(KernelOutlierDetector):
    """Outlier detection by the hyperplane that parts all but a share `nu` of the rows from the origin.

    Examples
    --------
    >>> from margrave import OneClassSVM
    >>> OneClassSVM(nu=0.1).fit([[0.0], [0.2], [0.4], [0.6]]).predict([[0.0], [9.0]])
    array([ 1, -1])
    """

    _centred = False

    offset_: Any = Published("support.offsets")

    def _dual(self, rows: Indices, weights: Vector, gram: Gram) -> Dual:
        return one_class(rows, weights, self.nu)

    @array_dispatch
    def decision_function(self, X: Any) -> Vector:
        """Negative for outliers."""
        return self.decision_values(X)

    @array_dispatch
    def score_samples(self, X: Any) -> Vector:
        """The decision value before the threshold is taken off: higher is more normal."""
        return self.decision_values(X) + self._support.offsets

    @array_dispatch
    def predict(self, X: Any) -> Array:
        """1 for rows inside or on the boundary, and -1 for outliers."""
        X = self.check_rows(X)
        return 2 * self._fitted.decision.decide(X, by_sign, self.n_jobs).reshape(-1) - 1

    @array_dispatch
    def distance(self, X: Any) -> Vector:
        """The signed distance to the boundary in the kernel's feature space, negative outside."""
        return self._distances(X)


@documented("""
    radius_ : float
        The radius of the sphere in the kernel's feature space.
    offset_ : ndarray of shape (1,)
        The threshold on `score_samples`, which is -radius_².
    margin_width_ : float
        The diameter of the sphere.
    """)
class SVDD(KernelOutlierDetector):
    """Support vector data description: the smallest sphere around all but a share `nu` of the rows.

    With `kernel="precomputed"`, the methods that take new rows also need their K(x, x) as `diagonal`,
    unless it was the same for every training row.

    Examples
    --------
    >>> from margrave import SVDD
    >>> round(SVDD(kernel="linear", nu=0.1).fit([[0, 0], [3, 4], [6, 8]]).radius_, 6)
    5.0
    """

    radius_: Any = Published("sphere.radius")
    offset_: Any = Published("sphere.offset")

    def _dual(self, rows: Indices, weights: Vector, gram: Gram) -> Dual:
        return enclosing_sphere(rows, weights, self.nu, gram.diagonal()[rows])

    def _completed(self, fitted: FittedModel, training: TrainingSet, solved: Solved) -> FittedModel:
        assert fitted.support
        decision, intercepts, diagonal = fitted.decision, solved.intercepts, training.gram.diagonal()
        total = float(solved.start.coefficients.values.sum())
        squared_radius = float(solved.start.quadratics[0] / total + 2 * intercepts[0]) / total
        constant = np.ptp(diagonal) <= CONSTANT_DIAGONAL * abs(diagonal[0])
        sphere = Sphere(squared_radius, total, diagonal.mean() if constant else None)
        if isinstance(decision, Expansion) and decision.kernel.origin is not None:
            # The model measures from the rows' middle, to keep its digits. The attribute measures from zero.
            centre = decision.hyperplane().weights[0] / total + decision.kernel.origin
            intercepts = np.array([total / 2 * (squared_radius - centre @ centre)])
        diameter = np.array([2 * sphere.radius])
        support = replace(fitted.support, intercepts=intercepts, margins=diameter, norms=np.ones(1))
        return replace(fitted, support=support, sphere=sphere)

    @property
    def _sphere(self) -> Sphere:
        sphere = self.fitted_.sphere
        assert sphere is not None
        return sphere

    @array_dispatch
    def decision_function(self, X: Any, diagonal: Any = None) -> Vector:
        """The squared radius less the squared distance to the centre: negative for outliers."""
        X, decision, sphere = self.check_rows(X), self._fitted.decision, self._sphere
        values = decision.values(X, self.n_jobs)[0]
        if isinstance(decision, Expansion | CallableExpansion):
            diagonal = decision.diagonal(X)
        elif diagonal is None and sphere.constant_diagonal is not None:
            diagonal = sphere.constant_diagonal
        elif np.shape(diagonal) != values.shape:
            raise ValueError(
                "SVDD with a precomputed kernel needs K(x, x) for each new row, as it varies between the "
                f"training rows. Pass diagonal= with {len(values)} values."
            )
        return 2 / sphere.coefficient_sum * values - diagonal

    @array_dispatch
    def score_samples(self, X: Any, diagonal: Any = None) -> Vector:
        """Minus the squared distance to the centre: higher is more normal."""
        return self.decision_function(X, diagonal) - self._sphere.squared_radius

    @array_dispatch
    def predict(self, X: Any, diagonal: Any = None) -> Array:
        """1 for rows inside or on the sphere, and -1 for outliers."""
        return np.where(self.decision_function(X, diagonal) >= 0, 1, -1)

    @array_dispatch
    def distance(self, X: Any, diagonal: Any = None) -> Vector:
        """The radius less the distance to the centre, in the kernel's feature space."""
        return self._sphere.radius - np.sqrt(np.maximum(-self.score_samples(X, diagonal), 0.0))
