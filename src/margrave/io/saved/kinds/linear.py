"""The exact linear estimators."""

from dataclasses import replace
from typing import Any

import numpy as np

from margrave.estimators.linear.classifier import LinearSVC
from margrave.estimators.linear.fitted import LinearClassifier, LinearModel
from margrave.estimators.linear.outliers import LinearOneClassSVM
from margrave.estimators.linear.regressor import LinearSVR
from margrave.io.saved.kinds.parts import (
    read_certificate,
    read_fingerprint,
    read_order,
    with_classes,
    write_certificate,
    write_classes,
    write_fingerprint,
)
from margrave.io.saved.record import Record, fields_of
from margrave.models.fitted import FittedModel
from margrave.models.hyperplane import Hyperplane
from margrave.models.imported import Source

CLASSES = (LinearSVC, LinearSVR, LinearOneClassSVM)


def write_hyperplane(fitted: FittedModel) -> dict[str, Any]:
    """What streaming models have too."""
    return (
        fields_of(fitted.decision, "weights intercepts")
        | {"iterations": int(fitted.iterations[0])}
        | write_classes(fitted)
    )


def read_hyperplane(model: LinearModel, record: Record) -> FittedModel:
    intercepts, width = record.floats("intercepts", None), model.n_features_in_
    hyperplane = Hyperplane(record.matrix("weights", len(intercepts), width), intercepts)
    fitted = FittedModel(hyperplane, iterations=np.array([record.count("iterations")]))
    return with_classes(fitted, record, width, "ovr") if isinstance(model, LinearClassifier) else fitted


def write(model: LinearModel) -> dict[str, Any]:
    fitted = model.fitted_
    return write_hyperplane(fitted) | {
        "dual_coefficients": fitted.row_coefficients,
        "cost": fitted.cost,
        "route": list(fitted.route),
        "certificate": write_certificate(fitted.certificate),
        "fingerprint": write_fingerprint(fitted.fingerprint),
        "source": fitted.source and {"order": fitted.source.order and fitted.source.order.classes},
    }


def read(model: LinearModel, record: Record) -> None:
    fitted = replace(read_hyperplane(model, record), certificate=read_certificate(record.record("certificate")))
    if "route" in record:
        fitted = replace(fitted, route=tuple(record.texts("route")))
    if "dual_coefficients" in record:
        coefficients = record.csr("dual_coefficients", fitted.problems, None)
        fitted = replace(fitted, row_coefficients=coefficients, cost=record.number("cost"))
    if "source" in record:
        order = read_order(record.record("source"), len(fitted.classes.labels)) if fitted.classes else None
        fitted = replace(fitted, source=Source(order, open_width=True))
    model.install(replace(fitted, fingerprint=read_fingerprint(record, fitted.training_rows)))
