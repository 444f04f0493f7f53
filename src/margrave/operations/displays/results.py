"""Displays of how a model does on labelled rows."""

from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_curve, roc_curve

from margrave.arrays import sampled
from margrave.operations import subject
from margrave.operations.column_names import encoded_columns
from margrave.operations.displays.base import BLUE, GREY, MAX_POINTS, ORANGE, RED, SKY, Display, label, legend
from margrave.operations.evaluation import Evaluation
from margrave.operations.importance import Importances, class_weights
from margrave.operations.scores import Ranking, Threshold
from margrave.runtime.plots import PLAIN

# Past `MAX_COUNTED` classes the counts no longer fit in their cells.
MAX_COUNTED = 30
# Past `MAX_NAMED` classes the names no longer fit along the axes.
MAX_NAMED = 100
MAX_BARS = 15
# A point of the reliability curve from fewer rows than this is only noise.
MIN_POINT_ROWS = 5


class MarginDisplay(Display):
    """How far the rows lie from the boundary. It has their `margins`, and the `counts` outside, on and inside."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._require(evaluation.scheme != "regression", "a classifier or an outlier detector. Use TubeDisplay")
        self.margins, self._zones = evaluation.margins, evaluation.zones()
        self.counts = {name: int(rows.sum()) for name, rows in self._zones.items()}

    def _draw(self, ax: Any) -> None:
        classifies = len(self._zones) > 2
        low, high = np.quantile(self.margins, [0.002, 0.99])
        low, high = min(low, -0.5 * classifies), max(high, 1.5 * classifies)
        step = 1 / max(round(40 / (high - low)), 1) if classifies and high - low < 80 else (high - low or 1.0) / 40
        edges = np.arange(np.floor(low / step), np.ceil(high / step) + 1) * step
        parts = [np.clip(self.margins[rows], edges[0], edges[-1]) for rows in self._zones.values()]
        colours, bottom = (BLUE, SKY, ORANGE, RED) if classifies else (BLUE, RED), np.zeros(len(edges) - 1)
        for (name, count), part, colour in zip(self.counts.items(), parts, colours, strict=True):
            top = bottom + np.histogram(part, edges)[0]
            ax.stairs(top, edges, baseline=bottom, fill=True, color=colour, label=f"{name}: {count:,}")
            bottom = top
        for at, style in ((0, "-"), (1, "--"))[: 1 + classifies]:
            ax.axvline(at, color=GREY, linestyle=style, linewidth=1)
        ax.set(xlabel="Distance on the right side, in margins" if classifies else "Decision value", ylabel="Rows")
        legend(ax, columns=2)


class TubeDisplay(Display):
    """A regressor's `residuals` against what it `predicted`, with the tube of half-width `epsilon`."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._require(evaluation.scheme == "regression", "a regressor. Use MarginDisplay")
        self.predicted, self.residuals, self.epsilon = evaluation.predicted, evaluation.residuals, evaluation.tube

    def _draw(self, ax: Any) -> None:
        at = sampled(len(self.residuals), MAX_POINTS)
        x, y, width = self.predicted[at], self.residuals[at], float(self.epsilon.mean())
        outside, style = np.abs(y) > self.epsilon, {"s": 8, "alpha": 0.5, "linewidths": 0, "rasterized": True}
        ax.axhline(0, color=GREY, linewidth=1)
        if width:
            ax.axhspan(-width, width, color=SKY, alpha=0.3, linewidth=0, label=f"ε = {width:,.6g}")
            ax.scatter(x[~outside], y[~outside], color=BLUE, label="inside the tube", **style)
            ax.scatter(x[outside], y[outside], color=RED, label="outside", **style)
            legend(ax)
        else:
            ax.scatter(x, y, color=BLUE, **style)
        ax.set(xlabel="Predicted", ylabel="Actual less predicted")
        ax.locator_params(axis="x", nbins=5)


class ConfusionDisplay(Display):
    """The `confusion_matrix` of the classes `display_labels`, shaded by each cell's share of its true class."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._require(evaluation.one_class_each, "a classifier that gives each row one class")
        self.display_labels = evaluation.classes
        self.confusion_matrix = confusion_matrix(
            evaluation.truth, evaluation.predicted, labels=np.arange(len(evaluation.classes))
        )
        self._names = [*map(label, self.display_labels)]

    @property
    def upright_letters(self) -> int:
        """The length of the longest name, if the names have to stand upright below the matrix; else 0."""
        longest = max(map(len, self._names))
        return longest * (longest * len(self._names) > 40)

    def _draw(self, ax: Any) -> None:
        counts, count = self.confusion_matrix, len(self.display_labels)
        shades = np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))  # The root shows rare mistakes.
        ax.imshow(shades, cmap="Blues", vmin=0, vmax=1, interpolation="none")
        size = float(np.clip(220 / count, 7, 10))
        if count <= MAX_NAMED:
            ax.set_xticks(range(count), self._names, fontsize=size, rotation=90 * bool(self.upright_letters), **PLAIN)
            ax.set_yticks(range(count), self._names, fontsize=size, **PLAIN)
        style = {"ha": "center", "va": "center", "fontsize": size - 2 if count > 8 else size}
        least = 1 if count > 6 else 0  # Among many cells, zeros are clutter.
        for row, column in np.argwhere(counts >= least) if count <= MAX_COUNTED else ():
            colour = "white" if shades[row, column] > 0.6 else "black"
            ax.text(column, row, f"{counts[row, column]:,}", color=colour, **style)
        ax.tick_params(length=0)
        ax.set(xlabel="Predicted", ylabel="True")


def draw_roc(ranking: Ranking, own: Threshold, ax: Any) -> None:
    """The ROC curve, with a dot for the model's `own` predictions."""
    negatives = np.count_nonzero(~ranking.is_positive)
    ax.plot(*roc_curve(ranking.is_positive, ranking.scores)[:2], color=BLUE, label=f"AUC {ranking.auc:.3f}")
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=1, linestyle="--", label="a constant")
    ax.plot(own.false_alarms / negatives, own.recall, "o", color=RED, label="as predicted", clip_on=False)
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xlabel="Share of the others flagged", ylabel="Share caught (recall)")
    legend(ax)


