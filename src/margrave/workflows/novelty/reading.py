"""Which of a table's columns a detector watches. Unlike a classifier, it keeps constants, and sets the time apart."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.runtime.messages import listed
from margrave.workflows.forecast.times import Times, Zone, column_named, index_times, read_times, utc_offsets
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
    if not columns.numbers(column[:1]).unreadable:
        return Field(field.name, "number")
    return Field(field.name, "category") if columns.moments(column[:1]).unreadable else replace(field, reason=TIME)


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


def take_rows(table: Table, rows: Indices) -> Table:
    """`table.take`, which also keeps these rows' time zone and pandas index."""
    return replace(table.take(rows), frame=None if table.frame is None else table.frame[rows])


@dataclass(frozen=True)
class Clock:
    """Where a table has its rows' times: in the column `name`, or if that is None, in a pandas index."""

    name: str | None
    # The order of day and month in the training rows, and their time zone.
    order: str
    zone: Zone

    @staticmethod
    def find(schema: Schema, table: Table) -> "Clock | None":
        """Of several columns of dates, the one with the most distinct values."""
        names = [*(field.name for field in schema.fields if field.reason == TIME), None]
        found = [(name, times) for name in names if (times := _times(table, name, "")) is not None]
        name, times = max(found, key=lambda pair: len(np.unique(pair[1].values)), default=(None, None))
        return None if times is None else Clock(name, times.order, times.zone)

    def seconds(self, table: Table) -> Vector:
        """Each row's time on the local clock, in seconds since 1970, or NaN if it has none."""
        if (times := _times(table, self.name, self.order)) is None:
            return np.full(table.shape[0], np.nan)
        named = isinstance(self.zone, str) and times.zone is not None
        return times.values + (utc_offsets(times.values, self.zone) if named else times.offsets)


def _times(table: Table, name: str | None, order: str) -> Times | None:
    """The dates in a column, or else in a pandas index."""
    column = column_named(name, table)
    if column is None and table.frame is not None and len(table.frame) == table.shape[0]:
        column = index_times(table.frame.to_native())
    return times if column is not None and (times := read_times(column, order)).dated else None
