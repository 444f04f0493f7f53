"""The sections of the page, as plain data for its template."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from margrave.arrays import Array, Indices, take
from margrave.operations import subject
from margrave.operations.column_names import encoded_columns, has_words, keeps_columns
from margrave.operations.displays.boundary import BoundaryDisplay
from margrave.operations.displays.results import (
    MAX_BARS,
    ConfusionDisplay,
    ImportanceDisplay,
    MarginDisplay,
    ReliabilityDisplay,
    TubeDisplay,
    draw_precision_recall,
    draw_roc,
)
from margrave.operations.evaluation import Evaluation
from margrave.operations.importance import class_weights
from margrave.operations.report.findings import metric_of
from margrave.operations.report.pictures import Picture
from margrave.operations.scores import Score, Threshold, has_rare_class
from margrave.runtime.messages import parameter
from margrave.tuning.plot import plot_scores
from margrave.workflows.tables.frames import NUMERIC

# The number of doubtful rows that are listed.
LISTED_ROWS = 15
# The number of confused pairs of classes that are listed.
LISTED_PAIRS = 8
# The number of columns or words that are listed for each class.
LISTED_TERMS = 6
# The number of characters that are shown of a row's text.
EXCERPT_LENGTH = 160


@dataclass(frozen=True)
class Listing:
    """A table. Its columns at `words` hold text, and the others figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    words: Sequence[int] = (0,)
    # The position of a row to set in bold.
    marked: int | None = None


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    pictures: list[Picture] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)
    # Whether it takes the page's whole width.
    wide: bool = False


def figure(value: float) -> str:
    return "–" if np.isnan(value) else f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def percent(share: float) -> str:
    return "–" if np.isnan(share) else f"{share:.1%}"


def headline(evaluation: Evaluation) -> list[tuple[str, str, str]]:
    """The name and value of each score, and a constant's value. The first is the one that suits the job."""
    if evaluation.scheme == "outliers":
        return [("Outliers", percent(1 - evaluation.predicted.mean()), "")]
    if evaluation.scheme == "multilabel":
        f1, right = evaluation.by_class[2], (evaluation.predicted == evaluation.truth).all(axis=1)
        macro = float(np.nanmean(f1)) if (f1 >= 0).any() else np.nan
        return [("Macro-F1", percent(macro), ""), ("Accuracy", percent(right.mean()), "")]
    lines = [_headline_of(score) for score in evaluation.scores]
    if (ranking := evaluation.ranking) is not None and has_rare_class(np.bincount(evaluation.truth)):
        own = ranking.outcome(evaluation.predicted == ranking.positive)
        name, found = evaluation.classes[ranking.positive], f"{own.caught:,} of {own.caught + own.missed:,}"
        lines.insert(1, (f"“{name}” found", found, f"false alarms: {own.false_alarms:,}"))
    return lines


def _headline_of(score: Score) -> tuple[str, str, str]:
    def shown(value: float) -> str:
        return percent(value) if score.is_share else f"{value:.3f}" if 0.01 <= abs(value) < 1 else figure(value)

    return score.name, shown(score.value), f"a constant: {shown(score.constant)}"


def certificate(evaluation: Evaluation) -> Iterator[Section]:
    if (proof := subject.kept_certificate(evaluation.parts.svm)) is None:
        yield Section("Certificate", "A streaming, imported or compressed model keeps none.")
        return
    text = "The solver reached the optimum for these settings. That does not say how well the model predicts."
    if not proof.converged:
        text = "The fit stopped short of the optimum."
    elif not proof.convex:
        text = "The fit reached a stationary point. The kernel is indefinite, so that need not be the optimum."
    if landmarks := proof.landmarks:
        text += f" It is of the problem on {landmarks:,} landmarks, not the exact one."
    facts = {"KKT violation": proof.kkt_violation, "Duality gap": proof.duality_gap, "Objective": proof.objective}
    shown = {name: figure(value) for name, value in facts.items()}
    if support := subject.support_and_rows(evaluation.parts.svm):
        shown["Support vectors"] = f"{support[0]:,} of {support[1]:,}"
    yield Section("Certificate", text, facts=shown, wide=True)


