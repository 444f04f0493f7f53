"""A kernel fit's training set, which is prepared once however many problems are solved on it."""

from dataclasses import dataclass

import numpy as np

from margrave.arrays import Array, Indices, Rows
from margrave.estimators.advice import overflow_error
from margrave.estimators.kernel.landmarks import approximated
from margrave.estimators.svm import SVM
from margrave.estimators.validation.kernels import check_kernel_matrix, is_supplied
from margrave.matrices.gram.base import Gram
from margrave.matrices.gram.build import gram_of
from margrave.matrices.kernels.kernel import Kernel
from margrave.problems.merging import Coefficients, Merger
from margrave.runtime.device import Device
from margrave.runtime.memory import cache_bytes
from margrave.runtime.threads import thread_count
from margrave.solvers.kernel.settings import Settings

# On no more distinct rows than this, solving far past `tol` costs next to nothing.
POLISHED_ROWS = 400


@dataclass(frozen=True)
class Targets:
    """What is to be learned from each row, and its weight. Either may have a column for each problem."""

    values: Array
    weights: Array

    @property
    def used(self) -> Array:
        """Whether each row has weight in any problem."""
        return (self.weights if self.weights.ndim == 1 else self.weights.max(axis=1)) > 0


@dataclass(frozen=True)
class TrainingSet:
    """Checked rows with their kernel matrix: all of a fit that does not depend on C, ν or ε. `memory` is in bytes."""

    X: Rows
    targets: Targets
    kernel: Kernel
    gram: Gram
    merger: Merger
    threads: int
    memory: int
    # Rows whose targets helped to choose the landmarks, so that no fold leaves them wholly out.
    consulted: Indices | None = None

    @staticmethod
    def of(estimator: SVM, X: Rows, targets: Targets, kernel: Kernel, device: Device | None = None) -> "TrainingSet":
        threads, memory = thread_count(estimator.n_jobs), cache_bytes(estimator.cache_size)
        gram = gram_of(kernel, X, threads, memory, device, in_place=estimator.n_landmarks is not None)
        if gram.matrix is not None:
            check_kernel_matrix(gram.matrix)
            if callable(kernel.function):  # Its matrix counts against the cache, but leaves room for blocks.
                memory = max(memory - gram.matrix.nbytes, memory // 4)
        if not gram.worst_rounding + gram.max_norm < 1e150:
            raise overflow_error()
        merger = Merger(None) if is_supplied(kernel.function) else Merger.of(X, targets.values, targets.used)
        consulted = None
        if estimator.n_landmarks is not None:
            weights = merger.merged(targets.weights.reshape(len(targets.values), -1).mean(axis=1))
            gram, consulted = approximated(gram, targets.values, weights, int(estimator.n_landmarks), memory // 4)
        return TrainingSet(X, targets, kernel, gram, merger, threads, memory, consulted)

    @property
    def landmarks(self) -> Indices | None:
        """The rows through which the kernel is approximated, if it is."""
        return None if self.gram.nystrom is None else self.gram.nystrom.landmarks

    @property
    def unseen(self) -> Targets:
        """The targets, with no weight on the rows that were `consulted`."""
        if self.consulted is None:
            return self.targets
        weights = self.targets.weights.copy()
        weights[self.consulted if self.merger.first is None else np.isin(self.merger.first, self.consulted)] = 0.0
        return Targets(self.targets.values, weights)

    def terms(self, coefficients: Coefficients, count: int) -> Coefficients:
        """The rows that each of `count` decision functions is a sum over, given the rows' own `coefficients`."""
        if (gram := self.gram.nystrom) is None:
            return coefficients
        values = gram.expansion(np.array([gram.rmatvec(*coefficients.of(problem)) for problem in range(count)]))
        problems = np.arange(len(values)).repeat(gram.rank)
        return Coefficients(problems, np.tile(gram.landmarks, len(values)), values.ravel())

    def settings(self, estimator: SVM, screening: bool = False) -> Settings:
        """What the estimator's parameters ask of the solver on these rows."""
        small = int(np.count_nonzero(self.merger.merged(self.targets.used))) <= POLISHED_ROWS
        max_iter = None if estimator.max_iter < 0 else int(estimator.max_iter)
        return Settings(float(estimator.tol), max_iter, estimator.shrinking, self.memory, small, screening)
