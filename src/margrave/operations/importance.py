"""Which columns a model leans on: a linear model's weights, and for any other the cost of shuffling each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.metrics import roc_auc_score

from margrave.arrays import Array, Indices, Rows, Vector, dense, sampled, take
from margrave.models.voting import sides_of
from margrave.operations import subject
from margrave.operations.column_names import encoded_columns
from margrave.operations.evaluation import Evaluation
from margrave.operations.given import matrix_of
from margrave.operations.mixing import mixed_rows
from margrave.operations.scores import has_rare_class
from margrave.workflows.tables.profile import encoded_features

# Shuffling stops at about `MAX_WORK` multiplications.
MAX_WORK = 6e10
# The bounds on the rows that are used, and on the columns that are shuffled, however slow or quick the model is.
MIN_ROWS = 300
MAX_ROWS = 2000
MIN_COLUMNS = 20
MAX_COLUMNS = 200


def class_weights(svm: BaseEstimator) -> Array:
    """A linear model's weights, with a row for each problem; for one-vs-one, each class's mean over its pairs."""
    weights = np.atleast_2d(dense(svm.coef_))
    if subject.scheme_of(svm) != "ovo":
        return weights
    return sides_of(len(svm.classes_)).T @ weights / (len(svm.classes_) - 1)


@dataclass(frozen=True)
class Importances:
    """The `names` of the columns that were shuffled, out of `columns`, and what each cost on a sample of `rows`."""

    names: list[str]
    losses: Vector
    measure: str
    columns: int
    rows: int

    @staticmethod
    def of(evaluation: Evaluation) -> "Importances":
        """An Auto model's columns are the table's own. Of very many, the likeliest are tried."""
        parts, workflow = evaluation.parts, evaluation.parts.workflow
        svm, cost = subject.unnamed(parts.svm), max(subject.row_cost(parts.svm), 1)
        names = workflow.schema_.kept_names if workflow else encoded_columns(parts)[0]
        tried = min(len(names), int(np.clip(MAX_WORK / cost / MIN_ROWS, MIN_COLUMNS, MAX_COLUMNS)))
        at = sampled(len(evaluation.truth), int(np.clip(MAX_WORK / cost / tried, MIN_ROWS, MAX_ROWS)))
        rows = matrix_of(take(evaluation.rows, at))
        inputs, chosen = evaluation.inputs[at] if workflow else rows, np.arange(tried)
        if tried < len(names):
            chosen = _most_correlated(subject.values_of(svm, rows), *_columns(workflow, inputs))[:tried]
        measure, score = _scorer(evaluation, workflow or svm, inputs, at)
        # A small sample is shuffled several times, each time in another way.
        turns = int(np.clip(min(MAX_WORK / cost / tried, MAX_ROWS) // len(at), 1, 10))
        orders = [np.random.default_rng(turn).permutation(len(at)) for turn in range(turns)]

        def shuffled(column: int) -> float:
            moved = np.broadcast_to(np.arange(len(names)) == column, (len(at), len(names)))
            return float(np.mean([score(mixed_rows(inputs, order, np.arange(len(at)), moved)) for order in orders]))

        losses = score(inputs) - np.array([shuffled(column) for column in chosen.tolist()])
        return Importances([names[column] for column in chosen], losses, measure, len(names), len(at))


def _scorer(
    evaluation: Evaluation, model: BaseEstimator, inputs: Any, at: Indices
) -> tuple[str, Callable[[Any], float]]:
    """What a loss means, and the function that scores some form of `inputs`, which are the rows `at`."""
    truth = evaluation.truth[at]
    if evaluation.scheme == "regression":
        variance = truth.var(axis=0).mean() or 1.0
        return "Fall in R²", lambda rows: -np.mean((model.predict(rows).reshape(truth.shape) - truth) ** 2) / variance
    if evaluation.scheme == "binary" and has_rare_class(np.bincount(truth)):
        return "Fall in ROC AUC", lambda rows: roc_auc_score(truth, model.decision_function(rows))
    if evaluation.scheme == "outliers":
        measure, truth = "Share of verdicts that change", model.predict(inputs)
    else:
        measure, truth = "Fall in accuracy", model.classes_[truth] if evaluation.one_class_each else truth
    return measure, lambda rows: np.mean(model.predict(rows) == truth)


def _columns(workflow: Any, inputs: Any) -> tuple[Rows, Indices]:
    """The inputs as a matrix, and for each of its columns, the column of the inputs from which it comes."""
    if workflow is None:
        return inputs, np.arange(inputs.shape[1])
    schema, encoding = workflow.schema_, workflow.encoding_
    order = np.argsort(schema.kept)
    return encoding.apply(inputs), order[schema.kept[order].searchsorted(encoded_features(schema, encoding).sources)]


def _most_correlated(values: Array, rows: Rows, groups: Indices) -> Indices:
    """The groups of columns, by how closely they or their squares follow any of the decision `values`."""
    values = values[sampled(len(values), 50)]
    values = (values - values.mean(axis=1, keepdims=True)) / (values.std(axis=1, keepdims=True) + 1e-300)
    rows, correlations = rows if sparse.issparse(rows) else rows - rows.mean(axis=0), np.zeros(groups.max() + 1)
    for columns in rows, rows * rows:
        spreads = np.sqrt(np.maximum((columns * columns).mean(axis=0) - columns.mean(axis=0) ** 2, 0))
        np.maximum.at(
            correlations, groups, np.abs(values @ columns).max(axis=0) / np.where(spreads > 0, spreads, np.inf)
        )
    return np.argsort(-correlations, kind="stable")
