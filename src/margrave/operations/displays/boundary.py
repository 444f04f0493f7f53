"""The picture of an SVM in two dimensions."""

from itertools import cycle
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, gen_batches

from margrave.arrays import Array, sampled, take
from margrave.models.drift_reference import class_leads
from margrave.operations import subject
from margrave.operations.displays.base import BLUE, GREEN, MAX_POINTS, ORANGE, RED, SKY, Drawing, label, legend
from margrave.operations.evaluation import CHUNK
from margrave.operations.given import codes_among
from margrave.operations.recognition import support_among
from margrave.runtime.plots import PLAIN
from margrave.workflows.parts import Parts
from margrave.workflows.targets import target_column

COLOURS = (BLUE, ORANGE, GREEN, RED, "#cc79a7", SKY, "#8c6d31", "#999999", "#f0e442", "#332288")
INK = "#222222"
# The name, level, style and width of each contour.
LINES = [("boundary", 0, "-", 1.4), ("margin", 1, "--", 0.8)]
# The points along each side of the grid.
RESOLUTION = 200
# The room around the rows, as a share of their range.
BORDER = 0.08


class BoundaryDisplay(Drawing):
    """The boundary, the margins and the support vectors of a classifier or an outlier detector on two columns.

    `leads` has, for each class, its lead over the others in margins at each point of the grid `xx0`, `xx1`.
    `support` has the positions in `X` of the support vectors.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from margrave import SVC, BoundaryDisplay
    >>> X, y = [[0, 0], [1, 1], [3, 3], [4, 4]], ["a", "a", "b", "b"]
    >>> BoundaryDisplay.from_estimator(SVC(kernel="linear").fit(X, y), X, y, ax=Figure().subplots()).support
    array([1, 2])
    """

    @classmethod
    def from_estimator(cls, model: BaseEstimator, X: Any, y: Any = None, *, ax: Any = None) -> Self:
        """Draw a fitted model over the rows `X`, coloured by `y` or else by their predicted class."""
        return cls(model, X, y).plot(ax)

    def __init__(self, model: BaseEstimator, X: Any, y: Any = None) -> None:
        parts = Parts.of(model, "BoundaryDisplay")
        scheme, self.X = subject.scheme_of(parts.svm), check_array(X, dtype=np.float64, ensure_all_finite="allow-nan")
        self._require(scheme not in ("regression", "multilabel"), "one class for each row, or an outlier detector")
        self._require(subject.has_columns(parts.svm), "a model with columns, not a precomputed or callable kernel")
        self._require(self.X.shape[1] == 2, f"two columns, not {self.X.shape[1]}. Fit on two, or on two from PCA")
        low, high = np.nanmin(self.X, axis=0), np.nanmax(self.X, axis=0)
        border = BORDER * np.where(high > low, high - low, 1.0)
        self.xx0, self.xx1 = np.meshgrid(*np.linspace(low - border, high + border, RESOLUTION).T)
        grid, self._names = _like(X, np.column_stack([self.xx0.ravel(), self.xx1.ravel()]))
        self.support = support_among(parts.svm, parts.encode(X))
        if scheme == "outliers":
            self._classes, self._lines = ["normal", "outlier"], LINES[:1]
            self._codes = (model.predict(X) < 0).astype(np.intp)
            leads = class_leads("binary", -model.decision_function(grid)[None])
        else:
            self._classes, self._lines = parts.owner.classes_.tolist(), LINES
            y = model.predict(X) if y is None else target_column(y, len(self.X), "BoundaryDisplay")[0]
            self._codes, rows = codes_among(y, model.classes_), parts.encode(grid)
            batches = gen_batches(RESOLUTION**2, CHUNK // len(parts.svm.intercept_) + 1)
            leads = np.hstack([class_leads(scheme, subject.values_of(parts.svm, take(rows, at))) for at in batches])
        self.leads = leads.reshape(-1, *self.xx0.shape)

    def _draw(self, ax: Any) -> None:
        shown, keys = sampled(len(self.X), MAX_POINTS), []
        crowded = len(shown) > MAX_POINTS / 4
        size, dots = 7 if crowded else 16, {"rasterized": crowded, "zorder": 3}
        for code, (name, leads, colour) in enumerate(zip(self._classes, self.leads, cycle(COLOURS))):
            if leads.max() > 0:
                ax.contourf(self.xx0, self.xx1, leads, [0, np.inf], colors=colour, alpha=0.12)
            for _, level, style, width in self._lines:
                if leads.min() < level < leads.max():
                    ax.contour(self.xx0, self.xx1, leads, [level], colors=INK, linestyles=style, linewidths=width)
            points = self.X[shown[self._codes[shown] == code]].T
            keys.append((ax.scatter(*points, s=size, color=colour, linewidths=0, **dots), label(name)))
        keys = keys if len(keys) <= len(COLOURS) else []  # Colours that repeat name no class.
        points = self.X[np.intersect1d(self.support, shown)].T
        rings = ax.scatter(*points, s=3.5 * size, facecolors="none", edgecolors=INK, linewidths=0.7, **dots)
        keys += [(rings, "support vector")] * bool(len(self.support))
        keys += [(ax.plot([], [], style, color=INK, lw=width)[0], name) for name, _, style, width in self._lines]
        legend(ax, keys)
        ax.set_xlabel(label(self._names[0]), **PLAIN)
        ax.set_ylabel(label(self._names[1]), **PLAIN)


def _like(X: Any, rows: Array) -> tuple[Any, list[str]]:
    """`rows` as a frame with the columns of `X`, if that has names; and the names."""
    frame = nw.from_native(X, pass_through=True)
    if not isinstance(frame, nw.DataFrame) or not isinstance(frame.columns[0], str):
        return rows, ["x0", "x1"]
    return nw.from_numpy(rows, frame.columns, backend=frame.implementation).to_native(), frame.columns
