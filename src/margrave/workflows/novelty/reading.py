"""Which of a table's columns a detector watches. Unlike a classifier, it keeps constants and leaves out the clock."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from margrave.arrays import Array
from margrave.runtime.messages import listed
from margrave.workflows.tables import columns
from margrave.workflows.tables.frames import Table
from margrave.workflows.tables.kinds import SAMPLE_CELLS, Field
from margrave.workflows.tables.schema import Schema, SparseSchema

# Why a column is dropped when it tells the time: every later row would be new in it.
TIME = "time"

_CLOCK = re.compile(r"(?i)(^|[\W_])(t|ts|time|timestamp|date|datetime|epoch|step|second|minute|hour|day)s?($|[\W_])")


def schema_of(table: Table, kinds: Mapping[Any, str], drop: Any) -> Schema:
    schema = Schema.of(table, kinds, drop)
    if isinstance(schema, SparseSchema):
        raise ValueError("X is a large sparse matrix. Reduce it first, as with TruncatedSVD, or use OneClassSVM.")
    table = table.dense()
    fields = tuple(_watched(field, table.column(at), field.name in kinds) for at, field in enumerate(schema.fields))
    if all(field.kind == "dropped" for field in fields):
        reasons = listed([f"{field.name} ({field.reason})" for field in fields])
        raise ValueError(f"No column is left to watch: {reasons}. Add columns of numbers or categories.")
    return replace(schema, fields=fields)


def _watched(field: Field, column: Array, chosen: bool) -> Field:
    if field.kind == "date" or (field.kind == "number" and not chosen and _counts_time(field.name, column)):
        return Field(field.name, "dropped", reason=TIME)
    if field.kind == "text":
        return Field(field.name, "dropped", reason="free text")
    if field.reason != "constant":
        return replace(field, gap_codes=(), year=False)  # A far-off value is what a detector looks for.
    if not columns.numbers(column[:1]).strays:
        return Field(field.name, "number")
    return Field(field.name, "category") if columns.moments(column[:1]).strays else replace(field, reason=TIME)


def _counts_time(name: str, column: Array) -> bool:
    return bool(_CLOCK.search(name)) and bool((np.diff(columns.numbers(column[:SAMPLE_CELLS]).values) > 0).all())


def is_timed(schema: Schema, table: Table) -> bool:
    """Whether a column, or a pandas index, tells the time."""
    index = None if table.frame is None else getattr(table.frame.to_native(), "index", None)
    return hasattr(index, "year") or any(field.reason == TIME for field in schema.fields)


def out_of_order(schema: Schema, table: Table) -> list[str]:
    """Notes on date columns by which the first rows do not mostly run forwards."""
    clocks = {field.name for field in schema.fields if field.reason == TIME}
    dated = ((name, table.column(at)) for at, name in enumerate(table.names or ()) if name in clocks)
    return [
        f"The rows are not in order of {name!r}, but windows go by the order of the rows. Sort them, oldest first."
        for name, column in dated
        if np.mean(np.diff(columns.moments(column[:SAMPLE_CELLS]).values) < 0) > 0.25
    ]
