"""How a model that LIBSVM trained differs from ours: its order of classes, its probabilities, its lack of a width."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import expit

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.compiled.kernel.coupling import sweep_shares
from margrave.models.calibration import MAX_PAIR_PROBABILITY, Calibration
from margrave.models.expansion import CallableExpansion, Expansion, PrecomputedExpansion
from margrave.models.hyperplane import Hyperplane
from margrave.models.model import Model
from margrave.models.voting import Errors, Rule, by_votes, pairs_of


@dataclass(frozen=True)
class Order:
    """The positions of the sorted classes, in the order that LIBSVM has them. It decides ties."""

    classes: Indices

    @cached_property
    def pairs(self) -> tuple[Indices, Vector]:
        """For each of LIBSVM's pairs, which of our problems it is, and the sign that turns one into the other."""
        count = len(self.classes)
        first, second = self.classes[pairs_of(count)]
        low, high = np.minimum(first, second), np.maximum(first, second)
        # Our pairs are positive for the lower class, but a binary problem for the higher.
        signs = np.where((first < second) == (count > 2), 1.0, -1.0)
        return low * (2 * count - low - 1) // 2 + high - low - 1, signs

    def by_votes(self, values: Array, errors: Errors | None) -> tuple[Array, Array | None]:
        """The `Rule` of LIBSVM: a value of zero goes to the later class, and a tied vote to the earlier."""
        problems, signs = self.pairs
        choices, certain = by_votes(values[problems] * signs[:, None], errors and (errors[0], errors[1][problems]))
        return self.classes[choices], certain


@dataclass(frozen=True)
class Source:
    """What an imported estimator keeps of its source, until it is fitted again."""

    order: Order | None = None
    # A model file does not say how many columns there were: any past its last are zero in every support vector.
    open_width: bool = False
    # Of a regressor's errors, if LIBSVM estimated it.
    laplace_scale: float | None = None


def from_libsvm_file(model: object) -> bool:
    """Whether this is an estimator that was read from a model file of LIBSVM's."""
    fitted = getattr(model, "fitted_", None)
    return fitted is not None and fitted.open_width


@dataclass(frozen=True)
class LibsvmCalibration(Calibration):
    """Couples the pairs as LIBSVM does, by an iteration that stops a few thousandths short of the exact answer."""

    order: Order

    def log_probabilities(self, values: Array) -> Array:
        problems, signs = self.order.pairs
        logits = (values.reshape(len(values), -1) * self.slopes + self.offsets).take(problems, axis=1) * signs
        shares = np.empty((len(values), len(self.order.classes)))
        sweep_shares(expit(logits).clip(1 - MAX_PAIR_PROBABILITY, MAX_PAIR_PROBABILITY), shares)
        return np.log(shares / shares.sum(axis=1, keepdims=True))[:, self.order.classes.argsort()]


def norms_of(model: Model) -> Vector:
    """‖w‖ of each problem, or NaN for a precomputed kernel, whose values among the vectors are not kept."""
    if isinstance(model, Hyperplane):
        return _lengths(model.weights)
    assert isinstance(model, Expansion | CallableExpansion | PrecomputedExpansion)
    if isinstance(model, PrecomputedExpansion) or not model.coefficients.nnz:
        return np.full(len(model.intercepts), np.nan if model.coefficients.nnz else 0.0)
    sums = model.values(model.vectors, None).T - model.intercepts
    return np.sqrt(np.maximum(model.coefficients.multiply(sums).sum(axis=0), 0.0))


def _lengths(X: Rows) -> Vector:
    return np.sqrt(sparse.csr_array(X).power(2).sum(axis=1))


def resized(X: Rows, width: int) -> sparse.csr_array:
    """CSR rows with empty columns added."""
    return sparse.csr_array((X.data, X.indices, X.indptr), (X.shape[0], width))


@dataclass(frozen=True)
class OpenExpansion(Expansion):
    """An RBF expansion that also takes rows wider than its vectors. The further columns add to every distance."""

    @cached_property
    def _wider(self) -> Expansion:
        wider = resized(sparse.csr_array(self.vectors), self.vectors.shape[1] + 1)
        return Expansion(self.kernel, wider, self.coefficients, self.intercepts)

    def _folded(self, X: Rows) -> Rows:
        """`X` with one column in place of all the further ones: their length."""
        X, width = sparse.csr_array(X, dtype=np.float64), self.vectors.shape[1]
        return sparse.hstack([X[:, :width], sparse.csr_array(_lengths(X[:, width:])[:, None])], format="csr")

    def values(self, X: Rows, n_jobs: int | None) -> Array:
        if X.shape[1] == self.vectors.shape[1]:
            return super().values(X, n_jobs)
        return self._wider.values(self._folded(X), n_jobs)

    def decide(self, X: Rows, rule: Rule, n_jobs: int | None) -> Array:
        if X.shape[1] == self.vectors.shape[1]:
            return super().decide(X, rule, n_jobs)
        return self._wider.decide(self._folded(X), rule, n_jobs)