def draw_precision_recall(ranking: Ranking, own: Threshold, ax: Any) -> None:
    """The precision-recall curve, with a dot for the model's `own` predictions if they flag any row."""
    precision, recall, _ = precision_recall_curve(ranking.is_positive, ranking.scores, drop_intermediate=True)
    name = f"average {ranking.average_precision:.3f}"
    ax.plot(recall[:-1], precision[:-1], color=BLUE, drawstyle="steps-post", label=name)
    ax.axhline(ranking.is_positive.mean(), color=GREY, linewidth=1, linestyle="--", label="a constant")
    if not np.isnan(own.precision):
        ax.plot(own.recall, own.precision, "o", color=RED, label="as predicted", clip_on=False)
    ax.set(xlim=(-0.03, 1.03), ylim=(0, None), xlabel="Share caught (recall)", ylabel="Precision")
    legend(ax)


class ReliabilityDisplay(Display):
    """How often events come about, against the probability that the model gave them. `error` is the mean difference."""

    def __init__(self, evaluation: Evaluation) -> None:
        if (curve := evaluation.reliability) is None:
            raise ValueError("ReliabilityDisplay needs a model with probabilities. Fit it with probability=True.")
        self._curve = curve
        self.prob_pred, self.prob_true, self.error = curve.probabilities, curve.shares, curve.error
        self._event = "each label" if evaluation.scheme == "multilabel" else "the likeliest class"
        if evaluation.scheme == "binary":
            self._event = f"“{label(evaluation.classes[evaluation.positive])}”"

    def _draw(self, ax: Any) -> None:
        shown = self._curve.counts >= min(MIN_POINT_ROWS, self._curve.counts.max())
        ideal, noise = self.prob_pred[shown], self._curve.noise[shown]
        ax.plot([0, 1], [0, 1], color=GREY, linewidth=1, linestyle="--", label="perfect")
        ax.vlines(ideal, ideal - 2 * noise, ideal + 2 * noise, color=SKY, lw=5, alpha=0.5, label="within chance")
        ax.plot(ideal, self.prob_true[shown], color=BLUE, marker="o", markersize=4, label=f"error {self.error:.3f}")
        ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), ylabel="Share that were so")
        ax.set_xlabel(f"Probability of {self._event}", **PLAIN)
        legend(ax)


class ImportanceDisplay(Display):
    """The `values` of the columns `names`, the largest first: a linear model's weights, or permutation importances.

    With several classes or targets, a column's weight is the largest that it has in any.
    """

    def __init__(self, evaluation: Evaluation, shuffle: bool = False) -> None:
        self._require(
            subject.has_columns(evaluation.parts.svm), "a model with columns, not a precomputed or callable kernel"
        )
        self.shuffled = Importances.of(evaluation) if shuffle or not hasattr(evaluation.parts.svm, "coef_") else None
        if self.shuffled is not None:
            names, values, self._measure = self.shuffled.names, self.shuffled.losses, self.shuffled.measure
            order = np.argsort(-values, kind="stable")
        else:
            names, weights = encoded_columns(evaluation.parts)[0], class_weights(evaluation.parts.svm)
            values = weights[0] if len(weights) == 1 else np.maximum(weights.max(axis=0), -weights.min(axis=0))
            order, self._measure = np.argsort(-np.abs(values), kind="stable"), "Weight"
            if evaluation.scheme == "binary":
                self._measure += f" towards “{label(evaluation.classes[1])}”"
            elif len(weights) > 1:
                self._measure = "Largest weight, in size"
        self.names, self.values = [names[at] for at in order.tolist()], values[order]

    def _draw(self, ax: Any) -> None:
        values, places = self.values[:MAX_BARS], -np.arange(min(len(self.values), MAX_BARS))
        ax.barh(places, values, color=np.where(values >= 0, BLUE, ORANGE), height=0.7)
        ax.axvline(0, color=GREY, linewidth=1)
        ax.set_yticks(places, [*map(label, self.names[:MAX_BARS])], fontsize="small", **PLAIN)
        ax.set_xlabel(self._measure, **PLAIN)
        ax.locator_params(axis="x", nbins=5)
