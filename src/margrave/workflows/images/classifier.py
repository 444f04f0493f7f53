"""A tuned, calibrated classifier from images."""

import os
from collections import Counter
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from margrave.arrays import Array
from margrave.estimators.kernel.manual import documented
from margrave.runtime.progress import counting_bar
from margrave.runtime.threads import thread_count
from margrave.sklearn_private import constraints_of
from margrave.workflows.auto.classifier import AutoSVC
from margrave.workflows.auto.manual import ATTRIBUTES, CLASS_ATTRIBUTES, PARAMETERS
from margrave.workflows.auto.summary import Summary
from margrave.workflows.auto.target import Target
from margrave.workflows.embeddings import is_same_network, other_features
from margrave.workflows.tables.frames import Table
from margrave.workflows.tables.kinds import Field
from margrave.workflows.tables.schema import Readings, Schema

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
    + """network_mark_ : ndarray or None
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
    >>> digits = load_digits(n_class=2)
    >>> ImageClassifier().fit(digits.images[2:12], digits.target[2:12]).predict(digits.images[:2]).tolist()
    [0, 1]
    """

    _parameter_constraints: ClassVar = {**constraints_of(AutoSVC), "features": [str, os.PathLike, callable]}
    n_landmarks = None

    features: Any
    network_mark_: Array | None

    def __init__(
        self,
        features: Any = "hog",
        *,
        kernel: str = "auto",
        C: float | None = None,
        gamma: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        costs: dict[Any, float] | None = None,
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

        if isinstance(X, Table):
            return X
        images = images_in(X)
        return Table(None, [np.fromiter(images, object, len(images))], (len(images), 1))

    def _features(self, table: Table, verbose: bool) -> Readings:
        from margrave.workflows.images.features import features_of

        with counting_bar("Images", verbose) as progress:
            rows = features_of(table.cells[0], self.features, thread_count(self.n_jobs), progress)
        return Readings(np.empty((len(rows), 0)), (), (), rows)

    @property
    def _few_shot(self) -> bool:
        return bool(self.features != "hog")

    def _network_mark(self) -> Array | None:
        if callable(self.features) or self.features == "hog":
            return None
        from margrave.workflows.images.networks import network_named

        return network_named(os.fspath(self.features)).fingerprint

    def _read_training(self, table: Table, target: str | None) -> tuple[Readings, list[str]]:
        self.adopt_schema(Schema((Field("image", "image"),), named=False))
        self.n_features_in_, self.network_mark_ = 1, self._network_mark()
        return self._features(table, self.verbose), []

    def _read(self, X: Any) -> tuple[Readings, dict[str, Counter[str]], list[str]]:
        check_is_fitted(self)
        if is_same_network(self._network_mark(), self.network_mark_):
            readings = self._features(self._table(X), verbose=False)
            if readings.features is not None and readings.features.shape[1] == self.estimator_.n_features_in_:
                return readings, {}, []
        raise other_features(self.features, "image")

    def _kernels(self, readings: Readings) -> list[str]:
        if self.kernel == "auto" and self.gamma is None:
            return ["rbf" if self.features == "hog" else "linear"]
        return super()._kernels(readings)

    def _criterion(self) -> tuple[str, Any]:
        return self.named_scorer()

    def _sum_up(self, search: Summary, readings: Readings, target: Target) -> None:
        if self.cv_confusion_ is not None:
            search = search.with_mistakes(self.cv_confusion_, self.classes_)
        super()._sum_up(search, readings, target)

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
