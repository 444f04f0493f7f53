"""Input that passes by scikit-learn's checks comes out as it would from them."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.utils.validation import validate_data

from margrave import SVC
from margrave.estimators.validation.inputs import checked_rows

FORMS = {
    "array": lambda frame: frame.to_numpy(),
    "list": lambda frame: frame.to_numpy().tolist(),
    "frame": lambda frame: frame,
    "polars": lambda frame: pl.DataFrame(frame.to_dict("list")),
    "numbered": lambda frame: pd.DataFrame(frame.to_numpy()),
    "reordered": lambda frame: frame.iloc[:, ::-1],
    "narrower": lambda frame: frame.iloc[:, 1:],
    "mixed names": lambda frame: frame.rename(columns={"c0": 0}),
    "float32": lambda frame: frame.astype(np.float32),
    "flags": lambda frame: frame.assign(c0=frame.c0 > 0, c1=frame.c1.astype(int)),
    "nullable": lambda frame: frame.astype("Float64"),
    "text": lambda frame: frame.assign(c0="a"),
    "gap": lambda frame: frame.assign(c0=np.nan),
}


def outcome(check, *inputs):
    model = SVC()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            rows = [check(model, X, fitting) for X, fitting in inputs][-1]
        except (ValueError, TypeError) as error:
            return str(error)
    names = list(getattr(model, "feature_names_in_", ()))
    return rows.dtype, rows.shape, rows.tobytes("A"), names, model.n_features_in_, [str(one.message) for one in caught]


@pytest.mark.parametrize("fitting", [True, False])
@pytest.mark.parametrize("first", ["array", "frame"])
@pytest.mark.parametrize("shape", [(5, 3), (1000, 21)], ids=str)
@pytest.mark.parametrize("form", FORMS)
def test_rows_names_errors_and_warnings_are_scikit_learn_s(form, shape, first, fitting):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=shape)).add_prefix("c")
    inputs = (FORMS[first](frame), True), (FORMS[form](frame), fitting)
    options = {"dtype": [np.float64, np.float32], "order": "C"}
    expected = outcome(lambda model, X, fitting: validate_data(model, X, reset=fitting, **options), *inputs)
    assert outcome(lambda model, X, fitting: checked_rows(model, X, fitting=fitting), *inputs) == expected


def test_a_large_sparse_frame_stays_sparse():
    frame = pd.DataFrame(np.eye(300, 70)).astype(pd.SparseDtype(float, 0.0))
    assert sparse.issparse(checked_rows(SVC(), frame, fitting=True))
