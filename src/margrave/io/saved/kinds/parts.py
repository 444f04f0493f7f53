"""Fields that several kinds share."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from margrave.arrays import Array
from margrave.io.saved.kinds.drift import reference_fields, reference_in
from margrave.io.saved.models import is_fitted
from margrave.io.saved.record import Record, fields_of
from margrave.io.saved.settings import UserFunction
from margrave.models.calibration import Calibration
from margrave.models.fingerprint import SUMS, Fingerprint
from margrave.models.fitted import Classes, FittedModel
from margrave.models.imported import LibsvmCalibration, Order
from margrave.solvers.certificate import Certificate


def fitted_model(record: Record, name: str, *classes: type) -> Any:
    """A model within a model."""
    model = record.value(name, *classes)
    record.check(is_fitted(model), name, "fitted")
    return model


def write_certificate(certificate: Certificate) -> dict[str, Any]:
    flags = {name: bool(value) for name, value in fields_of(certificate, "converged convex exact_decoding").items()}
    return fields_of(certificate, "kkt_violation duality_gap objective landmarks") | flags


def read_certificate(record: Record) -> Certificate:
    violation, gap, objective = (record.number(name) for name in ("kkt_violation", "duality_gap", "objective"))
    landmarks = record.count("landmarks") if "landmarks" in record else None
    exact = "exact_decoding" not in record or record.flag("exact_decoding")
    return Certificate(violation, gap, objective, record.flag("converged"), record.flag("convex"), landmarks, exact)


def write_fingerprint(fingerprint: Fingerprint | None) -> dict[str, Any] | None:
    return None if fingerprint is None else fields_of(fingerprint, "rows sums")


def read_fingerprint(record: Record, rows: int | None) -> Fingerprint | None:
    """`rows` is the number of training rows, if another field gives it."""
    if "fingerprint" not in record:
        return None
    known = record.record("fingerprint")
    known.check(rows in (None, known.count("rows")), "rows", "the number of training rows")
    return Fingerprint(known.count("rows"), known.floats("sums", 3, SUMS, finite=False))


def write_fitted_rows(model: BaseEstimator) -> dict[str, Any]:
    """How many rows a workflow was given, and a bit for each that says whether it reached the SVM."""
    reached = np.zeros(model.n_samples_fit_, bool)
    reached[model.fitted_rows_] = True
    return {"training_rows": len(reached), "fitted_rows": np.packbits(reached)}


def read_fitted_rows(model: BaseEstimator, record: Record) -> None:
    svm, model.n_samples_fit_ = model.estimator_, record.count("training_rows")
    bits = record.array("fitted_rows", -(-model.n_samples_fit_ // 8))
    model.fitted_rows_ = np.flatnonzero(np.unpackbits(bits, count=model.n_samples_fit_))
    count = svm.fitted_.training_rows
    record.check(count in (None, len(model.fitted_rows_)), "fitted_rows", "as many as the SVM was fitted on")


def write_features(features: Any, network_mark: Array | None) -> dict[str, Any]:
    """A network is named and not stored, and a function has to be given again."""
    saved = UserFunction("features", features) if callable(features) else features and os.fspath(features)
    return {"features": saved, "network_mark": network_mark}


def read_features(record: Record) -> tuple[Any, Array | None]:
    features = record.value("features") if "features" in record else None
    record.check(isinstance(features, str | None) or callable(features), "features", "a name or a function")
    return features, record.floats("network_mark", None) if "network_mark" in record else None


def write_classes(fitted: FittedModel) -> dict[str, Any]:
    """A classifier's labels, how they are split into binary problems, and any calibration."""
    if fitted.classes is None:
        return {}
    return {
        "classes": fitted.classes.labels,
        "class_weights": fitted.classes.weights,
        "scheme": fitted.classes.scheme,
        "calibration": fitted.calibration and _write_calibration(fitted.calibration),
        "drift_reference": reference_fields(fitted.drift_reference),
    }


def _write_calibration(calibration: Calibration) -> dict[str, Any]:
    order = {"order": calibration.order.classes} if isinstance(calibration, LibsvmCalibration) else {}
    return fields_of(calibration, "slopes offsets bends recalibrated") | order


def with_classes(fitted: FittedModel, record: Record, width: int, *schemes: str) -> FittedModel:
    """`fitted` with what `write_classes` wrote. The scheme is "binary", "multilabel", or one of `schemes`."""
    scheme, problems = record.text("scheme", "binary", "multilabel", *schemes), fitted.problems
    count = len(labels := record.array("classes", 2 if scheme == "binary" else None))
    expected = {"binary": 1, "ovo": count * (count - 1) // 2}.get(scheme, count)
    record.check(count >= 2 and problems == expected, "classes", f"what {problems} {scheme} problems tell apart")
    weights = record.floats("class_weights", *((count, 2) if scheme == "multilabel" else (count,)))
    classes = Classes(labels, weights, scheme)
    calibration = (
        _read_calibration(record.record("calibration"), classes, problems) if "calibration" in record else None
    )
    return replace(fitted, classes=classes, calibration=calibration, drift_reference=reference_in(record, count, width))


def _read_calibration(record: Record, classes: Classes, problems: int) -> Calibration:
    sigmoids = classes.scheme, record.floats("slopes", problems), record.floats("offsets", problems)
    if "order" in record and classes.scheme in ("binary", "ovo"):
        return LibsvmCalibration(*sigmoids, read_order(record, len(classes.labels)))
    bends = record.floats("bends", 2) if "bends" in record else None
    return Calibration(*sigmoids, bends=bends, recalibrated="recalibrated" in record and record.flag("recalibrated"))


def read_order(record: Record, classes: int) -> Order:
    order = record.indices("order", classes, below=classes)
    record.check(len(set(order.tolist())) == classes, "order", "of each class once")
    return Order(order)
