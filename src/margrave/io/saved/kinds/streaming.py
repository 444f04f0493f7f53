"""The streaming estimators, with all that `partial_fit` needs to go on."""

from dataclasses import replace
from typing import Any

import numpy as np

from margrave.estimators.linear.streaming import StreamingSVC, StreamingSVR
from margrave.io.saved.kinds.linear import read_hyperplane, write_hyperplane
from margrave.io.saved.record import Record, fields_of
from margrave.solvers.linear.sgd.archive import archived, focused
from margrave.solvers.linear.sgd.frame import Columns
from margrave.solvers.linear.sgd.pegasos import Learner, Stream

CLASSES = (StreamingSVC, StreamingSVR)


def write(model: Any) -> dict[str, Any]:
    stream, columns = model._stream, fields_of(model._stream.columns, "count mean variance covariance")
    if stream.used is not None:
        stream = archived(stream, model.n_features_in_)
    if (notes := stream.notes) is not None:
        columns |= {"mean": notes[:, 0], "variance": notes[:, 1], "dates": notes[:, 2:]}
    fields = write_hyperplane(model) | {
        "rows_seen": model.n_samples_seen_,
        **fields_of(stream, "visits penalty seed"),
        "columns": columns,
        "learners": [_write_learner(learner) for learner in stream.learners],
    }
    if isinstance(model, StreamingSVC):
        declared = model._declared
        fields["declared_classes"] = None if declared is None else np.asarray(declared)
        fields["class_totals"] = None if model._multilabel else model._totals
    return fields


def read(model: Any, record: Record) -> None:
    read_hyperplane(model, record)
    width, moments = model.n_features_in_, record.record("columns")
    columns = Columns(
        moments.count("count", 1),
        moments.floats("mean", width + 1),
        moments.floats("variance", width + 1),
        moments.floats("covariance", width, width) if "covariance" in moments else None,
    )
    learners = [_read_learner(one, width) for one in record.records("learners")]
    record.check(len(learners) == len(model.intercept_), "learners", "one for each problem")
    model._stream = Stream(columns, learners, record.count("seed"), record.count("visits", 1), record.number("penalty"))
    if "dates" in moments:
        model._stream = _as_archive(model._stream, moments)
    model.n_samples_seen_ = record.count("rows_seen", 1)
    if isinstance(model, StreamingSVC):
        model._declared = record.value("declared_classes", np.ndarray) if "declared_classes" in record else None
        if not model._multilabel:
            model._totals = record.floats("class_totals", len(model.classes_))


def _as_archive(stream: Stream, moments: Record) -> Stream:
    """The stream on its intercept alone, with the rest in the archive."""
    whole, width = stream.columns, len(stream.columns.mean) - 1
    dates = moments.floats("dates", width + 1, 3)
    moments.check((dates >= 0).all() and (dates[:, :2] <= stream.date[:2]).all(), "dates", "in the stream's past")
    stream = focused(stream, np.array([width]), width)
    return replace(stream, notes=np.column_stack([whole.mean, whole.variance, dates]))


def _write_learner(learner: Learner) -> dict[str, Any]:
    """A team's layout follows the thread count, so each learner is written alone."""
    planes = learner.planes[:, :, learner.lane] if learner.archive is None else learner.archive.T
    return {"planes": planes, **fields_of(learner, "energy count level spread")}


def _read_learner(record: Record, width: int) -> Learner:
    planes = np.ascontiguousarray(record.floats("planes", 2, width + 1))[:, :, None]
    return Learner(
        planes, 0, record.number("energy"), record.count("count"), record.number("level"), record.number("spread")
    )
