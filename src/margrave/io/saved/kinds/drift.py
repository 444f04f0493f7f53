"""The reference that `drift` compares with."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from margrave.io.saved.record import Record, fields_of
from margrave.models.drift_reference import Columns, Decisions, Distributions, DriftReference

_DISTRIBUTIONS = "edges below others gaps means spreads steps commons grains"


def write_reference(model: BaseEstimator) -> dict[str, Any]:
    """A workflow's field `drift_reference`."""
    return {"drift_reference": reference_fields(getattr(model, "drift_reference_", None))}


def reference_fields(reference: DriftReference | None) -> dict[str, Any] | None:
    if reference is None:
        return None
    decisions, columns = reference.decisions, reference.columns
    return {"decisions": decisions and _decision_fields(decisions), "columns": columns and _column_fields(columns)}


def _decision_fields(decisions: Decisions) -> dict[str, Any]:
    return fields_of(decisions, "rows band near_zero shares") | {"values": fields_of(decisions.values, _DISTRIBUTIONS)}


def _column_fields(columns: Columns) -> dict[str, Any]:
    pairs = zip(columns.levels, columns.counts, strict=True)
    categories = [{"levels": list(levels), "counts": counts} for levels, counts in pairs]
    numbers = fields_of(columns.numbers, _DISTRIBUTIONS)
    return fields_of(columns, "rows positions") | {"numbers": numbers, "categories": categories}


def read_reference(model: BaseEstimator, record: Record) -> None:
    width = 2 * model.n_features_in_  # A column of text is followed by two numbers.
    model.drift_reference_ = reference_in(record, len(getattr(model, "classes_", ())), width)


def reference_in(record: Record, classes: int, width: int) -> DriftReference | None:
    if "drift_reference" not in record:
        return None
    own = record.record("drift_reference")
    return DriftReference(
        _decisions(own.record("decisions"), classes) if "decisions" in own else None,
        _columns(own.record("columns"), width) if "columns" in own else None,
    )


def _decisions(record: Record, classes: int) -> Decisions:
    values = _distributions(record.record("values"), None)
    shares = record.floats("shares", classes if classes > 2 else None)
    return Decisions(record.number("rows"), values, record.number("band"), record.number("near_zero"), shares)


def _columns(record: Record, width: int) -> Columns:
    positions = record.indices("positions", None, below=width).astype(np.intp)
    categories = record.records("categories")
    levels = tuple(tuple(one.texts("levels")) for one in categories)
    counts = tuple(one.floats("counts", len(own)) for one, own in zip(categories, levels, strict=True))
    numbers = _distributions(record.record("numbers"), len(positions))
    return Columns(record.number("rows"), positions, numbers, levels, counts)


def _distributions(record: Record, count: int | None) -> Distributions:
    edges = record.floats("edges", count, None, finite=False)
    vectors = ("gaps", "means", "spreads", "steps", "commons")
    shapes = {"below": edges.shape, "others": (len(edges), 3), **dict.fromkeys(vectors, edges.shape[:1])}
    fields = {name: record.floats(name, *own, finite=False) for name, own in shapes.items()}
    grains = record.floats("grains", len(edges), finite=False) if "grains" in record else np.full(len(edges), np.nan)
    return Distributions(edges=edges, grains=grains, **fields)
