"""`AutoSVC`, `AutoSVR` and `TextClassifier`."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier

from margrave.io.saved.kinds.drift import read_reference, write_reference
from margrave.io.saved.kinds.parts import fitted_model, read_fitted_rows, write_fitted_rows
from margrave.io.saved.kinds.tables import (
    migrate_table_from_1,
    read_encoding,
    read_schema,
    write_encoding,
    write_schema,
)
from margrave.io.saved.record import Record, fields_of
from margrave.workflows.auto.classifier import AutoSVC
from margrave.workflows.auto.regressor import AutoSVR
from margrave.workflows.auto.summary import Summary
from margrave.workflows.targets import TargetScale
from margrave.workflows.text.classifier import TextClassifier

CLASSES = (AutoSVC, AutoSVR, TextClassifier)
MIGRATIONS = {1: migrate_table_from_1}
_SUMMARY = """kernel parameters metric score spread baseline rivals rows searched_rows fitted_rows support_share columns
tamed dropped findings later_rows"""


def write(model: Any) -> dict[str, Any]:
    fields = {
        "estimator": model.estimator_,
        "schema": write_schema(model.schema_),
        "encoding": write_encoding(model.encoding_),
        "summary": fields_of(model.summary_, _SUMMARY),
        "results": model.cv_results_,
        **write_fitted_rows(model),
        **write_reference(model),
    }
    if is_classifier(model):
        return fields | {"classes": model.classes_, "class_weights": model.class_weight_}
    return fields | {"target_centre": model.target_scale_.centre, "target_spread": model.target_scale_.spread}


def read(model: Any, record: Record) -> None:
    model.estimator_ = fitted_model(record, "estimator", ClassifierMixin if is_classifier(model) else RegressorMixin)
    model._adopt_schema(read_schema(record.record("schema"), model.n_features_in_))
    model.encoding_ = read_encoding(record.record("encoding"), model.schema_)
    model.summary_ = summary = _read_summary(record.record("summary"))
    model.best_params_, model.best_score_ = {"kernel": summary.kernel, **summary.parameters}, summary.score
    model.cv_results_ = record.value("results", dict)
    read_reference(model, record)
    read_fitted_rows(model, record)
    if is_classifier(model):
        count = len(model.estimator_.classes_)
        record.check(np.array_equal(model.estimator_.classes_, np.arange(count)), "estimator", "fitted on positions")
        model.classes_, model.class_weight_ = record.array("classes", count), record.floats("class_weights", count)
    else:
        model.target_scale_ = TargetScale(record.number("target_centre"), record.number("target_spread"))


def _read_summary(record: Record) -> Summary:
    return Summary(
        kernel=record.text("kernel"),
        parameters=record.value("parameters", dict),
        metric=record.text("metric"),
        score=record.number("score"),
        spread=record.number("spread"),
        baseline=record.number("baseline"),
        rivals=record.value("rivals", dict),
        rows=record.count("rows"),
        searched_rows=record.count("searched_rows"),
        later_rows=record.count("later_rows") if "later_rows" in record else 0,
        fitted_rows=record.count("fitted_rows"),
        support_share=record.number("support_share"),
        columns=record.value("columns", dict),
        tamed=record.texts("tamed"),
        dropped=record.value("dropped", dict),
        findings=record.texts("findings"),
    )
