"""The pickled state of a fitted model: the fields of its file, as plain data.

A pickle then names no class of ours but the model's own, so it outlives changes to the others, and a loader such as
skops has only that class to trust. Older states are migrated as older files are.
"""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from margrave.estimators.estimator import PLAIN_STATE, Estimator
from margrave.estimators.kernel.fitted import Published
from margrave.io.saved import settings
from margrave.io.saved.container import VERSION
from margrave.io.saved.migration import migrate
from margrave.io.saved.models import common_fields, has_kind, is_fitted, kind_named, kind_of, restore
from margrave.io.saved.record import Record
from margrave.io.saved.settings import FileOnly, Settings, UserFunction
from margrave.io.saved.values import sparse_matrix, sparse_parts

_ATOMS = {type(None), bool, int, float, str}


def plain_state(model: Estimator) -> dict[str, Any] | None:
    """The state, or None if the fields of a file cannot describe the model."""
    if (name := kind_of(type(model))) is None or not is_fitted(model):
        return None
    known, (module, kind) = vars(model), kind_named(name)
    parameters = {key: known[key] for key in signature(kind).parameters if key in known}
    try:
        fields = common_fields(model) | {"kind": name, "fitted": module.write(model), "parameters": parameters}
        fields = _mapped(_packed, fields)
        restore_state(twin := object.__new__(type(model)), {PLAIN_STATE: VERSION, "model": fields, "others": {}})
    except (AttributeError, TypeError, ValueError):  # It has a structure of the user's, or was put together by hand.
        return None
    # What the fields do not bring back goes as it is, such as a subclass's attributes or requests for metadata.
    others = {
        key: value
        for key, value in known.items()
        if key not in vars(twin) and not isinstance(getattr(type(model), key, None), Published)
    }
    return {PLAIN_STATE: VERSION, "model": fields, "others": others}


def restore_state(model: BaseEstimator, state: dict[str, Any]) -> None:
    """Make the empty `model` the one that gave this state."""
    if state[PLAIN_STATE] > VERSION:
        raise ValueError(f"This {type(model).__name__} was pickled by a newer release. Upgrade Margrave.")
    fields = _mapped(_unpacked, state["model"])
    module, kind = kind_named(fields["kind"])
    migrate(fields, state[PLAIN_STATE], getattr(module, "MIGRATIONS", {}))
    defaults = {
        key: one.default for key, one in signature(kind).parameters.items() if one.default is not Parameter.empty
    }
    vars(model).update(defaults | fields["parameters"] | state["others"])
    restore(model, Record(fields, "model"))


def _packed(value: Any) -> Any:
    if isinstance(value, Settings):
        return value.value
    if isinstance(value, UserFunction):
        return value.function
    if isinstance(value, FileOnly):
        return None
    if sparse.issparse(value):
        return {"$sparse": sparse_parts(value)}
    if settings.is_builtin_structure(value):
        return {"$structure": type(value).__name__}
    state = plain_state(value) if isinstance(value, Estimator) and has_kind(value) else None
    return value if state is None else {"$model": state}


def _unpacked(value: Any) -> Any:
    if type(value) is not dict:
        return np.asarray(value) if type(value) is np.memmap else value  # joblib may have mapped the arrays.
    if "$sparse" in value:
        return sparse_matrix(list(map(_unpacked, value["$sparse"])))
    if "$structure" in value:
        return settings.READERS["$structure"](value["$structure"])
    model = object.__new__(kind_named(value["$model"]["model"]["kind"])[1])
    restore_state(model, value["$model"])
    return model


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """`value` with `change` applied to all that is in its lists and dicts. A tagged dict counts as one item."""
    if type(value) is dict and not value.keys() & {"$model", "$sparse", "$structure"}:
        return {key: _mapped(change, item) for key, item in value.items()}
    if type(value) is list:
        return value if set(map(type, value)) <= _ATOMS else [_mapped(change, item) for item in value]
    return change(value)
