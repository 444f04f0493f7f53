"""Fitting an Auto model or a detector again on changed rows, with the settings that its first fit chose."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from margrave.arrays import Indices
from margrave.workflows.auto.model import AutoModel
from margrave.workflows.tables.frames import Table, plain_name
from margrave.workflows.tables.model import TableModel
from margrave.workflows.tables.schema import Schema


def relearned(old: AutoModel, X: Any, y: Any, sample_weight: Any, places: Indices) -> AutoModel:
    """A new model on all these rows, whatever the time limit. `places` has each old row's position here, or −1."""
    table, absent = _in_training_order(old.schema_, old.table_of(X))
    new = copy(old).fit_as_before(table, y, sample_weight, places)
    _keep_fields(old, new, absent)
    new.summary_ = replace(new.summary_, dropped=new.dropped_columns_)
    return new


def relearned_detector(old: TableModel, X: Any) -> TableModel:
    """A new `NoveltyDetector` on these rows, with the same γ and the same way of holding rows out."""
    table, absent = _in_training_order(old.schema_, old.table_of(X))
    new = clone(old).set_params(gamma=old.settings_.gamma, time_series=old.settings_.time_series).fit(table)
    _keep_fields(old, new, absent)
    return new.set_params(gamma=old.gamma, time_series=old.time_series)


def _keep_fields(old: TableModel, new: TableModel, absent: set[int]) -> None:
    """Give the columns at the positions `absent` their old reasons for being dropped."""
    if absent:
        fields = (old.schema_.fields[at] if at in absent else one for at, one in enumerate(new.schema_.fields))
        new.adopt_schema(replace(new.schema_, fields=tuple(fields)))


def _in_training_order(schema: Schema, table: Table) -> tuple[Table, set[int]]:
    """The table with the training table's columns, and the positions of dropped ones that it lacks. Those are blank."""
    if not schema.named:
        return replace(table, names=None), set()
    names = tuple(field.name for field in schema.fields)
    table = replace(table, names=table.names or names)
    found = dict(zip(schema.kept_names, schema.positions(table).tolist(), strict=True))
    spare = {plain_name(name): at for at, name in enumerate(table.names or ()) if at not in found.values()}
    # The target stays out, though `y` may no longer carry its name.
    sources = [
        None if one.reason == "the target" else found.get(one.name, spare.get(plain_name(one.name)))
        for one in schema.fields
    ]
    if sources == list(range(table.shape[1])):
        return replace(table, names=names), set()
    cells = [np.full(table.shape[0], None) if at is None else table.stored(at) for at in sources]
    absent = {place for place, at in enumerate(sources) if at is None}
    return replace(table, names=names, cells=cells, shape=(table.shape[0], len(names))), absent
