"""The fit that the exact linear estimators share: checked input, problems, solutions, fitted model."""

import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from math import isfinite
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from margrave.arrays import Array, Indices, Rows, Vector, dense
from margrave.estimators.advice import advice, overflow_error
from margrave.estimators.lineage import fingerprint_of
from margrave.estimators.linear.fitted import LinearModel
from margrave.estimators.validation.cluster import on_cluster, sharded_rows
from margrave.estimators.validation.devices import device_for
from margrave.estimators.validation.inputs import checked_rows, checked_weights
from margrave.estimators.validation.memory import check_memory
from margrave.estimators.validation.parameters import check_parameters
from margrave.matrices.design.base import Design
from margrave.matrices.design.hyperplanes import hyperplane, weights_of, without_empty_columns
from margrave.matrices.design.on_device import DeviceDesign
from margrave.matrices.design.sharded import design_of
from margrave.models.fingerprint import Fingerprint
from margrave.models.fitted import FittedModel
from margrave.models.hyperplane import Hyperplane
from margrave.problems.linear import CrammerSingerProblem, Problem
from margrave.runtime.blas import single_threaded_blas
from margrave.runtime.cluster import subset_of
from margrave.runtime.device import Device, to_host
from margrave.runtime.progress import progress_bar
from margrave.runtime.threads import thread_count
from margrave.solvers.certificate import Certificate, Status
from margrave.solvers.linear.solution import Goal, LinearSolution, Start
from margrave.solvers.linear.solve import solve_each

# The duality gap, in percent, that is close enough for a model that only scores rows for calibration.
_REFIT_TOL = 0.01
_ONE_THREAD = 150_000  # With no more entries a fit is mostly Python, and threads would only queue for the GIL.
_SHARED = 10  # Against `_ONE_THREAD`, the entries count once for each problem, up to `_SHARED` of them.
# Problems are stated only when their turn comes, as each holds three numbers for every row.
Statement = Callable[[], Problem]


@dataclass(frozen=True)
class _Part:
    """A solved problem, with its dual coefficients kept sparse. Each array has a row for each output."""

    weights: Array
    support: list[Indices]
    beta: list[Vector]
    certificate: Certificate
    status: Status
    iterations: int
    route: tuple[str, ...]

    @staticmethod
    def of(solution: LinearSolution) -> "_Part":
        weights, betas = np.atleast_2d(solution.weights, solution.beta)
        support = [np.flatnonzero(beta != 0) for beta in betas]
        values = [beta[rows] for beta, rows in zip(betas, support, strict=True)]
        return _Part(
            weights, support, values, solution.certificate, solution.status, solution.iterations, solution.route
        )


