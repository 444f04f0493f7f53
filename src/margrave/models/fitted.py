"""The record of a fitted SVM. Fitting, loading, importing and compressing each build one, and all else reads it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import isnan, sqrt
from typing import Any

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Rows, Vector
from margrave.models.calibration import Calibration
from margrave.models.drift_reference import DriftReference
from margrave.models.expansion import Expansion
from margrave.models.fingerprint import Fingerprint
from margrave.models.imported import OpenExpansion, Source, norms_of
from margrave.models.model import Model
from margrave.models.warm_start import Start, StreamState
from margrave.solvers.certificate import UNCERTIFIED, Certificate


@dataclass(frozen=True)
class Classes:
    """A classifier's labels, the factor on each, and how they are split into binary problems."""

    labels: Array
    # For multilabel targets, a pair of factors for each label.
    weights: Array
    # "binary", "ovo", "ovr" or "multilabel".
    scheme: str


@dataclass(frozen=True)
class Support:
    """A kernel model's support vectors and their coefficients, laid out as in scikit-learn."""

    kernel: str | Callable[[Any, Any], Any]
    gamma: float
    training_shape: tuple[int, ...]
    # The vectors' positions among the training rows, and their number in each class.
    rows: Array
    counts: Array
    vectors: Rows
    coefficients: Rows
    intercepts: Vector
    # For each problem, the width of its margin times ‖w‖.
    margins: Vector
    # For each problem ‖w‖, if it is known without evaluating the kernel.
    norms: Vector | None = None

    @property
    def offsets(self) -> Vector:
        """LIBSVM's ρ."""
        return -self.intercepts


@dataclass(frozen=True)
class Sphere:
    """What `SVDD` needs beside its kernel expansion."""

    squared_radius: float
    coefficient_sum: float
    # K(x, x), if it is the same for every training row.
    constant_diagonal: float | None

    @property
    def radius(self) -> float:
        return sqrt(max(self.squared_radius, 0.0))

    @property
    def offset(self) -> Vector:
        return np.array([-self.squared_radius])


@dataclass(frozen=True, repr=False)
class FittedModel:
    """All that a fitted SVM knows, apart from its parameters and its columns.

    An estimator gives its record as `fitted_`, and takes a new one through `install`. A field is None where it does
    not apply: a linear model has no `support`, and only a classifier has `classes`.
    """

    decision: Model
    classes: Classes | None = None
    support: Support | None = None
    sphere: Sphere | None = None
    # The half-width of an `SVR`'s tube.
    epsilon: float | None = None
    calibration: Calibration | None = None
    drift_reference: DriftReference | None = None
    certificate: Certificate = UNCERTIFIED
    # A kernel model's SMO steps for each problem, or a linear model's one count.
    iterations: Array = field(default_factory=lambda: np.zeros(1, np.int32))
    # The methods that a kernel fit used, in order.
    route: tuple[str, ...] = ()
    # Each training row's dual coefficient in each problem, for a linear model or a fit on landmarks.
    row_coefficients: sparse.csr_array | None = None
    # What a later fit starts from: a kernel solution, the C of a linear model's `row_coefficients`, or a stream.
    start: Start | None = None
    cost: float | None = None
    stream: StreamState | None = None
    # Where the model comes from: the training set, or another library.
    fingerprint: Fingerprint | None = None
    source: Source | None = None

    @property
    def problems(self) -> int:
        """The number of binary problems or targets."""
        return len(self.decision.intercepts)

    @property
    def scheme(self) -> str | None:
        return None if self.classes is None else self.classes.scheme

    @property
    def kernel(self) -> str | Callable[[Any, Any], Any]:
        """The kernel of the fit, whatever `set_params` has said since."""
        return "linear" if self.support is None else self.support.kernel

    @property
    def training_rows(self) -> int | None:
        """How many rows the fit had, if the model keeps that."""
        if self.support is not None:
            return None if self.open_width else self.support.training_shape[0]
        return None if self.row_coefficients is None else self.row_coefficients.shape[1]

    @property
    def certified(self) -> bool:
        """False for a model that was imported, compressed or streamed."""
        return not isnan(self.certificate.objective)

    @property
    def status(self) -> int:
        """scikit-learn's `fit_status_`: 1 if the solver stopped short."""
        return int(self.certified and not self.certificate.converged)

    @property
    def open_width(self) -> bool:
        """Whether the model was read from a LIBSVM file, which does not give the number of columns."""
        return self.source is not None and self.source.open_width

    @cached_property
    def norms(self) -> Vector:
        """‖w‖ of each problem."""
        known = None if self.support is None else self.support.norms
        return norms_of(self.decision) if known is None else known

    def imported_from(self, source: Source) -> "FittedModel":
        """The model, deciding as its source does."""
        decision = self.decision
        if source.open_width and self.kernel == "rbf" and isinstance(decision, Expansion):
            decision = OpenExpansion(decision.kernel, decision.vectors, decision.coefficients, decision.intercepts)
        return replace(self, decision=decision, source=source)
