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

from margrave.arrays import Array, Rows, Vector, row_count
from margrave.estimators.advice import advice, overflow_error
from margrave.estimators.kernel.fitted import KernelModel
from margrave.estimators.kernel.solved import Outcome, Solved
from margrave.estimators.kernel.training import Targets, TrainingSet
from margrave.estimators.lineage import fingerprint_of
from margrave.estimators.validation.cluster import on_cluster, sharded_rows
from margrave.estimators.validation.devices import device_for
from margrave.estimators.validation.inputs import checked_weights
from margrave.estimators.validation.kernels import check_not_negative, is_supplied, kernel_for, rows_for_kernel
from margrave.estimators.validation.memory import check_memory
from margrave.estimators.validation.parameters import check_parameters
from margrave.matrices.gram.base import Gram
from margrave.matrices.kernels.kernel import NON_NEGATIVE_KERNELS
from margrave.matrices.rows import WIDEST
from margrave.models.build import by_class, by_problem, model_of, support_vectors_of
from margrave.models.expansion import Expansion
from margrave.models.fitted import FittedModel, Support
from margrave.models.warm_start import Start
from margrave.problems.merging import Merger
from margrave.runtime.device import to_host
from margrave.runtime.progress import progress_bar
from margrave.solvers.certificate import Status
from margrave.solvers.kernel.batch import Job, solve_all
from margrave.solvers.kernel.solution import Solution, ridge_rescaling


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

    @abstractmethod
    def _targets(self, y: Any, sample_weight: Vector) -> Targets: ...

    @abstractmethod
    def _jobs(self, targets: Targets, merger: Merger, gram: Gram) -> list[Job]: ...

    @abstractmethod
    def _outcome(self, number: int, solution: Solution) -> Outcome: ...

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
            start = self._fitted.start if self.warm_start and self.__sklearn_is_fitted__() else None
            training = self._prepare(X, y, sample_weight)
            solved = self._solve(training, start)
            self._warn_if_short(solved)
            self._adopt(training, solved)
            if not self._only_scored:
                targets = training.targets
                fingerprint = fingerprint_of(
                    self.kernel, training.X, targets.values, targets.weights, matrix=training.gram.matrix
                )
                self.install(replace(self._fitted, fingerprint=fingerprint))
        return self

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        """Check the parameters and the input, and record its columns and classes."""
        check_parameters(self)
        self._uninstall()
        self.__dict__.pop("compression_", None)
        check_memory(self, X)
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
        settings = training.settings(self, screening=self._soft_margin)
        with progress_bar(type(self).__name__, len(jobs), bool(self.verbose)) as report:
            solutions = solve_all(training.gram, jobs, settings, training.threads, report)
        return self._interpret(solutions)

    def _interpret(self, solutions: Sequence[Solution]) -> Solved:
        if not all(isfinite(solution.certificate.objective) for solution in solutions):
            raise overflow_error()
        if (
            self._squared
            and isfinite(getattr(self, "C", 1.0))
            and any(one.status is Status.UNBOUNDED for one in solutions)
        ):
            raise ValueError(
                "A squared loss has no minimum with this kernel, which is not positive semi-definite on these rows. "
                "Use another kernel, a lower C, or the default loss."
            )
        return Solved.of([self._outcome(number, solution) for number, solution in enumerate(solutions)])

    def _adopt(self, training: TrainingSet, solved: Solved) -> None:
        """Build the record of the fit, and install it."""
        X, targets, kernel, landmarks = training.X, training.targets, training.kernel, training.landmarks
        found, problems, count = solved.start, len(solved.intercepts), len(targets.values)
        if self._squared:
            shared = training.merger.shared_in_proportion(found.coefficients, targets.weights)
        else:
            shared = training.merger.shared(
                found.coefficients, targets.weights, found.costs, getattr(self, "quantile", None)
            )
        terms, row_coefficients = training.terms(found.coefficients, problems), None
        if landmarks is None:
            rows, dual_coef, counts = by_class(shared, problems, self._classes, targets.values)
            convex = solved.certificate.convex and training.gram.is_convex(rows)
            certificate = replace(solved.certificate, convex=convex)
        else:  # Every landmark counts in every problem, so no class has any of its own.
            rows, dual_coef, counts = by_problem(terms, problems)
            row_coefficients = sparse.csr_array((shared.values, (shared.problems, shared.rows)), (problems, count))
            certificate = replace(solved.certificate, convex=True, landmarks=len(landmarks))
        vectors = support_vectors_of(kernel, X, rows)
        as_sparse = sparse.issparse(vectors) and kernel.name != "callable"
        support = Support(
            kernel=kernel.function,
            gamma=kernel.gamma,
            training_shape=getattr(X, "shape", (count,)),
            rows=rows.astype(np.int32),
            counts=counts.astype(np.int32),
            vectors=vectors,
            coefficients=_as_csr(type(vectors), dual_coef) if as_sparse else dual_coef,
            intercepts=solved.intercepts,
            margins=solved.margins,
            norms=np.sqrt(np.maximum(found.quadratics, 0.0)),
        )
        fitted = FittedModel(
            decision=model_of(kernel, vectors, rows, terms, solved.intercepts),
            classes=self._classes,
            support=support,
            certificate=certificate,
            iterations=np.minimum(solved.steps, np.iinfo(np.int32).max).astype(np.int32),
            row_coefficients=row_coefficients,
            start=found if landmarks is None else None,
            route=tuple(map(str, solved.route)),
        )
        self.install(self._completed(fitted, training, solved))

    def _completed(self, fitted: FittedModel, training: TrainingSet, solved: Solved) -> FittedModel:
        """The record with what is particular to the estimator. A linear kernel's sum collapses to one dot product."""
        if self.kernel != "linear" or self.n_features_in_ > WIDEST:
            return fitted
        assert isinstance(fitted.decision, Expansion)
        assert fitted.support is not None
        hyperplane = fitted.decision.hyperplane(solved.weights)
        return replace(fitted, decision=hyperplane, support=replace(fitted.support, intercepts=hyperplane.intercepts))

    @property
    def _squared(self) -> bool:
        return "square" in getattr(self, "loss", "")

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
        if self._squared:
            return ridge_rescaling(quadratic, objective, cost / old_cost)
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
