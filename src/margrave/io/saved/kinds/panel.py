"""The fields of a `Forecaster` of many series."""

from typing import Any

import numpy as np

from margrave.arrays import Array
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
from margrave.io.saved.kinds.parts import fitted_model
from margrave.io.saved.record import Record, fields_of
from margrave.workflows.forecast.panel.group import GroupModel, LocalFits
from margrave.workflows.forecast.panel.model import PanelModel
from margrave.workflows.forecast.panel.pooling import Pool
from margrave.workflows.forecast.panel.smoothing import MEMBERS, Smoothers

_SMOOTHERS = "sizes weights levels slopes indices last_cycles sigmas alphas coefficients means"
_BY_SERIES = "positions pool_of ends origins trailing_gaps follows_clock positive level_uncertainty latest"
# No series has more steps than this after its last value.
_MAX_TRAILING_GAPS = 1 << 27


def write_panel(model: PanelModel) -> dict[str, Any]:
    failures = {"failed_ids": list(model.failures), "failure_reasons": list(model.failures.values())}
    return fields_of(model, "id_name ids notes") | failures | {"groups": [*map(_write_group, model.groups)]}


def _write_group(group: GroupModel) -> dict[str, Any]:
    return {
        "calendar": write_calendar(group.calendar),
        "seasons": np.array(group.seasons, np.float64),
        "holidays": write_holidays(group.holidays),
        "pools": [fields_of(pool, "svm gain") | {"errors": write_errors(pool.errors)} for pool in group.pools],
        "smoothers": fields_of(group.fits.smoothers, _SMOOTHERS),
        "indexes": fields_of(group.fits.indexes, _SMOOTHERS),
        **fields_of(group.fits, "index_of ratios"),
        **fields_of(group, _BY_SERIES),
    }


def read_panel(record: Record) -> PanelModel:
    ids, failed = record.array("ids", None), record.value("failed_ids", list)
    groups = [_read_group(one, len(ids)) for one in record.records("groups")]
    positions = sorted(position for group in groups for position in group.positions.tolist())
    record.check(len(ids) and positions == list(range(len(ids))), "groups", "of each series once")
    failures = dict(zip(failed, record.texts("failure_reasons", len(failed)), strict=True))
    return PanelModel(record.text("id_name"), ids, groups, failures, record.texts("notes"))


def _read_group(record: Record, total: int) -> GroupModel:
    count = len(positions := record.indices("positions", None, below=total))
    pools, indexes = [*map(_read_pool, record.records("pools"))], _read_smoothers(record.record("indexes"), None)
    index_of = record.indices("index_of", count, below=len(indexes.sizes))
    ratios = record.floats("ratios", count, finite=False)

    def by_series(name: str, kind: str) -> Array:
        record.check((array := record.array(name, count)).dtype.kind == kind, name, f"of NumPy's kind {kind!r}")
        return array

    return GroupModel(
        calendar=read_calendar(record.record("calendar")),
        seasons=read_seasons(record),
        holidays=read_holidays(record),
        pools=pools,
        positions=positions,
        fits=LocalFits(_read_smoothers(record.record("smoothers"), count), indexes, index_of, ratios),
        pool_of=record.indices("pool_of", count, below=len(pools)),
        ends=by_series("ends", "i"),
        origins=by_series("origins", "i"),
        trailing_gaps=record.indices("trailing_gaps", count, below=_MAX_TRAILING_GAPS),
        follows_clock=by_series("follows_clock", "b"),
        positive=by_series("positive", "b"),
        level_uncertainty=record.floats("level_uncertainty", count),
        latest=record.floats("latest", count, None, finite=False),
    )


def _read_pool(record: Record) -> Pool:
    svm = fitted_model(record, "svm", LinearSVR) if "svm" in record else None
    return Pool(svm, read_errors(record.record("errors")), record.number("gain"))


def _read_smoothers(record: Record, count: int | None) -> Smoothers:
    count = len(sizes := record.floats("sizes", count))
    weights, levels, slopes = (record.floats(name, count, MEMBERS) for name in ("weights", "levels", "slopes"))
    indices, means = record.floats("indices", count, MEMBERS, None), record.floats("means", count, None)
    record.check(indices.shape[2], "indices", "filled")
    cycles = record.floats("last_cycles", count, indices.shape[2])
    sigmas, alphas = record.floats("sigmas", count), record.floats("alphas", count)
    return Smoothers(
        sizes,
        weights,
        levels,
        slopes,
        indices,
        cycles,
        sigmas,
        alphas,
        record.floats("coefficients", *means.shape),
        means,
    )
