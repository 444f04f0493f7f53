"""The fit that all kernel estimators share: checked input, problems, solutions, fitted model."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from math import isfinite
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from margrave.arrays import Array, Indices, Rows, Vector, row_count
from margrave.estimators.advice import advice, overflow_error
from margrave.estimators.kernel.fitted import KernelModel
from margrave.estimators.kernel.solved import Outcome, Solved, Start
from margrave.estimators.kernel.training import Targets, TrainingSet
from margrave.estimators.lineage import fingerprint_of
from margrave.estimators.validation.cluster import on_cluster, sharded_rows
from margrave.estimators.validation.devices import device_for
from margrave.estimators.validation.inputs import checked_weights
from margrave.estimators.validation.kernels import check_not_negative, is_supplied, kernel_for, rows_for_kernel
from margrave.estimators.validation.memory import check_room
from margrave.estimators.validation.parameters import check_parameters
from margrave.matrices.gram.base import Gram
from margrave.matrices.gram.computed import ComputedGram
from margrave.matrices.kernels.kernel import NON_NEGATIVE_KERNELS
from margrave.matrices.rows import WIDEST
from margrave.models.build import model_of, places_in, support_of, support_vectors_of
from margrave.models.expansion import Expansion
from margrave.models.fingerprint import Fingerprint
from margrave.problems.merging import Coefficients, Merger
from margrave.runtime.device import to_host
from margrave.runtime.progress import progress_bar
from margrave.solvers.kernel.batch import Job, solve_all
from margrave.solvers.kernel.nearby import MANY_ROWS
from margrave.solvers.kernel.solution import Solution


class KernelSVM(KernelModel, ABC):
    """A subclass reads its targets, states its problems, and says what a solution means."""

    # Whether moving every row by one vector leaves the linear kernel's problem as it is.
    _centred: ClassVar[bool] = True
    _soft_margin: ClassVar[bool] = False

    tol: float
    max_iter: int
    shrinking: bool
    cache_size: float | None
    verbose: bool
    warm_start: bool
    n_landmarks: int | None
    _last: Start
    _fingerprint: Fingerprint | None = None

    @abstractmethod
    def _targets(self, y: Any, sample_weight: Vector) -> Targets: ...

    @abstractmethod
    def _jobs(self, targets: Targets, merger: Merger, gram: Gram) -> list[Job]: ...

    @abstractmethod
    def _outcome(self, number: int, solution: Solution) -> Outcome: ...

    def _arrange(self, shared: Coefficients, targets: Targets, problems: int) -> tuple[Indices, Array, Array]:
        """`support_`, `dual_coef_` and `n_support_`. Unless overridden: a row of coefficients for each problem."""
        support = support_of(shared)
        dual_coef = np.zeros((problems, len(support)))
        dual_coef[shared.problems, places_in(support, shared.rows)] = shared.values
        return support, dual_coef, np.array([len(support)])

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
            With `kernel="precomputed"`, the (n_samples, n_samples) kernel matrix. With a callable kernel,
            any sequence of rows that it accepts.
        y : array of shape (n_samples,) or (n_samples, n_outputs)
            Labels or targets. Several columns are a multilabel indicator matrix, or several targets.
        sample_weight : array of shape (n_samples,), optional
            A weight of 2 counts a row twice, and a weight of 0 leaves it out.
        """
        return self._fit(X, y, sample_weight)

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        """Each public `fit` calls this, so that warnings are as far from the user's line in all."""
        with self._all_or_nothing():
            training = self._prepare(X, y, sample_weight)
            solved = self._solve(training, vars(self).get("_last") if self.warm_start else None)
            self._warn_if_short(solved)
            self._adopt(training, solved)
            if not self._only_scored:
                targets = training.targets
                self._fingerprint = fingerprint_of(self.kernel, training.X, targets.values, targets.weights)
        return self

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        """Check the parameters and the input, and record its columns and classes."""
        check_parameters(self)
        self.__dict__.pop("_source", None)
        self.__dict__.pop("compression_", None)
        check_room(self, X)
        device = device_for(self, X)
        X, y, sample_weight = self._training_rows(to_host(X)), to_host(y), to_host(sample_weight)
        sample_weight = checked_weights(sample_weight, row_count(X))
        targets = self._targets(y, sample_weight)
        kernel = kernel_for(self, X, sample_weight * targets.used, self._centred and self.n_landmarks is None)
        return TrainingSet.of(self, X, targets, kernel, device)

    def _solve(self, training: TrainingSet, guess: Start | None = None) -> Solved:
        """Solve each problem with the present parameters. Nothing on the estimator changes."""
        jobs = self._jobs(training.targets, training.merger, training.gram)
        if guess is not None and len(guess.costs) == len(jobs):
            count = len(training.targets.values)
            jobs = [self._warmed(job, guess, problem, count) for problem, job in enumerate(jobs)]
        # A large two-class fit notes how far out its rows lie, which lets `forget` and `update` pass most of them by.
        clearance = self._soft_margin and len(jobs) == 1 and jobs[0].size >= MANY_ROWS
        settings = training.settings(self, clearance=clearance and type(training.gram) is ComputedGram)
        with progress_bar(type(self).__name__, len(jobs), bool(self.verbose)) as report:
            solutions = solve_all(training.gram, jobs, settings, training.threads, report)
        return self._interpret(solutions)

    def _interpret(self, solutions: Sequence[Solution]) -> Solved:
        if not all(isfinite(solution.certificate.objective) for solution in solutions):
            raise overflow_error()
        return Solved.of([self._outcome(number, solution) for number, solution in enumerate(solutions)])

    def _adopt(self, training: TrainingSet, solved: Solved) -> None:
        """Set the fitted attributes."""
        X, targets, kernel = training.X, training.targets, training.kernel
        found, problems, quantile = solved.start, len(solved.intercepts), getattr(self, "quantile", None)
        shared = training.merger.shared(found.coefficients, targets.weights, found.costs, quantile)
        terms = training.terms(found.coefficients, problems)
        if training.landmarks is None:
            support, dual_coef, n_support = self._arrange(shared, targets, problems)
            self._last = found
            self.__dict__.pop("row_coef_", None)
        else:  # Every landmark counts in every problem, so no class has any of its own.
            support, dual_coef, n_support = KernelSVM._arrange(self, terms, targets, problems)
            places = shared.problems, shared.rows
            self.row_coef_ = sparse.csr_array((shared.values, places), shape=(problems, len(targets.values)))
            self.__dict__.pop("_last", None)
        self.support_, self.n_support_ = support.astype(np.int32), n_support.astype(np.int32)
        self.support_vectors_ = support_vectors_of(kernel, X, support)
        as_sparse = sparse.issparse(self.support_vectors_) and kernel.name != "callable"
        self.dual_coef_ = _as_csr(type(self.support_vectors_), dual_coef) if as_sparse else dual_coef
        self.shape_fit_ = getattr(X, "shape", (len(targets.values),))
        self.gamma_ = self._gamma = kernel.gamma
        self._fitted_kernel = kernel.function
        self.intercept_ = solved.intercepts
        self._model = model_of(kernel, self.support_vectors_, support, terms, self.intercept_)
        self._record(solved, kernel.convex and not training.gram.shows_indefinite(support), training.landmarks)
        self._finish(training.gram, solved)

    def _finish(self, gram: Gram, solved: Solved) -> None:
        """Set what is particular to the estimator. A linear kernel's sum collapses to one dot product."""
        if self.kernel == "linear" and self.n_features_in_ <= WIDEST:
            assert isinstance(self._model, Expansion)
            self._model = self._model.hyperplane(solved.weights)
            self.intercept_ = self._model.intercepts

    def _record(self, solved: Solved, convex: bool, landmarks: Indices | None) -> None:
        self.certificate_ = solved.certificate if convex else replace(solved.certificate, convex=False)
        if landmarks is not None:
            self.certificate_ = replace(self.certificate_, convex=True, landmarks=len(landmarks))
        self.fit_status_ = int(not self.certificate_.converged)
        self._steps = np.minimum(solved.steps, 2**31 - 1).astype(np.int32)
        self._norms, self._margins = np.sqrt(np.maximum(solved.start.quadratics, 0.0)), solved.margins

    def _warn_if_short(self, solved: Solved) -> None:
        if not solved.certificate.converged:
            message = advice(solved.status, solved.certificate, self.tol, self.max_iter)
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _warmed(self, job: Job, last: Start, problem: int, count: int) -> Job:
        """The job, starting from an earlier solution of its `problem` on the first `count` rows."""
        rows, values = last.coefficients.of(problem)
        scaled = values * self._rescaling(last.costs[problem], last.quadratics[problem], last.objectives[problem])
        return replace(job, guess=(rows[rows < count], scaled[rows < count]), earlier=last.earlier)

    def _rescaling(self, old_cost: float, quadratic: float, objective: float) -> float:
        """The factor on earlier coefficients that best suits the present C. The solver clips them to its bounds."""
        cost, old_cost = getattr(self, "C", 1.0), float(old_cost)
        if hasattr(self, "nu"):  # Their sums are fixed, in proportion to the bound.
            return cost / old_cost
        if cost <= old_cost or quadratic <= 0:
            return 1.0
        # The objective is least at this multiple of them, which is 1 if the old bound held none back.
        return min(0.5 - objective / quadratic, cost / old_cost)

    def _training_rows(self, X: Any) -> Rows:
        if not is_supplied(self.kernel) and on_cluster(X):
            return sharded_rows(self, X, check_not_negative if self.kernel in NON_NEGATIVE_KERNELS else None)
        if self.kernel == "precomputed" and isinstance(X, np.ndarray) and np.isfortran(X) and X.T.shape == X.shape:
            X = X.T  # A kernel matrix is symmetric, and this order needs no copy.
        return rows_for_kernel(self, self.kernel, X, fitting=True)


def _as_csr(kind: Any, matrix: Array) -> Rows:
    """`kind(matrix)`, without the detour through coordinates that outweighs a small fit."""
    rows, columns = matrix.nonzero()
    starts = rows.searchsorted(np.arange(len(matrix) + 1))
    return kind((matrix[rows, columns], columns.astype(np.int32), starts.astype(np.int32)), shape=matrix.shape)
