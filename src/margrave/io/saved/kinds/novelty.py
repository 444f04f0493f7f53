"""`NoveltyDetector`."""

from typing import Any

import numpy as np

from margrave.estimators.kernel.outliers import SVDD, OneClassSVM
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
from margrave.workflows.novelty.detector import NoveltyDetector, Settings
from margrave.workflows.novelty.space import Projection, Space, Watched
from margrave.workflows.novelty.windows import Windows

CLASSES = (NoveltyDetector,)
MIGRATIONS = {1: migrate_table_from_1}


def write(model: Any) -> dict[str, Any]:
    space, settings = model.encoding_, model.settings_
    return {
        "estimator": model.estimator_,
        "schema": write_schema(model.schema_),
        "encoding": write_encoding(space.columns.encoding),
        "time_series": settings.time_series,
        "constants": np.array(settings.constants, np.int64),
        "closed_categories": np.array(settings.closed_categories, np.int64),
        "windows": space.windows and fields_of(space.windows, "length trust centres factors"),
        "projection": fields_of(space.projection, "centre axes factors remainder_centre remainder_factor"),
        "held_out_scores": model.held_out_scores_,
        "threshold": model.offset_,
        "false_alarm_rate": model.false_alarm_rate_,
        **write_fitted_rows(model),
        **write_reference(model),
    }


def read(model: Any, record: Record) -> None:
    model.estimator_ = fitted_model(record, "estimator", OneClassSVM, SVDD)
    model.adopt_schema(schema := read_schema(record.record("schema"), model.n_features_in_))
    encoding = read_encoding(record.record("encoding"), schema)
    numbers = len(encoding.scaling.fills)
    constants = tuple(record.indices("constants", None, below=numbers).tolist())
    closed = tuple(record.indices("closed_categories", None, below=len(encoding.levels)).tolist())
    model.settings_ = Settings(model.estimator_.gamma_, record.flag("time_series"), constants, closed)
    columns = Watched(encoding, closed)
    windows = _read_windows(record.record("windows"), numbers) if "windows" in record else None
    width = len(windows.weights(len(columns.owners())) if windows else columns.owners())
    model.encoding_ = Space(columns, windows, _read_projection(record.record("projection"), width))
    model.held_out_scores_ = record.floats("held_out_scores", None)
    model.offset_, model.false_alarm_rate_ = record.number("threshold"), record.number("false_alarm_rate")
    read_fitted_rows(model, record)
    read_reference(model, record)


def _read_windows(record: Record, numbers: int) -> Windows:
    centres, factors = (record.floats(name, 2 * numbers) for name in ("centres", "factors"))
    return Windows(record.count("length", 1), record.floats("trust", numbers), centres, factors)


def _read_projection(record: Record, width: int) -> Projection:
    factors, remainder = record.floats("factors", None), map(record.number, ("remainder_centre", "remainder_factor"))
    return Projection(record.floats("centre", width), record.floats("axes", width, len(factors)), factors, *remainder)