def margins(evaluation: Evaluation) -> Iterator[Section]:
    zones = [(name.capitalize(), f"{rows.sum():,}", percent(rows.mean())) for name, rows in evaluation.zones().items()]
    listing = Listing(("Where", "Rows", "Share"), zones)
    if evaluation.scheme == "regression":
        has_tube = bool(evaluation.tube.any())
        text = "Errors inside the ε tube cost the model nothing. " * has_tube
        text += "A curve or a funnel shows what the model has missed."
        yield Section("Residuals", text, [Picture.of(TubeDisplay(evaluation).plot, "Residuals")], [listing] * has_tube)
        return
    text = "Each row is placed by the boundary that it is nearest to crossing, or furthest across. "
    text += "Against the rest, a row can be on the wrong side and still win. " * (evaluation.scheme == "ovr")
    if evaluation.scheme == "outliers":
        text = "Rows with a negative decision value are outliers."
    elif evaluation.least_squares:
        text += "The least-squares loss draws rows towards the margin from both sides."
    elif evaluation.seen:
        text += "Training rows on or inside the margin are the support vectors."
    else:
        text += "Fresh rows fall on the margin only by chance, as the fit put it through training rows."
    yield Section("Margin", text, [Picture.of(MarginDisplay(evaluation).plot, "Rows by their margin")], [listing])


def boundary(model: BaseEstimator, X: Any, y: Any, evaluation: Evaluation) -> Iterator[Section]:
    """Only for a model that judges a row by its two numbers."""
    drawable = evaluation.scheme not in ("regression", "multilabel") and subject.has_columns(evaluation.parts.svm)
    drawable = drawable and not evaluation.parts.has_threshold  # The SVM's boundary is then not the model's.
    if not drawable or getattr(model, "n_features_in_", None) != 2 or getattr(model, "window", None):
        return
    if (cells := np.asarray(X)).shape[1:] == (2,) and cells.dtype.kind in NUMERIC and np.isfinite(cells).any(0).all():
        picture = Picture.of(BoundaryDisplay(model, X, y).plot, "The boundary, margins and support vectors", height=4.6)
        yield Section("Boundary", "The model's view of its two columns.", [picture])


def classes(evaluation: Evaluation) -> Iterator[Section]:
    if evaluation.scheme in ("regression", "outliers"):
        return
    names, (precision, recall, f1, counts) = evaluation.classes, evaluation.by_class
    rows = [
        (names[at], f"{counts[at]:,}", *(percent(own[at]) for own in (precision, recall, f1)))
        for at in np.argsort(f1, kind="stable")
    ]
    listing = Listing(("Class", "Rows", "Precision", "Recall", "F1"), rows)
    text = "The weakest come first. Recall is the share of a class that is found; precision, how often a find is right."
    if not evaluation.one_class_each:
        yield Section("Results by label", text, listings=[listing])
        return
    display, many = ConfusionDisplay(evaluation), len(names) > 12
    side = min(max(len(names) / 4.2, 5), 12) if many else 5
    height = side if len(names) > 4 else 2.6 + 0.08 * display.upright_letters
    picture = Picture.of(display.plot, "The confusion matrix", side, height)
    if len(names) <= 4:
        yield Section("Results by class", text, [picture], [listing])
        return
    mistakes = display.confusion_matrix * (1 - np.eye(len(names), dtype=int))
    worst = zip(
        *np.unravel_index(np.argsort(-mistakes, axis=None, kind="stable")[:LISTED_PAIRS], mistakes.shape), strict=True
    )
    pairs = [(names[true], names[said], f"{mistakes[true, said]:,}") for true, said in worst if mistakes[true, said]]
    yield Section("Results by class", text, listings=[listing])
    text = "Each cell is shaded by its share of the true class. The commonest mistakes follow."
    yield Section("Confusion", text, [picture], [Listing(("True", "Taken for", "Rows"), pairs, (0, 1))], wide=many)


