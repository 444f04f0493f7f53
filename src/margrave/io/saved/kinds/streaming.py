"""The streaming estimators, with all that `partial_fit` needs to go on."""

from dataclasses import replace
from typing import Any

import numpy as np

from margrave.estimators.linear.chunked import StreamingModel
from margrave.estimators.linear.streaming import StreamingSVC, StreamingSVR
from margrave.io.saved.kinds.linear import read_hyperplane, write_hyperplane
from margrave.io.saved.record import Record, fields_of
from margrave.models.warm_start import StreamState
from margrave.solvers.linear.sgd.lazy import flushed, on_columns
from margrave.solvers.linear.sgd.pegasos import Learner, Stream
from margrave.solvers.linear.sgd.preconditioner import ColumnMoments

CLASSES = (StreamingSVC, StreamingSVR)


def write(model: StreamingModel) -> dict[str, Any]:
    fitted = model.fitted_
    state = fitted.stream
    assert state is not None
    stream, columns = state.stream, fields_of(state.stream.columns, "count mean variance covariance")
    if stream.used is not None:
        stream = flushed(stream, model.n_features_in_)
    if (stored_columns := stream.stored_columns) is not None:
        columns |= {"mean": stored_columns[:, 0], "variance": stored_columns[:, 1], "dates": stored_columns[:, 2:]}
    fields = write_hyperplane(fitted) | {
        "rows_seen": state.rows_seen,
        **fields_of(stream, "visits penalty seed"),
        "columns": columns,
        "learners": [_write_learner(learner) for learner in stream.learners if learner],
    }
    if isinstance(model, StreamingSVC):
        fields |= fields_of(state, "declared_classes class_totals")
    return fields


def read(model: StreamingModel, record: Record) -> None:
    fitted = read_hyperplane(model, record)
    width, moments = model.n_features_in_, record.record("columns")
    columns = ColumnMoments(
        moments.count("count", 1),
        moments.floats("mean", width + 1),
        moments.floats("variance", width + 1),
        moments.floats("covariance", width, width) if "covariance" in moments else None,
    )
    learners = [_read_learner(one, width) for one in record.records("learners")]
    record.check(len(learners) == fitted.problems, "learners", "one for each problem")
    stream = Stream(columns, learners, record.count("seed"), record.count("visits", 1), record.number("penalty"))
    state = StreamState(
        _with_stored_columns(stream, moments) if "dates" in moments else stream, record.count("rows_seen", 1)
    )
    if "declared_classes" in record:
        state = replace(state, declared_classes=record.value("declared_classes", np.ndarray))
    if fitted.classes and fitted.scheme != "multilabel":
        state = replace(state, class_totals=record.floats("class_totals", len(fitted.classes.labels)))
    model.install(replace(fitted, stream=state))


def _with_stored_columns(stream: Stream, moments: Record) -> Stream:
    """The stream on its intercept alone, with the other columns stored for lazy updates."""
    whole, width = stream.columns, len(stream.columns.mean) - 1
    dates = moments.floats("dates", width + 1, 3)
    moments.check((dates >= 0).all() and (dates[:, :2] <= stream.timestamp[:2]).all(), "dates", "in the stream's past")
    stream = on_columns(stream, np.array([width]), width)
    return replace(stream, stored_columns=np.column_stack([whole.mean, whole.variance, dates]))


def _write_learner(learner: Learner) -> dict[str, Any]:
    """A block's layout follows the thread count, so each learner is written alone."""
    planes = learner.planes[:, :, learner.lane] if learner.stored is None else learner.stored.T
    moments = {"count": learner.count, "level": learner.target_mean, "spread": learner.target_deviation}
    return {"planes": planes, "energy": learner.accumulator, **moments}


def _read_learner(record: Record, width: int) -> Learner:
    planes = np.ascontiguousarray(record.floats("planes", 2, width + 1))[:, :, None]
    return Learner(
        planes, 0, record.number("energy"), record.count("count"), record.number("level"), record.number("spread")
    )
