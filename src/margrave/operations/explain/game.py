"""A model and its rows as a cooperative game, in which each of the user's columns is a player."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn import preprocessing
from sklearn.base import BaseEstimator, is_regressor

from margrave.arrays import Array, Indices, Mask, row_count, sampled, stacked, take
from margrave.estimators.svm import SVM
from margrave.operations import subject
from margrave.operations.column_names import encoded_columns
from margrave.operations.explain.typical import TYPICAL_ROWS, typical_readings
from margrave.operations.given import at_most, matrix_of, sliceable
from margrave.operations.mixing import mixed_rows
from margrave.workflows.auto.model import AutoModel
from margrave.workflows.parts import Parts
from margrave.workflows.tables.columns import Factor
from margrave.workflows.tables.schema import Readings
from margrave.workflows.text.terms import Counts

# A background with more rows than this is sampled.
MAX_BACKGROUND = 1000
# These change each column by itself, so the game can be played on their output.
_SCALERS = (
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)


@dataclass(frozen=True)
class Game:
    """A coalition is worth the mean output with its cells taken from one row, and the rest from the background."""

    function: Callable[[Any], Array]
    # The `count` rows to explain and then the background, in a form that `mixed_rows` takes.
    pool: Any
    count: int
    # What the background is, in words.
    background: str
    # The names of the user's columns, and the position among them of each player. The model ignores any others.
    names: list[str]
    players: Indices
    # The cells of the rows to explain, as the user gave them.
    data: Any
    # The SVM, if the pool's rows are its input.
    svm: SVM | None = None

    @staticmethod
    def of(model: BaseEstimator, parts: Parts, X: Any, background: Any) -> "Game":
        workflow, X, background = parts.workflow, sliceable(X), sliceable(background)
        if workflow is not None and not (isinstance(workflow, AutoModel) and any(workflow.schema_.used.values())):
            own = " Use its own explain method." * hasattr(workflow, "explain")
            raise TypeError(f"explain does not take a {type(workflow).__name__}.{own}")
        if not subject.has_columns(parts.svm):
            raise ValueError("explain needs a model with columns, not a precomputed or callable kernel.")
        if workflow is not None and not parts.preprocessors:
            return _of_table(workflow, X, background)
        if workflow is None and all(isinstance(step, _SCALERS) for step in parts.preprocessors):
            return _of_svm(parts, X, background)
        return _of_pipeline(model, X, background)

    @property
    def background_rows(self) -> Indices:
        """Their positions in the pool."""
        return np.arange(self.count, row_count(self.pool))

    def outputs(self, rows: Indices, background: Indices, coalitions: Mask) -> Array:
        """The model's outputs, a column for each, on mixtures of these rows of the pool."""
        return self.function(mixed_rows(self.pool, rows, background, coalitions)).reshape(len(rows), -1)

    def own_outputs(self, rows: Indices) -> Array:
        """The model's outputs on these rows of the pool as they are."""
        return self.outputs(rows, rows, np.broadcast_to(True, (len(rows), len(self.players))))


def _function_of(model: BaseEstimator) -> Any:
    return model.predict if is_regressor(model) else model.decision_function


def _of_table(model: AutoModel, X: Any, background: Any) -> Game:
    if model.encoding_.embedding_width:
        raise ValueError("explain needs X to have columns. For a text, use the explain method of the TextClassifier.")
    schema, readings = model.schema_, model.read(X)
    if background is None and (other := typical_readings(model)) is not None:
        note = "a row of zeros" if sparse.issparse(other.numbers) else "typical training rows"
    else:
        other, note = model.read(_background_rows(background, X)), _note(background)
    categories = (
        Factor([*first.values, *second.values], np.r_[first.codes, second.codes + len(first.values)])
        for first, second in zip(readings.categories, other.categories, strict=True)
    )
    texts = (Counts.of([*a.wordings(), *b.wordings()]) for a, b in zip(readings.texts, other.texts, strict=True))
    numbers = stacked([readings.numbers, other.numbers])
    pool: Readings = replace(readings, numbers=numbers, categories=tuple(categories), texts=tuple(texts))
    if sparse.issparse(numbers):
        return Game(
            _function_of(model), pool, len(readings), note, [*schema.kept_names], np.arange(numbers.shape[1]), None
        )
    table = model.table_of(X).dense()
    data = np.full((len(readings), len(schema.fields)), np.nan, float if table.numeric else object)
    for player, position in zip(schema.kept, schema.positions(table), strict=True):
        data[:, player] = list(table.column(position))
    return Game(_function_of(model), pool, len(readings), note, [one.name for one in schema.fields], schema.kept, data)


def _of_svm(parts: Parts, X: Any, background: Any) -> Game:
    def encoded(given: Any) -> Any:
        rows = parts.encode(given)
        subject.values_of(parts.svm, at_most(rows, 1))  # The SVM checks the columns.
        return matrix_of(rows).astype(np.float64, copy=False)

    rows, support, steps = encoded(X), parts.svm.fitted_.support, parts.preprocessors
    centred = bool(steps) and isinstance(steps[-1], preprocessing.StandardScaler) and steps[-1].with_mean
    if background is not None:
        other, note = encoded(background), _note(background)
    elif support is not None and len(support.rows) and not (centred and parts.svm.fitted_.kernel == "linear"):
        other, note = take(support.vectors, sampled(row_count(support.vectors), TYPICAL_ROWS)), "support vectors"
    elif centred or row_count(rows) == 1:
        other, note = np.zeros((1, rows.shape[1])), "the mean training row" if centred else "a row of zeros"
    else:
        other, note = rows, _note(None)
    if parts.svm.fitted_.kernel != "linear":
        other = take(other, sampled(row_count(other), MAX_BACKGROUND))
    svm, names = subject.unnamed(parts.svm), encoded_columns(parts)[0]
    data = None if sparse.issparse(X) else np.asarray(X)
    return Game(
        _function_of(svm), stacked([rows, other]), row_count(rows), note, names, np.arange(len(names)), data, svm
    )


def _of_pipeline(model: BaseEstimator, X: Any, background: Any) -> Game:
    """The rows are mixed before any step sees them, since a step may combine columns."""
    other, frame = _background_rows(background, X), nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        if not isinstance(other := nw.from_native(other, pass_through=True), nw.DataFrame):
            raise ValueError("X is a frame, so the background must be one too, with the same columns.")
        pool, names = nw.concat([frame, other.select(nw.col(frame.columns))]), [*map(str, frame.columns)]
    else:
        pool = stacked([one if sparse.issparse(one) else np.asarray(one) for one in (X, other)])
        if pool.ndim != 2:
            raise ValueError("explain needs X to have columns. For text, use TextClassifier and its explain method.")
        names = [f"x{at}" for at in range(pool.shape[1])]
    data = None if sparse.issparse(X) else np.asarray(X)
    return Game(_function_of(model), pool, row_count(X), _note(background), names, np.arange(len(names)), data)


def _background_rows(background: Any, X: Any) -> Any:
    if background is not None:
        return at_most(background, MAX_BACKGROUND)
    if row_count(X) < 2:
        raise ValueError("This model keeps no rows to compare one row with. Pass some training rows as background.")
    return at_most(X, TYPICAL_ROWS)


def _note(background: Any) -> str:
    return "the explained rows themselves" if background is None else "the given background"
