"""`NoveltyDetector`."""

from typing import Any

import numpy as np

from margrave.compiled.features.baselines import SETTINGS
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
from margrave.io.saved.migration import Fields
from margrave.io.saved.record import Record, fields_of
from margrave.workflows.novelty.baseline import Baseline
from margrave.workflows.novelty.density import Density
from margrave.workflows.novelty.detector import NoveltyDetector
from margrave.workflows.novelty.fitting import Settings
from margrave.workflows.novelty.reading import Clock
from margrave.workflows.novelty.seasons import SeasonalProfile
from margrave.workflows.novelty.space import FeatureSpace, NoveltyEncoding, Projection
from margrave.workflows.novelty.windows import Windows

CLASSES = (NoveltyDetector,)


def _from_version_1(fields: Fields) -> None:
    migrate_table_from_1(fields)
    if fields["fitted"] and (windows := fields["fitted"].get("windows")):
        windows["sensor_weights"] = windows.pop("trust")


MIGRATIONS = {1: _from_version_1}


def write(model: NoveltyDetector) -> dict[str, Any]:
    space, settings = model.encoding_, model.settings_
    return {
        "estimator": model.estimator_,
        "schema": write_schema(model.schema_),
        "encoding": write_encoding(space.columns.encoding),
        "time_series": settings.time_series,
        "constants": np.array(settings.constants, np.int64),
        "closed_categories": np.array(settings.closed_categories, np.int64),
        "windows": space.windows and fields_of(space.windows, "length sensor_weights centres factors"),
        "projection": fields_of(space.projection, "centre axes factors remainder_centre remainder_factor"),
        "density": model.density_ and fields_of(model.density_, "points gamma"),
        "clock": model.clock_ and fields_of(model.clock_, "name order zone"),
        "baseline": model.baseline_ and _write_baseline(model.baseline_),
        "held_out_scores": model.held_out_scores_,
        "threshold": model.offset_,
        "false_alarm_rate": model.false_alarm_rate_,
        **write_fitted_rows(model),
        **write_reference(model),
    }


def _write_baseline(baseline: Baseline) -> dict[str, Any]:
    profile = baseline.profile and fields_of(baseline.profile, "positions means spreads")
    return fields_of(baseline, "positions centres scales settings") | {"profile": profile}


def read(model: NoveltyDetector, record: Record) -> None:
    model.estimator_ = fitted_model(record, "estimator", OneClassSVM, SVDD)
    model.adopt_schema(schema := read_schema(record.record("schema"), model.n_features_in_))
    encoding = read_encoding(record.record("encoding"), schema)
    numbers = len(encoding.scaling.fills)
    constants = tuple(record.indices("constants", None, below=numbers).tolist())
    closed = tuple(record.indices("closed_categories", None, below=len(encoding.levels)).tolist())
    model.settings_ = Settings(model.estimator_.gamma_, record.flag("time_series"), constants, closed)
    columns = NoveltyEncoding(encoding, closed)
    windows = _read_windows(record.record("windows"), numbers) if "windows" in record else None
    width = len(windows.weights(len(columns.sources())) if windows else columns.sources())
    model.encoding_ = FeatureSpace(columns, windows, _read_projection(record.record("projection"), width))
    model.density_ = (
        _read_density(record.record("density"), model.estimator_.n_features_in_) if "density" in record else None
    )
    model.clock_ = _read_clock(record.record("clock")) if "clock" in record else None
    model.baseline_ = _read_baseline(record.record("baseline"), numbers) if "baseline" in record else None
    model.held_out_scores_ = record.floats("held_out_scores", None)
    model.offset_, model.false_alarm_rate_ = record.number("threshold"), record.number("false_alarm_rate")
    read_fitted_rows(model, record)
    read_reference(model, record)


def _read_density(record: Record, width: int) -> Density:
    record.check(len(points := record.floats("points", None, width)), "points", "filled")
    return Density(points, record.number("gamma"))


def _read_clock(record: Record) -> Clock:
    name, zone = record.value("name", str, type(None)), record.value("zone", str, float, type(None))
    return Clock(name, record.text("order", "", "mdy", "dmy"), zone)


def _read_baseline(record: Record, numbers: int) -> Baseline:
    count = len(positions := record.indices("positions", None, below=numbers))
    profile = _read_profile(record.record("profile"), numbers) if "profile" in record else None
    centres, scales = record.floats("centres", count), record.floats("scales", count)
    return Baseline(
        profile, positions, centres, scales, np.array(record.floats("settings", count, SETTINGS), order="C")
    )


def _read_profile(record: Record, numbers: int) -> SeasonalProfile:
    positions = record.indices("positions", None, below=numbers)
    record.check((means := record.floats("means", 7, None, len(positions))).size, "means", "filled")
    return SeasonalProfile(positions, means, record.floats("spreads", *means.shape))


def _read_windows(record: Record, numbers: int) -> Windows:
    centres, factors = (record.floats(name, 2 * numbers) for name in ("centres", "factors"))
    return Windows(record.count("length", 1), record.floats("sensor_weights", numbers), centres, factors)


def _read_projection(record: Record, width: int) -> Projection:
    factors, remainder = record.floats("factors", None), map(record.number, ("remainder_centre", "remainder_factor"))
    return Projection(record.floats("centre", width), record.floats("axes", width, len(factors)), factors, *remainder)