class ExactLinearModel(LinearModel, ABC):
    """A subclass reads its targets and states its problems."""

    tol: float
    max_iter: int
    warm_start: bool
    dual_coef_: Rows
    certificate_: Certificate
    _fingerprint: Fingerprint | None = None
    # The C at which `dual_coef_` was found.
    _last_cost: float | None = None
    _route: tuple[str, ...] = ()

    @property
    def fitted_(self) -> FittedModel:
        return replace(
            super().fitted_,
            certificate=self.certificate_,
            row_coefficients=vars(self).get("dual_coef_"),
            cost=self._last_cost,
            fingerprint=self._fingerprint,
            route=self._route,
        )

    def install(self, fitted: FittedModel) -> Self:
        self.certificate_, self._last_cost, self._fingerprint = fitted.certificate, fitted.cost, fitted.fingerprint
        self.dual_coef_, self._route = fitted.row_coefficients, fitted.route
        if fitted.row_coefficients is None:
            del self.dual_coef_
        return super().install(fitted)

    @abstractmethod
    def _targets(self, y: Any, sample_weight: Vector) -> tuple[Array, Array]:
        """What is to be learned from each row, and its weight. Either may have a column for each problem."""

    @abstractmethod
    def _statements(self, targets: Array, weights: Array) -> list[Statement]: ...

    @property
    def _cost(self) -> float:
        """C, which the one-class problem lacks."""
        return getattr(self, "C", 1.0)

    @property
    def _l1(self) -> bool:
        return False

    def _design(self, X: Rows, threads: int) -> Design:
        return without_empty_columns(design_of(X, self._scaling, threads))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
        y : array of shape (n_samples,) or (n_samples, n_outputs)
            Labels or targets. Several columns are a multilabel indicator matrix, or several targets.
        sample_weight : array of shape (n_samples,), optional
            A weight of 2 counts a row twice, and a weight of 0 leaves it out.
        """
        with self._all_or_nothing(), single_threaded_blas():
            check_parameters(self)
            check_memory(self, X)
            device, (X, y, sample_weight) = device_for(self, X), map(to_host, (X, y, sample_weight))
            X = sharded_rows(self, X) if on_cluster(X) else checked_rows(self, X, fitting=True)
            count = X.shape[0]
            targets, weights = self._targets(y, checked_weights(sample_weight, count))
            fingerprint = None if self._only_scored else fingerprint_of(None, X, targets, weights, self.n_jobs)
            kept = None
            if not (present := weights > 0 if weights.ndim == 1 else weights.any(axis=1)).all():
                kept = np.flatnonzero(present)
                X, targets, weights = subset_of(X, kept), targets[kept], weights[kept]
            statements = self._statements(targets, weights)
            threads = thread_count(self.n_jobs) if X.size * min(len(statements), _SHARED) > _ONE_THREAD else 1
            with np.errstate(all="ignore"):
                design = DeviceDesign.on(device, self._design(X, threads))
                if not design.typical_square < 1e150:
                    raise overflow_error()
            parts = self._solved(design, statements, kept, threads)
            self.install(replace(self._record(design, parts, kept, count), fingerprint=fingerprint))
            if not self.certificate_.converged:
                worst = max(parts, key=lambda part: part.certificate.kkt_violation)
                warnings.warn(advice(worst.status, self.certificate_, self.tol, self.max_iter), ConvergenceWarning, 2)
            self._finish(X, targets, weights, kept, threads, device)
        return self

    def _finish(
        self, X: Rows, targets: Array, weights: Array, kept: Indices | None, threads: int, device: Device | None
    ) -> None:
        """Set what is particular to the estimator, given the rows that have weight and their positions."""

    def _refitted(
        self, X: Rows, targets: Array, weights: Array, kept: Indices, threads: int, device: Device | None
    ) -> Hyperplane:
        """The model of the training rows `kept`, starting from the fitted one, which stays as it is."""
        design = DeviceDesign.on(device, self._design(X, threads))
        parts = self._solved(design, self._statements(targets, weights), kept, threads, refit=True)
        return Hyperplane(*hyperplane(design, np.concatenate([part.weights for part in parts])))

    def _solved(
        self, design: Design, statements: list[Statement], kept: Indices | None, threads: int, refit: bool = False
    ) -> list[_Part]:
        tol, warm = max(float(self.tol), _REFIT_TOL * refit), refit or self.warm_start
        goal = Goal(tol, tol, sys.maxsize if self.max_iter < 0 else self.max_iter)

        def start_of(number: int, problem: Problem) -> Start | None:
            return self._last_solution(design, problem, number, len(statements), kept) if warm else None

        def goal_of(number: int) -> Goal:
            return replace(goal, report=partial(report, number))

        with progress_bar(type(self).__name__, len(statements), bool(self.verbose) and not refit) as report:
            return solve_each(design, statements, goal_of, start_of, _Part.of, self._l1, threads)

    def _last_solution(
        self, design: Design, problem: Problem, number: int, problems: int, kept: Indices | None
    ) -> Start | None:
        """Where the last fit ended, if its problems match. Rows that it did not have start at zero."""
        outputs = problem.classes if isinstance(problem, CrammerSingerProblem) else problems
        if "dual_coef_" not in vars(self) or self._weights().shape != (outputs, self.n_features_in_):
            return None
        own, last = slice(number, number + outputs // problems), self.dual_coef_
        weights = weights_of(design, dense(self._weights()[own]), (self.intercept_ + np.zeros(outputs))[own])
        rows = np.arange(design.count) if kept is None else kept
        beta = np.zeros((len(weights), max(last.shape[1], rows[-1] + 1)))
        for one, (start, stop) in zip(beta, pairwise(last.indptr[own.start : own.stop + 1]), strict=True):
            one[last.indices[start:stop]] = last.data[start:stop] * (self._cost / (self._last_cost or self._cost))
        if isinstance(problem, CrammerSingerProblem):
            return Start(weights, beta[:, rows])
        return Start(weights[0], problem.clipped(beta[0, rows]))

    def _record(self, design: Design, parts: Sequence[_Part], kept: Indices | None, count: int) -> FittedModel:
        certificate = Certificate.combine([part.certificate for part in parts])
        if not isfinite(certificate.objective + certificate.duality_gap):
            raise overflow_error()
        coef, intercept = hyperplane(design, np.concatenate([part.weights for part in parts]))
        support = [rows for part in parts for rows in part.support]
        rows, starts = np.concatenate(support), np.cumsum([0, *map(len, support)])
        entries = np.concatenate([beta for part in parts for beta in part.beta]), rows if kept is None else kept[rows]
        return FittedModel(
            decision=Hyperplane(coef, intercept + 0.0),
            classes=self._classes,
            certificate=certificate,
            iterations=np.array([max(part.iterations for part in parts)]),
            row_coefficients=sparse.csr_array((*entries, starts), (len(coef), count)),
            cost=self._cost,
            route=tuple(dict.fromkeys(str(method) for part in parts for method in part.route)),
        )