def thresholds(evaluation: Evaluation) -> Iterator[Section]:
    """For two classes: a table of a few thresholds, and the curves over all of them."""
    if (ranking := evaluation.ranking) is None:
        return
    name, own = evaluation.classes[ranking.positive], ranking.outcome(evaluation.predicted == ranking.positive)
    costs = None if evaluation.costs is None else evaluation.costs[[ranking.positive, 1 - ranking.positive]]

    def row(one: Threshold) -> list[str]:
        cells = [f"{one.caught:,} ({one.recall:.0%})", f"{one.false_alarms:,}"]
        cost = [] if costs is None else [figure(costs[0] * one.missed + costs[1] * one.false_alarms)]
        return ["Now" if one is own else f"{one.threshold:g}", *cells, percent(one.precision), *cost]

    outcomes = sorted([own, *ranking.thresholds()], key=lambda one: one.caught + one.false_alarms)
    header = ["Threshold", "Caught", "False alarms", "Precision", *["Cost"] * (costs is not None)]
    text = f"What comes of flagging a row as “{name}” once its "
    text += "probability" if ranking.calibrated else "decision value" if ranking.positive else "negated decision value"
    text += " reaches a threshold. “Now” is what the model predicts."
    if hasattr(evaluation.parts.owner, "costs"):
        text += f" If {parameter('costs')} makes a miss as bad as c false alarms, its threshold is 1 / (1 + c)."
    marked = next(at for at, one in enumerate(outcomes) if one is own)
    yield Section("Thresholds", text, listings=[Listing(header, [*map(row, outcomes)], (), marked)])
    curves = ("The ROC curve", draw_roc), ("The precision-recall curve", draw_precision_recall)
    pictures = [Picture.of(partial(draw, ranking, own), description) for description, draw in curves]
    yield Section("ROC and precision-recall", f"Every threshold for “{name}”, from strict to lax.", pictures, wide=True)


def reliability(evaluation: Evaluation) -> Iterator[Section]:
    if evaluation.reliability is not None:
        text = "Of the rows that get a probability of 0.8, four in five should turn out so."
        text += " On its training rows a model is right more often than it expects to be." * bool(evaluation.seen)
        yield Section("Reliability", text, [Picture.of(ReliabilityDisplay(evaluation).plot, "The reliability curve")])


def search(evaluation: Evaluation) -> Iterator[Section]:
    for one in evaluation.parts.wrappers:
        results = getattr(one, "cv_results_", {})
        if len(results.get("params", ())) > 1 and np.isfinite(results[f"mean_test_{metric_of(one)}"]).any():
            yield _search(one, results)


def _search(owner: Any, results: dict[str, Any]) -> Section:
    def draw(ax: Any) -> None:
        plot_scores(results, getattr(owner, "dropped_params_", ()), None, None, metric_of(owner), ax)
        for axis in ax.xaxis, ax.yaxis:
            axis.label.set_text(axis.label.get_text().rpartition("__")[2])

    text = "The cross-validated score of each setting that was tried. The best should have worse ones on every side."
    if hasattr(owner, "summary_"):
        text = "The cross-validated score of each setting that the search kept. Of those alike, it takes the least C."
    return Section("Search", text, [Picture.of(draw, "Scores over the parameters", height=4)])


