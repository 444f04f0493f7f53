"""`StructuredSVM`: scikit-learn's interface to the structured solver."""

import sys
import warnings
from copy import copy
from functools import partial
from math import isfinite
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from margrave.arrays import row_count, take
from margrave.estimators.advice import advice, overflow_error
from margrave.estimators.estimator import Estimator
from margrave.estimators.validation.inputs import checked_weights
from margrave.estimators.validation.parameters import LINEAR_CONSTRAINTS, check_parameters
from margrave.matrices.canonical import canonical
from margrave.runtime.blas import single_threaded_blas
from margrave.runtime.progress import progress_bar
from margrave.runtime.threads import thread_count
from margrave.solvers.linear.solution import Goal
from margrave.solvers.structured.frank_wolfe import StructuredSolution, solve
from margrave.structures.base import Structure
from margrave.structures.builtin import Builtin

_BRIEF_AIM = 1e-4  # The share of `tol` to which a fit goes on, if it is very quick.


class StructuredSVM(Estimator):
    """A linear SVM whose outputs are sequences, trees, segmentations, sets of labels or structures of your own.

    It minimises ½‖w‖² + C Σᵢ maxᵧ [loss(yᵢ, y) + w·φ(xᵢ, y) − w·φ(xᵢ, yᵢ)], where φ is the structure's joint feature.

    Parameters
    ----------
    structure : margrave.structures.Structure
        `Chain()`, `Tree()`, `Grid()`, `Graph()`, `MultiLabel()` or your own. It says what an example is.
    C : float, default=1.0
        The cost of an error, as in `LinearSVC(multi_class="crammer_singer")`. Text does best at 0.1 or less.
    tol : float, default=1.0
        The largest duality gap that counts as converged, as a percentage of the objective.
    max_iter : int, default=-1
        The most rounds, each of which decodes every example, and the hardest again; -1 leaves it to the solver.
    warm_start : bool, default=False
        Whether to go on from the last fit, after a change of parameters or with examples appended.
    n_jobs : int or None, default=None
        The threads that decode a built-in structure; None is all the cores. The results do not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    coef_ : array of shape (n_weights,)
        The weights, in the order of the structure's joint feature.
    structure_ : Structure
        The structure, with the labels and columns that it has learned.
    certificate_ : Certificate
        The primal objective and the duality gap. Its `exact_decoding` is False where decoding is approximate.
    n_iter_ : int
        The rounds that the fit took.

    Examples
    --------
    >>> from margrave.structures import Chain
    >>> X = [[[1, 0], [0, 0], [0, 0]], [[0, 1], [0, 0], [0, 0]]]  # Only the first position shows the label.
    >>> model = StructuredSVM(Chain()).fit(X, [["a", "a", "a"], ["b", "b", "b"]])
    >>> model.predict([[[0, 1], [0, 0]]])[0].tolist(), model.certificate_.converged
    (['b', 'b'], True)
    """

    _parameter_constraints: ClassVar = {**LINEAR_CONSTRAINTS, "structure": [Structure]}
    # Where a search with no grid starts.
    _usual_cost = 0.1

    structure: Structure
    C: float
    tol: float
    max_iter: int
    warm_start: bool
    n_jobs: int | None
    verbose: int

    def __init__(
        self,
        structure: Structure,
        C: float = 1.0,
        *,
        tol: float = 1.0,
        max_iter: int = -1,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._set_parameters(locals())

    def fit(self, X: Any, Y: Any, sample_weight: Any = None) -> Self:
        """Fit the model to a list of inputs and a list of their outputs.

        A `sample_weight` of 2 counts an example twice, and one of 0 leaves it out.
        """
        with self._all_or_nothing(), single_threaded_blas():
            check_parameters(self)
            X, Y = self._inputs(X, reset=True), _examples(Y, "Y")
            if not 0 < (count := row_count(X)) == row_count(Y):
                raise ValueError(f"X has {count} examples and Y has {row_count(Y)}. Give an output for each input.")
            weights = checked_weights(sample_weight, count)
            if not weights.all():
                X, Y, weights = (take(part, np.flatnonzero(weights)) for part in (X, Y, weights))
            self.structure_, examples = self.structure.training_examples(X, Y)
            start = vars(self).get("_resumable") if self.warm_start else None
            limit, tol = sys.maxsize if self.max_iter < 0 else self.max_iter, float(self.tol)
            with progress_bar(type(self).__name__, 1, bool(self.verbose)) as report, np.errstate(all="ignore"):
                goal = Goal(tol, _BRIEF_AIM * tol, limit, partial(report, 0))
                self._record(solve(examples, self.C * weights, goal, thread_count(self.n_jobs), start))
        return self

    def _inputs(self, X: Any, reset: bool) -> Any:
        """The examples. If X is a frame, or they are, the columns must be those of the first in training."""
        examples = _examples(X, "X")
        if reset:
            for name in ("feature_names_in_", "n_features_in_"):
                self.__dict__.pop(name, None)
        if isinstance(self.structure, Builtin):
            parts = [X, *examples] if isinstance(examples, list) else [X]
            frames = {tuple(part.columns): part for part in parts if hasattr(part, "columns") and len(part)}
            for number, frame in enumerate(frames.values()):
                validate_data(self, frame, reset=reset and not number, skip_check_array=True)
        return examples

    def _record(self, solution: StructuredSolution) -> None:
        certificate = solution.certificate
        if not isfinite(certificate.objective + certificate.duality_gap):
            raise overflow_error()
        self.coef_, self.certificate_, self.n_iter_ = solution.weights, certificate, solution.rounds
        self._resumable = solution
        if self.structure_.exact and not certificate.exact_decoding:
            warnings.warn(
                f"{type(self.structure).__name__}.decode missed a better output that it had found before. Given the "
                "truth, it must maximise the score plus the loss. If it is approximate, give the class exact = False.",
                stacklevel=3,
            )
        if not certificate.converged:
            warnings.warn(advice(solution.status, certificate, self.tol, self.max_iter), ConvergenceWarning, 3)

    def __getstate__(self) -> dict[str, Any]:
        """The cached outputs are large, and only a warm start reads them."""
        if self.warm_start or "_resumable" not in vars(self):
            return super().__getstate__()
        del (twin := copy(self))._resumable
        return twin.__getstate__()

    def predict(self, X: Any) -> Any:
        """The best output for each input: a list, or for `MultiLabel` a matrix."""
        check_is_fitted(self, "coef_")
        return self.structure_.decode_examples(self._inputs(X, reset=False), self.coef_, thread_count(self.n_jobs))

    def score(self, X: Any, Y: Any, sample_weight: Any = None) -> float:
        """The structure's score: the share of right positions, or for `MultiLabel` of wholly right rows."""
        predicted = self.predict(X)
        weights = None if sample_weight is None else checked_weights(sample_weight, len(predicted))
        return self.structure_.score(_examples(Y, "Y"), predicted, weights)


def _examples(given: Any, name: str) -> Any:
    """A list, an array or a CSR matrix, whose items or rows are the examples."""
    if sparse.issparse(given):
        return sparse.csr_array(canonical(given))
    if given is None or isinstance(given, str | dict):
        raise TypeError(f"{name} must be a list of examples, not {type(given).__name__}.")
    array = np.asarray(given) if hasattr(given, "shape") else None
    return array if array is not None and array.dtype != object else list(given if array is None else array)
