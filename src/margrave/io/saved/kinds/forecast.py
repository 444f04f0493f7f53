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
from margrave.io.saved.record import Record, fields_of
from margrave.workflows.forecast.calendar import Calendar
from margrave.workflows.forecast.features import LONGEST_LAG, Filters
from margrave.workflows.forecast.forecaster import Forecaster
from margrave.workflows.forecast.intervals import LEVELS, Misses
from margrave.workflows.forecast.member import Form, Member
from margrave.workflows.forecast.shape import Scale

CLASSES = (Forecaster,)
MIGRATIONS = {1: migrate_table_from_1}


def write(model: Any) -> dict[str, Any]:
    return {
        "values": model.values_,
        "start": model.start_,
        "calendar": fields_of(model.calendar_, "unit origin step cycle day clock business zone local")
        | {"open": np.array(model.calendar_.open)},
        "seasons": np.array(model.seasons_, np.float64),
        "scale": fields_of(model.scale_, "size power floored"),
        "drivers": model.drivers_,
        "schema": model.schema_ and write_schema(model.schema_),
        "encoding": model.encoding_ and write_encoding(model.encoding_),
        "members": [_write_member(member) for member in model.members_],
        "weights": model.weights_,
        "misses": fields_of(model.misses_, "sizes growth tails count"),
        "notes": model.notes_,
    }


def _write_member(member: Member) -> dict[str, Any]:
    return {
        "differences": np.array(member.form.differences, np.int64),
        **fields_of(member.form, "trend lagged"),
        "seasons": np.array(member.form.seasons, np.float64),
        **fields_of(member.filters, "lags weights"),
        **fields_of(member, "centre slope spread limit means factors svm"),
    }


def read(model: Any, record: Record) -> None:
    model.values_, model.start_ = record.floats("values", None, finite=False), record.count("start")
    record.check(np.isfinite(model.values_).any(), "values", "a series")
    model.calendar_, model.seasons_ = _read_calendar(record.record("calendar")), _read_seasons(record)
    scale, misses = record.record("scale"), record.record("misses")
    model.scale_ = Scale(scale.number("size"), scale.number("power"), scale.flag("floored"))
    model.drivers_ = record.floats("drivers", len(model.values_), None)
    model.schema_ = read_schema(record.record("schema")) if "schema" in record else None
    model.encoding_ = model.schema_ and read_encoding(record.record("encoding"), model.schema_)
    model.members_ = [_read_member(one, len(model.values_)) for one in record.records("members")]
    sizes, tails = misses.floats("sizes", None), misses.floats("tails", len(LEVELS))
    misses.check(len(sizes), "sizes", "filled")
    model.weights_, model.notes_ = record.floats("weights", len(model.members_), len(sizes)), record.texts("notes")
    model.misses_ = Misses(sizes, misses.number("growth"), tails, misses.count("count"))


def _read_seasons(record: Record) -> tuple[float, ...]:
    record.check(((seasons := record.floats("seasons", None)) >= 2).all(), "seasons", "each at least 2")
    return tuple(seasons.tolist())


def _read_calendar(record: Record) -> Calendar:
    cycle = record.count("cycle", 1)
    record.check(len(ticks := record.indices("open", None, below=cycle)), "open", "filled")
    return Calendar(
        unit=record.text("unit", "number", "second", "month"),
        origin=record.number("origin"),
        step=record.number("step"),
        cycle=cycle,
        open=tuple(ticks.tolist()),
        day=record.count("day", 1),
        clock=record.number("clock"),
        business=record.flag("business"),
        zone=record.value("zone", str, float, type(None)),
        local=record.flag("local"),
    )


def _read_member(record: Record, count: int) -> Member:
    differences = record.indices("differences", None, below=count)
    lags = record.indices("lags", None, below=3 * LONGEST_LAG)
    record.check(differences.all() and differences.sum() < count, "differences", "lags within the series")
    record.check(len(lags) and (np.diff(lags, prepend=0) > 0).all(), "lags", "positive and rising")
    svm = fitted_model(record, "svm", LinearSVR, SVR)
    return Member(
        form=Form(tuple(differences.tolist()), record.flag("trend"), _read_seasons(record), record.flag("lagged")),
        centre=record.number("centre"),
        slope=record.number("slope"),
        spread=record.number("spread"),
        filters=Filters(lags.astype(np.intp), record.floats("weights", len(lags), None)),
        limit=record.number("limit"),
        means=record.floats("means", svm.n_features_in_),
        factors=record.floats("factors", svm.n_features_in_),
        svm=svm,
    )