def violators(X: Any, evaluation: Evaluation, include_texts: bool) -> Iterator[Section]:
    if not len(worst := evaluation.violators(LISTED_ROWS)):
        return
    truth, predicted = evaluation.truth[worst], evaluation.predicted[worst]
    title, text = "Likely wrong labels", "These rows look most like another class, allowing for each class's rarity."
    if evaluation.scheme == "regression":
        title, text = "Largest errors", "These targets are the likeliest to be wrong."
        figures = {"Given": truth, "Predicted": predicted, "Error": truth - predicted}
        columns = {name: [", ".join(map(figure, row)) for row in values] for name, values in figures.items()}
    elif evaluation.scheme == "outliers":
        title, text = "Furthest outliers", "These rows lie furthest outside."
        columns = {"Decision value": [*map(figure, evaluation.margins[worst])]}
    else:
        labels = np.array([*map(str, evaluation.classes)])
        sides = {"Given": truth, "Looks like": predicted if evaluation.rivals is None else evaluation.rivals[worst]}
        columns = {name: [", ".join(np.atleast_1d(labels[one])) for one in codes] for name, codes in sides.items()}
        if evaluation.probabilities is not None and evaluation.rivals is not None:
            columns["Probability"] = [*map(percent, evaluation.probabilities[worst, evaluation.rivals[worst]])]
        else:
            columns["Margin"] = [f"{margin:.2f}" for margin in evaluation.margins[worst]]
    text += " Some may only be hard to predict." * (evaluation.scheme != "outliers")
    text += " Rows count from 0." + " The model was fitted to them, and so may hide others." * bool(evaluation.seen)
    words, texts = [1, 2] * evaluation.one_class_each, _texts(X, evaluation.positions[worst])
    if texts and include_texts:
        columns["Text"] = texts
        words.append(len(columns))
    elif texts:
        text += f" To show how each begins, pass {parameter('include_texts', True)}."
    listing = Listing(("Row", *columns), [*zip(evaluation.positions[worst], *columns.values(), strict=True)], words)
    yield Section(title, text, listings=[listing], wide="Text" in columns)


def _texts(X: Any, positions: Indices) -> list[str]:
    """How these rows begin, if each row is one text or path."""
    if isinstance(X, Mapping | str) or sparse.issparse(X):
        return []
    rows = take(X, positions)
    if not isinstance(rows, list):
        rows = np.asarray(rows).ravel().tolist() if rows.shape[1:] in ((), (1,)) else []
    return [str(row)[:EXCERPT_LENGTH] for row in rows] if any(isinstance(row, str | PathLike) for row in rows) else []


def importance(evaluation: Evaluation, include_texts: bool) -> Iterator[Section]:
    """Features of images, and a detector's axes, mean nothing to a reader."""
    if not subject.has_columns(evaluation.parts.svm) or not keeps_columns(evaluation.parts):
        return
    shuffle = not include_texts and has_words(evaluation.parts)  # Shuffling names whole columns, and no word.
    if shuffle and (evaluation.parts.workflow is None or evaluation.parts.workflow.schema_.only_text):
        yield Section("Weights", f"To show the strongest words, pass {parameter('include_texts', True)}.")
        return
    display = ImportanceDisplay(evaluation, shuffle)
    pictures = [
        Picture.of(display.plot, "The columns that count most", height=1 + 0.21 * min(len(display.names), MAX_BARS))
    ]
    if (shuffled := display.shuffled) is not None:
        text = f"How much worse the model does when one column is shuffled among {shuffled.rows:,} of the rows."
        if len(shuffled.names) < shuffled.columns:
            text += f" Of {shuffled.columns:,} columns, the {len(shuffled.names)} likeliest were tried."
        yield Section("Permutation importance", text + " Correlated columns hide each other.", pictures)
        return
    text = "The weights are of the columns as they reach the SVM, so they compare only if those are on one scale."
    if len(weights := class_weights(evaluation.parts.svm)) == 1 or evaluation.scheme == "regression":
        yield Section("Weights", text, pictures)
        return
    names, labels = encoded_columns(evaluation.parts)[0], evaluation.classes
    rows = [(label, _strongest(names, own)) for label, own in zip(labels, weights, strict=True)]
    yield Section("Weights", text, listings=[Listing(("Class", "What speaks most for it"), rows, (0, 1))], wide=True)


def _strongest(names: Sequence[str], weights: Array) -> str:
    """Parts of words are passed over, being hard to read."""
    order = (
        at for at in np.argsort(-weights)[: 50 * LISTED_TERMS].tolist() if weights[at] > 0 and names[at][-1:] != "…"
    )
    return " · ".join([f"{names[at]} ({weights[at]:.2g})" for at in order][:LISTED_TERMS])
