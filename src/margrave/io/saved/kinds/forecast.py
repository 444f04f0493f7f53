"""`Forecaster`."""

from typing import Any

import numpy as np

from margrave.estimators.kernel.regressors import SVR
from margrave.estimators.linear.regressor import LinearSVR
from margrave.io.saved.kinds.forecast_parts import (
    read_calendar,
    read_errors,
    read_holidays,
    read_seasons,
    write_calendar,
    write_errors,
    write_holidays,
)
from margrave.io.saved.kinds.panel import read_panel, write_panel
from margrave.io.saved.kinds.parts import fitted_model
from margrave.io.saved.kinds.tables import (
    migrate_table_from_1,
    read_encoding,
    read_schema,
    write_encoding,
    write_schema,
)
from margrave.io.saved.migration import Fields
from margrave.io.saved.record import Record, fields_of
from margrave.workflows.forecast.autoregression import Autoregression, Specification
from margrave.workflows.forecast.calendar import EVERY_DAY, ROLLS, TOLERANCE, WEEKDAYS
from margrave.workflows.forecast.features import MAX_LAG, Filters
from margrave.workflows.forecast.forecaster import Forecaster
from margrave.workflows.forecast.panel.model import PanelModel
from margrave.workflows.forecast.preprocessing import BoxCox
from margrave.workflows.forecast.results import LIBRARIES
from margrave.workflows.forecast.single import SeriesModel

CLASSES = (Forecaster,)


def _from_version_1(fields: Fields) -> None:
    """Version 1 forecast a median from the values as they came, and knew one day in a month."""
    migrate_table_from_1(fields)
    if not (fitted := fields["fitted"]):
        return
    calendar = fitted["calendar"]
    weekmask = WEEKDAYS if calendar.pop("business") else EVERY_DAY
    calendar |= {
        "days": np.array([calendar.pop("day")]),
        "weekmask": weekmask,
        "roll": ROLLS[0],
        "tolerance": TOLERANCE,
    }
    fitted["scale"]["bias_adjusted"] = False
    for member in fitted["members"]:
        member["bias"] = 0.0
    fitted |= {"cleaned": fitted["values"], "follows_clock": False, "level_uncertainty": 0.0}
    fitted |= {"time_name": None, "bounded": False, "errors": fitted.pop("misses") | {"optimism": 0.0}}


MIGRATIONS = {1: _from_version_1}


def write(model: Forecaster) -> dict[str, Any]:
    return {
        "time_name": model.time_name_,
        "schema": model.schema_ and write_schema(model.schema_),
        "encoding": model.encoding_ and write_encoding(model.encoding_),
        "library": model.library_,
        **({"panel": write_panel(fitted)} if isinstance(fitted := model.model_, PanelModel) else _write_series(fitted)),
    }


def _write_series(model: SeriesModel) -> dict[str, Any]:
    return {
        **fields_of(model, "start values cleaned follows_clock drivers weights level_uncertainty bounded notes"),
        "calendar": write_calendar(model.calendar),
        "seasons": np.array(model.seasons, np.float64),
        "holidays": write_holidays(model.holidays),
        "scale": fields_of(model.scale, "size power floored bias_adjusted"),
        "members": [_write_member(member) for member in model.members],
        "errors": write_errors(model.errors),
    }


def _write_member(member: Autoregression) -> dict[str, Any]:
    return {
        "differences": np.array(member.form.differences, np.int64),
        **fields_of(member.form, "trend lagged"),
        "seasons": np.array(member.form.seasons, np.float64),
        **fields_of(member.filters, "lags weights"),
        **fields_of(member, "centre slope spread limit means factors svm bias"),
    }


def read(model: Forecaster, record: Record) -> None:
    model.time_name_ = record.value("time_name", str, type(None))
    model.schema_ = read_schema(record.record("schema")) if "schema" in record else None
    model.encoding_ = None if model.schema_ is None else read_encoding(record.record("encoding"), model.schema_)
    model.library_ = record.text("library", *LIBRARIES) if "library" in record else None
    model.model_ = read_panel(record.record("panel")) if "panel" in record else _read_series(record)


def _read_series(record: Record) -> SeriesModel:
    values, cleaned = (record.floats(name, None, finite=False) for name in ("values", "cleaned"))
    record.check(np.isfinite(values).any() and np.isfinite(cleaned).any(), "values", "a series")
    members = [_read_member(one, len(cleaned)) for one in record.records("members")]
    scale, errors = record.record("scale"), read_errors(record.record("errors"))
    return SeriesModel(
        calendar=read_calendar(record.record("calendar")),
        seasons=read_seasons(record),
        start=record.count("start"),
        values=values,
        cleaned=cleaned,
        follows_clock=record.flag("follows_clock"),
        drivers=record.floats("drivers", len(cleaned), None),
        holidays=read_holidays(record),
        scale=BoxCox(scale.number("size"), scale.number("power"), scale.flag("floored"), scale.flag("bias_adjusted")),
        members=members,
        weights=record.floats("weights", len(members), len(errors.sizes)),
        errors=errors,
        level_uncertainty=record.number("level_uncertainty"),
        bounded=record.flag("bounded"),
        notes=record.texts("notes"),
    )


def _read_member(record: Record, count: int) -> Autoregression:
    differences = record.indices("differences", None, below=count)
    lags = record.indices("lags", None, below=3 * MAX_LAG)
    record.check(differences.all() and differences.sum() < count, "differences", "lags within the series")
    record.check(len(lags) and (np.diff(lags, prepend=0) > 0).all(), "lags", "positive and rising")
    svm = fitted_model(record, "svm", LinearSVR, SVR)
    return Autoregression(
        form=Specification(
            tuple(differences.tolist()), record.flag("trend"), read_seasons(record), record.flag("lagged")
        ),
        centre=record.number("centre"),
        slope=record.number("slope"),
        spread=record.number("spread"),
        filters=Filters(lags.astype(np.intp), record.floats("weights", len(lags), None)),
        limit=record.number("limit"),
        means=record.floats("means", svm.n_features_in_),
        factors=record.floats("factors", svm.n_features_in_),
        svm=svm,
        bias=record.number("bias"),
    )
