"""`Forecaster`."""

from typing import Any

import numpy as np

from margrave.estimators.kernel.regressors import SVR
from margrave.estimators.linear.regressor import LinearSVR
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
from margrave.workflows.forecast.calendar import DAY_RULES, EVERY_DAY, ROLLS, TOLERANCE, WEEKDAYS, Calendar
from margrave.workflows.forecast.features import MAX_LAG, Filters
from margrave.workflows.forecast.forecaster import Forecaster
from margrave.workflows.forecast.holidays import Holidays
from margrave.workflows.forecast.intervals import LEVELS, ForecastErrors
from margrave.workflows.forecast.preprocessing import BoxCox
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
        **_write_series(model.model_),
    }


def _write_series(model: SeriesModel) -> dict[str, Any]:
    return {
        **fields_of(model, "start values cleaned follows_clock drivers weights level_uncertainty bounded notes"),
        "calendar": _write_calendar(model.calendar),
        "seasons": np.array(model.seasons, np.float64),
        "holidays": _write_holidays(model.holidays),
        "scale": fields_of(model.scale, "size power floored bias_adjusted"),
        "members": [_write_member(member) for member in model.members],
        "errors": fields_of(model.errors, "sizes growth tails count optimism"),
    }


def _write_calendar(calendar: Calendar) -> dict[str, Any]:
    fields = fields_of(calendar, "unit origin step cycle weekmask roll clock zone local tolerance")
    return fields | {"open": np.array(calendar.open), "days": np.array(calendar.days)}


def _write_holidays(holidays: Holidays | None) -> dict[str, Any] | None:
    return None if holidays is None else {"code": holidays.code, "names": list(holidays.names)}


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
    model.model_ = _read_series(record)


def _read_series(record: Record) -> SeriesModel:
    values, cleaned = (record.floats(name, None, finite=False) for name in ("values", "cleaned"))
    record.check(np.isfinite(values).any() and np.isfinite(cleaned).any(), "values", "a series")
    members = [_read_member(one, len(cleaned)) for one in record.records("members")]
    scale, errors = record.record("scale"), _read_errors(record.record("errors"))
    return SeriesModel(
        calendar=_read_calendar(record.record("calendar")),
        seasons=_read_seasons(record),
        start=record.count("start"),
        values=values,
        cleaned=cleaned,
        follows_clock=record.flag("follows_clock"),
        drivers=record.floats("drivers", len(cleaned), None),
        holidays=_read_holidays(record),
        scale=BoxCox(scale.number("size"), scale.number("power"), scale.flag("floored"), scale.flag("bias_adjusted")),
        members=members,
        weights=record.floats("weights", len(members), len(errors.sizes)),
        errors=errors,
        level_uncertainty=record.number("level_uncertainty"),
        bounded=record.flag("bounded"),
        notes=record.texts("notes"),
    )


def _read_errors(record: Record) -> ForecastErrors:
    record.check(len(sizes := record.floats("sizes", None)), "sizes", "filled")
    tails = record.floats("tails", len(LEVELS))
    return ForecastErrors(sizes, record.number("growth"), tails, record.count("count"), record.number("optimism"))


def _read_holidays(record: Record) -> Holidays | None:
    if "holidays" not in record:
        return None
    holidays = record.record("holidays")
    return Holidays(holidays.text("code"), tuple(holidays.texts("names")))


def _read_seasons(record: Record) -> tuple[float, ...]:
    record.check(((seasons := record.floats("seasons", None)) >= 2).all(), "seasons", "each at least 2")
    return tuple(seasons.tolist())


def _read_calendar(record: Record) -> Calendar:
    cycle = record.count("cycle", 1)
    record.check(len(ticks := record.indices("open", None, below=cycle)), "open", "filled")
    record.check(len(days := record.indices("days", None, below=32)), "days", "filled")
    return Calendar(
        unit=record.text("unit", "number", "second", "month"),
        origin=record.number("origin"),
        step=record.number("step"),
        cycle=cycle,
        open=tuple(ticks.tolist()),
        days=tuple(days.tolist()),
        weekmask=record.text("weekmask", *(rule[0] for rule in DAY_RULES)),
        roll=record.text("roll", *ROLLS),
        clock=record.number("clock"),
        zone=record.value("zone", str, float, type(None)),
        local=record.flag("local"),
        tolerance=record.number("tolerance"),
    )


def _read_member(record: Record, count: int) -> Autoregression:
    differences = record.indices("differences", None, below=count)
    lags = record.indices("lags", None, below=3 * MAX_LAG)
    record.check(differences.all() and differences.sum() < count, "differences", "lags within the series")
    record.check(len(lags) and (np.diff(lags, prepend=0) > 0).all(), "lags", "positive and rising")
    svm = fitted_model(record, "svm", LinearSVR, SVR)
    return Autoregression(
        form=Specification(
            tuple(differences.tolist()), record.flag("trend"), _read_seasons(record), record.flag("lagged")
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
