"""A pipeline's steps before the SVM.

Steps that hold other steps, feature selectors, `SimpleImputer` and scalers are written here, in float64. skl2onnx
converts any other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer

from margrave.estimators.metric import MetricLearner
from margrave.io.onnx.foreign import converted
from margrave.io.onnx.graph import DOUBLE, STRING, Graph, Value, input_names, refusal
from margrave.io.onnx.metric import mapped
from margrave.io.onnx.scalers import SCALERS
from margrave.sklearn_private import input_positions
from margrave.workflows.parts import working_steps


@dataclass
class Column:
    """One of the user's columns. It becomes an input of the graph only if some step reads it."""

    graph: Graph
    name: str
    is_text: bool

    @cached_property
    def value(self) -> Value:
        return self.graph.input(self.name, STRING if self.is_text else DOUBLE).Unsqueeze([1])


# What passes between steps: a matrix of numbers, or columns that each have their own type.
Table = Value | list[Column]


def preprocessed(graph: Graph, steps: Sequence[BaseEstimator]) -> Value:
    """Declare the inputs, and return the rows that the last of the `steps` gives."""
    first = _first(steps)
    width, names = getattr(first, "n_features_in_", 1), getattr(first, "feature_names_in_", None)
    texts = _text_positions(first)
    if not (texts or (names is not None and isinstance(first, ColumnTransformer))):
        return _numbers(_through(steps, graph.input("X", DOUBLE, width)), "The SVM")
    names = input_names(names if names is not None else ["X"] if width == 1 else [f"x{at}" for at in range(width)])
    table = [Column(graph, name, at in texts) for at, name in enumerate(names)]
    rows = _numbers(_through(steps, table), "The SVM")
    graph.order_inputs(names)
    return rows


def _first(steps: Sequence[Any]) -> Any:
    """The step that the user's columns reach."""
    first = steps[0] if steps else None
    return _first(working_steps(first.steps)) if isinstance(first, Pipeline) else first


def _text_positions(step: Any) -> set[int]:
    """The columns that a step was fitted on as text, which shows in what it has learned from them."""
    step = _first([step])
    if isinstance(step, ColumnTransformer | FeatureUnion):
        return {positions[at] for part, positions, _ in _branches(step) for at in _text_positions(part)}
    if hasattr(step, "vocabulary_"):
        return {0}
    learned = getattr(step, "categories_", None) or [[one] for one in getattr(step, "statistics_", ())]
    return {at for at, values in enumerate(learned) if any(isinstance(value, str) for value in values)}


def _branches(step: BaseEstimator) -> list[tuple[Any, Sequence[int], float | None]]:
    """The parts that work side by side, each with the positions of its columns and its weight."""
    parts: list[tuple[str, Any, Sequence[int]]]
    if isinstance(step, FeatureUnion):
        parts = [(name, part, range(getattr(step, "n_features_in_", 1))) for name, part in step.transformer_list]
    else:
        parts = [(name, part, input_positions(step)[name]) for name, part, _ in step.transformers_]
    weights = step.transformer_weights or {}
    return [
        (part, positions, weights.get(name)) for name, part, positions in parts if part != "drop" and len(positions)
    ]


def _through(steps: Sequence[BaseEstimator], table: Table) -> Table:
    return reduce(_transformed, steps, table)


def _transformed(table: Table, step: Any) -> Table:
    kind, name = type(step), f"The step {type(step).__name__}"
    if step == "passthrough" or (kind is FunctionTransformer and step.func is None):
        return table
    if kind is Pipeline:
        return _through(working_steps(step.steps), table)
    if kind in (ColumnTransformer, FeatureUnion):
        blocks = []
        for part, positions, weight in _branches(step):
            own = table if kind is FeatureUnion else _selected(table, positions)
            block = _numbers(_transformed(own, part), name)
            blocks.append(block if weight is None else block.Identity() * [float(weight)])
        return blocks[0].graph.joined(blocks)
    if isinstance(step, SelectorMixin):
        return _selected(table, step.get_support(indices=True))
    if kind is SimpleImputer:
        return _imputed(table, step)
    if kind is MetricLearner:
        return mapped(_numbers(table, name), step.metric_)
    if kind in SCALERS:
        return SCALERS[kind](_numbers(table, name), step)
    if isinstance(table, list) and any(column.is_text for column in table):
        return converted(step, [(column.value, column.is_text, 1) for column in table])
    return converted(step, [(_numbers(table, name), False, getattr(step, "n_features_in_", None))])


def _selected(table: Table, positions: Sequence[int]) -> Table:
    return [table[at] for at in positions] if isinstance(table, list) else table.Gather(list(positions), axis=1)


def _numbers(table: Table, reader: str) -> Value:
    if not isinstance(table, list):
        return table
    if texts := [column.name for column in table if column.is_text]:
        raise refusal(
            f"{reader}, which passes on the text column {texts[0]!r},", "Encode that column in the same branch"
        )
    return table[0].graph.joined([column.value for column in table])


def _imputed(table: Table, step: SimpleImputer) -> Table:
    """A gap in text is "" or "nan". A column that was empty in training has no statistic, and is dropped."""
    fills, marker = step.statistics_, step.missing_values
    kept = [at for at, fill in enumerate(fills) if fill == fill]
    if isinstance(table, list) and any(column.is_text for column in table):
        filled, gaps = [Column(one.graph, one.name, one.is_text) for one in table], []
        for old, new, fill in zip(table, filled, fills, strict=True):
            gaps.append(gap := _text_gaps(old.value, marker) if old.is_text else _number_gaps(old.value, marker))
            new.value = gap.Where(np.array(fill, object if old.is_text else float), old.value)
        if step.add_indicator:
            for at in step.indicator_.features_:
                filled.append(flag := Column(table[at].graph, table[at].name, is_text=False))
                flag.value = gaps[at].floats()
        return [one for at, one in enumerate(filled) if at in kept or at >= len(fills)]
    rows = _numbers(table, "The step SimpleImputer")
    missing = _number_gaps(rows, marker)
    blocks = [missing.Where(fills.astype(np.float64), rows).Gather(kept, axis=1)]
    if step.add_indicator:
        blocks.append(missing.floats().Gather(step.indicator_.features_, axis=1))
    return rows.graph.joined(blocks)


def _number_gaps(rows: Value, marker: Any) -> Value:
    return rows.Equal(float(marker)) if isinstance(marker, Real) and marker == marker else rows.Equal(rows).Not()


def _text_gaps(cells: Value, marker: Any) -> Value:
    if isinstance(marker, str):
        return cells.Equal(np.array(marker, object))
    return cells.Equal(np.array("", object)).Or(cells.Equal(np.array("nan", object)))
