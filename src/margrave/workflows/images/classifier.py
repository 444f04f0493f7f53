"""A tuned, calibrated classifier from images."""

import os
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from margrave.arrays import Array
from margrave.estimators.manual import documented
from margrave.runtime.progress import counting_bar
from margrave.runtime.threads import OutOfTime, deadline, thread_count
from margrave.workflows.auto import ATTRIBUTES, PARAMETERS, Lesson
from margrave.workflows.auto_classifier import CLASS_ATTRIBUTES, AutoSVC
from margrave.workflows.splits import Split, sample_of, within
from margrave.workflows.tables.frames import Table
from margrave.workflows.tables.schema import Readings, Schema

# The pairs of classes that a summary lists.
MOST_CONFUSIONS = 5
# A network is the same one if its fingerprint has moved by less than this share of its length.
SAME_NETWORK = 0.01

OWN_PARAMETERS = {
    "features": """"hog", str, path or callable, default="hog"
        Histograms of oriented gradients; a pretrained network, by its name on the Hugging Face Hub or its folder; or a
        function from one image, as a uint8 array of shape (height, width, 3), to a vector.""",
    "kernel": """"auto", "linear", "rbf", "laplacian" or "poly", default="auto"
        "auto" is the RBF kernel for "hog", and otherwise the linear.""",
    "search_rows": """int or None, default=3000
        The most images to search on. The final model is fitted on all of them.""",
}


@documented(
    CLASS_ATTRIBUTES
    + """fingerprint_ : ndarray or None
        What the network makes of a fixed picture, by which it is known again.
    """,
    PARAMETERS | OWN_PARAMETERS,
    ATTRIBUTES,
)
class ImageClassifier(AutoSVC):
    """An SVM on features of images. `X` is an array of images, or a list of paths, arrays or Pillow images.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from margrave import ImageClassifier
    >>> digits = load_digits(n_class=3)
    >>> ImageClassifier().fit(digits.images[:15], digits.target[:15]).predict(digits.images[15:18]).tolist()
    [0, 1, 2]
    """

    _parameter_constraints: ClassVar = {**AutoSVC._parameter_constraints, "features": [str, os.PathLike, callable]}
    device = None

    features: Any
    fingerprint_: Array | None

    def __init__(
        self,
        features: Any = "hog",
        *,
        kernel: str = "auto",
        C: float | None = None,
        gamma: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        scoring: Any = None,
        cv: Any = 5,
        time_limit: float | None = None,
        search_rows: int | None = 3000,
        random_state: int | None = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._set_parameters(locals())

    def _table(self, X: Any) -> Table:
        """A column of the images, still unread, so that a fault in `y` shows at once."""
        from margrave.workflows.images.pictures import images_in

        images = images_in(X)
        return Table(None, [np.fromiter(images, object, len(images))], (len(images), 1))

    def _readings(self, table: Table, verbose: bool) -> Readings:
        from margrave.workflows.images.features import features_of

        with counting_bar("Images", verbose) as progress:
            rows = features_of(table.cells[0], self.features, thread_count(self.n_jobs), progress)
        return Readings(np.empty((len(rows), 0)), (), (), rows)

    def _fingerprint(self) -> Array | None:
        if callable(self.features) or self.features == "hog":
            return None
        from margrave.workflows.images.networks import network_named

        return network_named(os.fspath(self.features)).fingerprint

    def _read_training(self, table: Table, target: str | None) -> tuple[Readings, list[str]]:
        self.schema_, self.dropped_columns_, self.fingerprint_ = Schema((), False), {}, self._fingerprint()
        return self._readings(table, self.verbose), []

    def _read(self, X: Any) -> tuple[Readings, dict[str, Counter[str]], list[str]]:
        check_is_fitted(self)
        now, then = (np.zeros(1) if one is None else one for one in (self._fingerprint(), self.fingerprint_))
        if now.shape == then.shape and np.linalg.norm(now - then) <= SAME_NETWORK * np.linalg.norm(then):
            readings = self._readings(self._table(X), verbose=False)
            if np.shape(readings.features)[1] == self.estimator_.n_features_in_:
                return readings, {}, []
        raise ValueError(
            f"features={self.features!r} does not give the features that the model was fitted on. Use the same network "
            "or function on the same kind of images, or fit again."
        )

    def _kernels(self, readings: Readings) -> list[str]:
        if self.kernel == "auto" and self.gamma is None:
            return ["rbf" if self.features == "hog" else "linear"]
        return super()._kernels(readings)

    def _learn(self, readings: Readings, lesson: Lesson, splits: list[Split], end: float) -> None:
        super()._learn(readings, lesson, splits, end)
        searched = sample_of(lesson.strata, self.summary_.searched_rows, self.random_state or 0)
        with suppress(OutOfTime), deadline(end):
            self._count_mistakes(readings.features, lesson, within(splits, searched))

    def _count_mistakes(self, X: Any, lesson: Lesson, splits: list[Split]) -> None:
        """Add to the summary how the chosen SVM does on each class, when held out."""
        svm = self._svm(self.summary_.kernel, False, range(len(self.classes_))).set_params(**self.summary_.parameters)
        truth, predicted, names = lesson.strata, np.full(len(X), -1), list(map(str, self.classes_.tolist()))
        for train, test in splits:
            if (predicted[test] < 0).any():
                weights = None if lesson.weights is None else lesson.weights[train]
                predicted[test] = svm.fit(X[train], truth[train], weights).predict(X[test])
        held = predicted >= 0
        sizes, pairs = (
            np.bincount(truth[held]),
            Counter(zip(truth[held].tolist(), predicted[held].tolist(), strict=True)),
        )
        mistakes = [(names[one], names[other], count) for (one, other), count in pairs.most_common() if one != other]
        by_class = {names[at]: float(pairs[at, at] / sizes[at]) for at in np.flatnonzero(sizes).tolist()}
        self.summary_ = replace(self.summary_, by_class=by_class, confusions=mistakes[:MOST_CONFUSIONS])

    def plot_mistakes(self, X: Any, y: Any, n: int = 12) -> Any:
        """Show the `n` images whose own class the model finds least likely, and return the figure.

        They are the model's worst mistakes, or else wrong labels. Needs `pip install "margrave[plot]"`.
        """
        from margrave.workflows.images.gallery import plot_mistakes

        return plot_mistakes(self._table(X).cells[0], y, self, n)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags
