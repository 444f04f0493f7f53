"""`AutoSVC` and `AutoSVR`."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier

from margrave.estimators.metric import MetricLearner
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
from margrave.workflows.auto.intervals import Intervals
from margrave.workflows.auto.regressor import AutoSVR
from margrave.workflows.auto.summary import Summary
from margrave.workflows.targets import TargetScale

CLASSES = (AutoSVC, AutoSVR)
_SUMMARY = """kernel parameters metric score spread baseline rivals rows searched_rows fitted_rows support_share columns
log_scale dropped findings other_scores other_baselines criterion scored_rows time_column trend importances"""


def _migrate_from_1(fields: dict[str, Any]) -> None:
    """Version 1 chose settings by the score that it reported, and kept no other."""
    migrate_table_from_1(fields)
    if fields["fitted"] is not None:
        if "target_centre" in fields["fitted"]:
            fields["fitted"] |= {"offset": 0.0, "target_range": np.array([-np.inf, np.inf])}
        summary = fields["fitted"]["summary"]
        summary |= {"log_scale": summary.pop("tamed"), "criterion": summary["metric"], "scored_rows": 0}
        summary |= {"other_scores": {}, "other_baselines": {}, "time_column": "", "trend": True, "importances": {}}


MIGRATIONS = {1: _migrate_from_1}


def write(model: Any) -> dict[str, Any]:
    fields = {
        "estimator": model.estimator_,
        "schema": write_schema(model.schema_),
        "encoding": write_encoding(model.encoding_),
        "metric_learner": model.metric_learner_,
        "groups": model.groups_,
        "summary": fields_of(model.summary_, _SUMMARY),
        "results": model.cv_results_,
        **write_fitted_rows(model),
        **write_reference(model),
    }
    if is_classifier(model):
        return fields | {
            "classes": model.classes_,
            "class_weights": model.class_weight_,
            "confusion": model.cv_confusion_,
        }
    scale, intervals, fields["target_range"] = model.target_scale_, model.intervals_, model.target_range_
    fields["intervals"] = intervals and fields_of(intervals, "knots columns centres spreads weights limits ratios")
    return fields | {"target_centre": scale.centre, "target_spread": scale.spread, "offset": model.offset_}


def read(model: Any, record: Record) -> None:
    model.estimator_ = fitted_model(record, "estimator", ClassifierMixin if is_classifier(model) else RegressorMixin)
    model.adopt_schema(read_schema(record.record("schema"), model.n_features_in_))
    model.encoding_ = read_encoding(record.record("encoding"), model.schema_)
    model.metric_learner_ = (
        fitted_model(record, "metric_learner", MetricLearner) if "metric_learner" in record else None
    )
    model.summary_ = summary = _read_summary(record.record("summary"))
    model.best_params_, model.best_score_ = {"kernel": summary.kernel, **summary.parameters}, summary.score
    model.cv_results_ = record.value("results", dict)
    read_reference(model, record)
    read_fitted_rows(model, record)
    model.groups_ = record.array("groups", model.n_samples_fit_) if "groups" in record else None
    if is_classifier(model):
        count = len(model.estimator_.classes_)
        record.check(np.array_equal(model.estimator_.classes_, np.arange(count)), "estimator", "fitted on positions")
        model.classes_, model.class_weight_ = record.array("classes", count), record.floats("class_weights", count)
        model.cv_confusion_ = record.array("confusion", count, count) if "confusion" in record else None
    else:
        model.target_scale_ = TargetScale(record.number("target_centre"), record.number("target_spread"))
        model.offset_, model.target_range_ = record.number("offset"), record.floats("target_range", 2, finite=False)
        width = model.estimator_.n_features_in_
        model.intervals_ = _read_intervals(record.record("intervals"), width) if "intervals" in record else None


def _read_intervals(record: Record, width: int) -> Intervals:
    knots, columns = record.floats("knots", None), record.indices("columns", None, below=width)
    centres, spreads = (record.floats(name, len(columns)) for name in ("centres", "spreads"))
    weights = record.floats("weights", len(knots) + 2 * len(columns))
    return Intervals(
        knots,
        columns,
        centres,
        spreads,
        weights,
        record.floats("limits", 3, finite=False),
        record.floats("ratios", None),
    )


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
        scored_rows=record.count("scored_rows"),
        time_column=record.text("time_column"),
        trend=record.flag("trend"),
        other_scores=record.value("other_scores", dict),
        other_baselines=record.value("other_baselines", dict),
        criterion=record.text("criterion"),
        importances=record.value("importances", dict),
        fitted_rows=record.count("fitted_rows"),
        support_share=record.number("support_share"),
        columns=record.value("columns", dict),
        log_scale=record.texts("log_scale"),
        dropped=record.value("dropped", dict),
        findings=record.texts("findings"),
    )
