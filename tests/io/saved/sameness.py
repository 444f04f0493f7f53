"""Comparing two models, attribute by attribute and bit by bit."""

import dataclasses

import numpy as np
from scipy import sparse

from margrave.estimators.kernel.fitted import Published
from margrave.structures import Structure
from margrave.structures.vocabulary import Vocabulary

# Made again from the rest, or laid out by the thread count; and a structured model's warm start, which no file keeps.
REBUILT = {"_resumable", "_table", "_stream", "scorer_", "_curve_scorer", "_checked_cv_orig", "_sklearn_output_config"}
ROUTES = {"route", "_route"}  # How a model was solved is not saved.
BY_STATE = Structure, Vocabulary


def assert_same(one, other, where="model"):
    if isinstance(one, int | float | np.number) and not isinstance(one, bool):
        assert one == other or (one != one and other != other), where
        return
    assert type(one) is type(other), where
    if sparse.issparse(one):
        assert (one.shape, one.dtype) == (other.shape, other.dtype), where
        assert not (one != other).nnz, where
    elif isinstance(one, np.ndarray):
        assert (one.shape, one.dtype) == (other.shape, other.dtype), where
        if one.dtype.kind in "OT" or np.ma.isMaskedArray(one):
            assert_same(one.tolist(), other.tolist(), where)
        else:
            assert one.tobytes() == other.tobytes(), where
    elif isinstance(one, dict):
        assert one.keys() == other.keys(), f"{where}: {one.keys() ^ other.keys()} is not saved"
        for key in one:
            assert_same(one[key], other[key], f"{where}.{key}")
    elif isinstance(one, list | tuple):
        assert len(one) == len(other), where
        for at, pair in enumerate(zip(one, other, strict=True)):
            assert_same(*pair, f"{where}[{at}]")
    elif dataclasses.is_dataclass(one) or isinstance(one, BY_STATE) or {"get_params", "get_n_splits"} & {*dir(one)}:
        assert_same(_state(one), _state(other), where)
    else:
        assert one == other, where


def _state(value):
    if dataclasses.is_dataclass(value):
        return {
            field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.name not in ROUTES
        }
    known = {name: item for name, item in vars(value).items() if name not in REBUILT | ROUTES}
    return {name: item for name, item in known.items() if not isinstance(getattr(type(value), name, None), Published)}
