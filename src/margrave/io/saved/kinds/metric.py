"""`MetricLearner`."""

import numpy as np

from margrave.estimators.metric import MetricLearner
from margrave.io.saved.record import Record, fields_of
from margrave.matrices.metric import Metric

CLASSES = (MetricLearner,)


def write(model: MetricLearner) -> dict[str, object]:
    fields = fields_of(model.metric_, "warped knots heights mixed mixing scales")
    return fields | {"importances": model.feature_importances_, "cost": model.C_, "steps": model.n_iter_}


def read(model: MetricLearner, record: Record) -> None:
    width = model.n_features_in_
    model.feature_importances_ = record.floats("importances", width)
    warped = record.indices("warped", None, below=width)
    record.check((np.diff(warped) > 0).all(), "warped", "in rising order")
    knots = record.floats("knots", len(warped), None)
    record.check(knots.shape[1] > 1 and (knots[:, 1:] >= knots[:, :-1]).all(), "knots", "in rising order")
    mixed, scaled = record.indices("mixed", None, below=len(warped)), np.setdiff1d(np.arange(width), warped)
    heights, mixing = record.floats("heights", *knots.shape), record.floats("mixing", width, len(mixed))
    model.metric_ = Metric(warped, knots, heights, mixed, mixing, scaled, record.floats("scales", len(scaled)))
    model.C_, model.n_iter_ = record.number("cost"), record.count("steps")
