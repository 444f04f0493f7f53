"""A kernel model as LIBSVM lays it out, in files and inside scikit-learn, and what it decides."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.matrices.kernels.kernel import Kernel
from margrave.matrices.rows import WIDEST
from margrave.models.build import model_of
from margrave.models.calibration import Calibration
from margrave.models.expansion import Expansion, PrecomputedExpansion
from margrave.models.imported import LibsvmCalibration, Order
from margrave.models.model import Model
from margrave.models.voting import pairs_of
from margrave.problems.merging import Coefficients

# In the order of the flags -s and -t.
TYPES = "c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr"
KERNELS = {"linear": "linear", "polynomial": "poly", "rbf": "rbf", "sigmoid": "sigmoid", "precomputed": "precomputed"}
# The parameters that a file gives for each kernel.
PARAMETERS = {"rbf": ("gamma",), "sigmoid": ("gamma", "coef0"), "poly": ("degree", "gamma", "coef0")}


@dataclass(frozen=True)
class ModelLayout:
    """Each problem's decision value is Σ coefficient × K − rho. A classifier has one for each pair of `labels`.

    Its vectors go class by class, `counts` of each, and have a coefficient against each other class.
    """

    svm_type: str
    kernel: Kernel
    vectors: Rows
    # The vectors' places among the training rows, which are all that a precomputed kernel has of them.
    support: Indices
    coefficients: Array
    rho: Vector
    labels: Array | None = None
    counts: Indices | None = None
    # The first class of a pair has the probability 1 / (1 + exp(A × value + B)).
    # A regressor's A is its Laplace scale.
    prob_a: Vector = field(default_factory=lambda: np.empty(0))
    prob_b: Vector = field(default_factory=lambda: np.empty(0))
    # The index that a file gives the first column.
    base: int = 1

    @property
    def terms(self) -> Coefficients:
        """The coefficients that are not zero, each with its problem and its place among the vectors."""
        return terms_of(self.coefficients.T, self.counts)

    @cached_property
    def order(self) -> Order | None:
        return None if self.labels is None else Order(np.unique(self.labels, return_inverse=True)[1])

    @cached_property
    def as_ours(self) -> tuple[Coefficients, Vector]:
        """The terms and the intercepts, with a classifier's pairs in our order and with our signs."""
        terms = self.terms
        if self.order is None:
            return terms, -self.rho
        problems, signs = self.order.pairs
        own = problems[terms.problems]
        turn = own.argsort(kind="stable")
        values = terms.values * signs[terms.problems]
        return Coefficients(own[turn], terms.rows[turn], values[turn]), (-self.rho * signs)[problems.argsort()]

    def decision(self, vectors: Rows, places: Indices) -> Model:
        """Our decision functions, over `vectors`, which are those of the layout at `places`."""
        terms, intercepts = self.as_ours
        if self.svm_type == "one_class":  # LIBSVM counts a row on the boundary as outside.
            intercepts = np.nextafter(intercepts, -np.inf)
        model = model_of(self.kernel, vectors, places, terms, intercepts)
        if isinstance(model, PrecomputedExpansion):
            return replace(model, support=self.support[places])
        if isinstance(model, Expansion) and self.kernel.name == "linear" and vectors.shape[1] <= WIDEST:
            return model.hyperplane()
        return model

    def calibration(self, from_file: bool) -> Calibration | None:
        """A classifier's sigmoids, if it has any. scikit-learn couples even a single pair, unlike LIBSVM."""
        if self.order is None or not len(self.prob_a):
            return None
        (problems, signs), binary = self.order.pairs, len(self.rho) == 1
        slopes, offsets = -self.prob_a[problems.argsort()], (-self.prob_b * signs)[problems.argsort()]
        if binary and from_file:
            return Calibration("binary", slopes, offsets)
        return LibsvmCalibration("binary" if binary else "ovo", slopes, offsets, self.order)


def terms_of(coefficients: Array, counts: Indices | None) -> Coefficients:
    """`coefficients` has a row for each problem; or, for vectors that go class by class, for each other class."""
    problems, places = coefficients.nonzero()
    values = coefficients[problems, places]
    if counts is not None:
        classes = len(counts)
        pairs = np.zeros((classes, classes), np.intp)
        pairs[*pairs_of(classes)] = np.arange(classes * (classes - 1) // 2)
        own = np.arange(classes).repeat(counts)[places]
        problems = (pairs + pairs.T)[own, problems + (problems >= own)]
    return Coefficients(problems, places, values)
