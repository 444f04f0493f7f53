"""`MetricLearner`: a transformer that learns which columns matter to a kernel, and how."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from margrave.arrays import Array, Indices, Rows, sampled
from margrave.estimators.estimator import Estimator
from margrave.estimators.validation.inputs import checked_rows, checked_targets, checked_weights, one_for_each_row
from margrave.estimators.validation.parameters import check_parameters
from margrave.sklearn_private import Interval, StrOptions
from margrave.solvers.metric.learning import learn_metric
from margrave.solvers.metric.losses import LogLoss, Loss, SquaredError

# The metric is learned on a sample of at most this many rows.
MAX_ROWS = 20_000
# By default it takes `MIN_STEPS`, and one more for every `ROWS_PER_STEP` rows.
MIN_STEPS = 90
ROWS_PER_STEP = 35
# Whole numbers are taken for classes if there are at most this many, or if each has `ROWS_PER_CLASS` rows on average
# and the rarest has at least `EVEN_SHARE` of that average. A count or a rating thins out towards its ends.
FEW_CLASSES = 10
ROWS_PER_CLASS = 5
EVEN_SHARE = 0.2


class MetricLearner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Learns a distance between rows from `X` and `y`, for use before a kernel estimator.

    Each column gets a scale and a rising piecewise-linear warp, and the columns that matter most are mixed linearly.
    The columns need no scaling first. The result is made for `kernel="exponential", gamma=1`, and serves other kernels
    with `gamma="scale"`.

    Parameters
    ----------
    rank : int, default=32
        The most columns to mix, and so the highest rank of the mixing. With 0, columns are only scaled and warped.
    task : "auto", "classification" or "regression", default="auto"
        With "auto", `y` holds classes if it is not numeric, or has whole numbers that are few or evenly repeated.
    C : float, optional
        The cost of the SVM that follows, under a squared loss. By default it is learned too.
    column_groups : array of shape (n_features,), optional
        A label for each column. Columns with the same label, such as the indicators of one category, share a scale
        beside their own.
    max_iter : int, optional
        The number of gradient steps. By default it grows with the rows, from 90 to about 660.
    random_state : int, RandomState or None, default=0
        Seeds the batches.

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share in the distances. They add up to 1.
    C_ : float
        The cost that suits the metric, for the exponential kernel and a squared loss.
    metric_ : Metric
        The warps and the mixing.
    n_iter_ : int
        The number of steps taken.

    Examples
    --------
    >>> import numpy as np
    >>> from margrave import MetricLearner
    >>> X = np.random.default_rng(0).normal(size=(300, 6))
    >>> learner = MetricLearner().fit(X, np.sin(2 * X[:, 4]))
    >>> int(learner.feature_importances_.argmax()), learner.transform(X).shape
    (4, (300, 6))
    """

    _parameter_constraints: ClassVar = {
        "rank": [Interval(Integral, 0, None, closed="left")],
        "task": [StrOptions({"auto", "classification", "regression"})],
        "C": [Interval(Real, 0, None, closed="neither"), None],
        "column_groups": ["array-like", None],
        "max_iter": [Interval(Integral, 1, None, closed="left"), None],
        "random_state": ["random_state"],
    }

    rank: int
    task: str
    C: float | None
    column_groups: Any
    max_iter: int | None
    random_state: Any

    def __init__(
        self,
        rank: int = 32,
        *,
        task: str = "auto",
        C: float | None = None,
        column_groups: Any = None,
        max_iter: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._set_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the metric.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n_samples, n_features)
        y : array of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array of shape (n_samples,), optional
        groups : array of shape (n_samples,), optional
            The metric is learned so that rows are predicted well from other groups than their own, such as from
            other patients or other weeks.
        """
        with self._all_or_nothing():
            check_parameters(self)
            X = checked_rows(self, X, fitting=True)
            count, width = X.shape
            y, weights = one_for_each_row(self, y, count), checked_weights(sample_weight, count)
            rows = np.flatnonzero(weights)
            if len(rows) < 2:
                raise ValueError("X has 1 sample with any weight. A metric needs at least two.")
            rows = rows[sampled(len(rows), MAX_ROWS)]
            row_groups = _numbered(groups, count, "groups", rows)
            mean_weight = weights[rows].mean()
            self.n_iter_ = self.max_iter or MIN_STEPS + len(rows) // ROWS_PER_STEP
            learned = learn_metric(
                X[rows],
                self._loss(y[rows]),
                weights[rows] / mean_weight,
                row_groups if row_groups.any() else np.arange(len(rows)),
                _numbered(self.column_groups, width, "column_groups", np.arange(width)),
                self.C and 1 / (2 * self.C * mean_weight),
                self.rank,
                self.n_iter_,
                np.random.default_rng(check_random_state(self.random_state).randint(2**31)),
            )
            self.metric_, self.feature_importances_ = learned.metric, learned.importances
            self.C_ = self.C or float(1 / (2 * learned.ridge * mean_weight))
        return self

    def _loss(self, y: Array) -> Loss:
        if y.ndim == 1 and (self.task == "classification" or (self.task == "auto" and _holds_classes(y))):
            return LogLoss(np.unique(y.astype(str) if y.dtype.kind == "O" else y, return_inverse=True)[1])
        return SquaredError(checked_targets(self, y, len(y)))

    def transform(self, X: Any) -> Rows:
        """The rows in the learned metric. Those of a sparse matrix with hundreds of columns stay sparse."""
        check_is_fitted(self)
        return self.metric_.apply(checked_rows(self, X, fitting=False))

    @property
    def _n_features_out(self) -> int:
        return len(self.feature_importances_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        return tags


def _holds_classes(y: Array) -> bool:
    if y.dtype.kind == "O":
        y = np.array(y.tolist())
    if y.dtype.kind not in "iuf":
        return True
    if not (np.isfinite(y) & (y == y.round())).all():
        return False
    counts = np.unique_counts(y).counts
    return len(counts) <= FEW_CLASSES or ROWS_PER_CLASS <= counts.mean() <= counts.min() / EVEN_SHARE


def _numbered(labels: Any, count: int, name: str, kept: Indices) -> Indices:
    """A number from 0 for each of the `kept` labels. With no labels, each has its own."""
    if labels is None:
        return np.arange(len(kept))
    if (labels := np.asarray(labels)).shape != (count,):
        raise ValueError(f"{name} has shape {labels.shape}, but X calls for {count} labels. Give one for each.")
    return np.unique(labels[kept], return_inverse=True)[1]
