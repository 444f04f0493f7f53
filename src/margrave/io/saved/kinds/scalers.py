"""scikit-learn's scalers, by their documented attributes."""

from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.base import BaseEstimator

from margrave.io.saved.record import Record
from margrave.sklearn_private import output_container, set_standardiser, standardiser

# For each scaler, its fields that have an entry for each column. An attribute's name is its field's, with "_".
_BY_COLUMN = {
    preprocessing.MaxAbsScaler: ("scale", "max_abs"),
    preprocessing.MinMaxScaler: ("scale", "min", "data_min", "data_max", "data_range"),
    preprocessing.Normalizer: (),
    preprocessing.PowerTransformer: ("lambdas",),
    preprocessing.QuantileTransformer: (),
    preprocessing.RobustScaler: ("center", "scale"),
    preprocessing.StandardScaler: ("mean", "var", "scale"),
}
CLASSES = tuple(_BY_COLUMN)


def write(model: BaseEstimator) -> dict[str, Any]:
    fields = {name: getattr(model, f"{name}_") for name in _BY_COLUMN[type(model)]}
    fields["rows_seen"] = vars(model).get("n_samples_seen_")
    fields["output"] = output_container(model)
    if isinstance(model, preprocessing.PowerTransformer) and model.standardize:
        fields["standardiser"] = standardiser(model)
    if isinstance(model, preprocessing.QuantileTransformer):
        fields |= {"references": model.references_, "quantiles": model.quantiles_}
    return fields


def read(model: BaseEstimator, record: Record) -> None:
    for name in _BY_COLUMN[type(model)]:
        setattr(model, f"{name}_", record.array(name, model.n_features_in_) if name in record else None)
    if "rows_seen" in record:
        model.n_samples_seen_ = record.value("rows_seen", int, float, np.number, np.ndarray)
    if "output" in record:
        model.set_output(transform=record.text("output", "default", "pandas", "polars"))
    if isinstance(model, preprocessing.PowerTransformer) and model.standardize:
        set_standardiser(model, record.value("standardiser", preprocessing.StandardScaler))
    if isinstance(model, preprocessing.QuantileTransformer):
        model.references_ = record.floats("references", None)
        model.n_quantiles_ = len(model.references_)
        model.quantiles_ = record.array("quantiles", model.n_quantiles_, model.n_features_in_)
