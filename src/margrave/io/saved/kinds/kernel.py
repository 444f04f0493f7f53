"""The kernel estimators."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from margrave.arrays import Array, Rows, row_count, take
from margrave.estimators.kernel.base import KernelSVM
from margrave.estimators.kernel.classifiers import SVC, NuSVC
from margrave.estimators.kernel.multiclass import KernelClassifier
from margrave.estimators.kernel.outliers import SVDD, OneClassSVM
from margrave.estimators.kernel.regressors import SVR, NuSVR
from margrave.io.saved.container import Refusal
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
from margrave.io.saved.settings import FileOnly, UserFunction
from margrave.matrices.gram.supplied import call_kernel
from margrave.matrices.kernels.kernel import KERNEL_NAMES, Kernel
from margrave.models.expansion import CallableExpansion, Expansion, PrecomputedExpansion
from margrave.models.fitted import FittedModel, Sphere, Support
from margrave.models.hyperplane import Hyperplane
from margrave.models.imported import Source
from margrave.models.model import Model
from margrave.models.voting import class_count
from margrave.models.warm_start import Start
from margrave.problems.merging import Coefficients

CLASSES = (SVC, NuSVC, SVR, NuSVR, OneClassSVM, SVDD)
# A callable kernel is known again by its values among this many support vectors.
PROBED = 4


def write(model: KernelSVM) -> dict[str, Any]:
    fitted = model.fitted_
    support, sphere = fitted.support, fitted.sphere
    assert support is not None
    fields = {
        "kernel": UserFunction("kernel", support.kernel) if callable(support.kernel) else support.kernel,
        "gamma": support.gamma,
        "training_shape": list(support.training_shape),
        "support": support.rows,
        "support_counts": support.counts,
        "support_vectors": support.vectors,
        "dual_coefficients": support.coefficients,
        "intercepts": support.intercepts,
        "decision": _write_decision(fitted.decision),
        "certificate": write_certificate(fitted.certificate),
        "steps": fitted.iterations,
        "route": list(fitted.route),
        "norms": support.norms,
        "margins": support.margins,
        "start": fitted.start and _write_start(fitted.start),
        "row_coefficients": fitted.row_coefficients,
        "fingerprint": write_fingerprint(fitted.fingerprint),
        "source": fitted.source and _write_source(fitted.source),
        "epsilon": fitted.epsilon,
        **write_classes(fitted),
    }
    if sphere is not None:
        fields |= {"offset": sphere.offset, "total": sphere.coefficient_sum, "diagonal": sphere.constant_diagonal}
    return fields


def read(model: KernelSVM, record: Record) -> None:
    support = _read_support(model, record)
    problems, count = len(support.intercepts), support.training_shape[0]
    record.check(problems == 1 or not isinstance(model, OneClassSVM | SVDD), "intercepts", "of one problem")
    fitted = FittedModel(
        decision=_read_decision(model, support, record.record("decision")),
        support=support,
        sphere=_read_sphere(record) if isinstance(model, SVDD) else None,
        epsilon=record.number("epsilon") if isinstance(model, SVR) else None,
        certificate=read_certificate(record.record("certificate")),
        iterations=record.indices("steps", problems, below=2**31),
        route=tuple(record.texts("route")) if "route" in record else (),
        row_coefficients=record.csr("row_coefficients", problems, count) if "row_coefficients" in record else None,
        start=_read_start(record.record("start"), problems, count) if "start" in record else None,
        fingerprint=read_fingerprint(record, count),
    )
    if isinstance(model, KernelClassifier):
        fitted = with_classes(fitted, record, getattr(model, "n_features_in_", 0), "ovo", "ovr")
    by_class = fitted.scheme == "ovo" and len(support.counts) > 1
    layers = class_count(problems) - 1 if by_class else problems
    record.check(support.coefficients.shape[0] == layers, "dual_coefficients", f"of {layers} rows")
    model.install(fitted.imported_from(_read_source(fitted, record.record("source"))) if "source" in record else fitted)


def _read_sphere(record: Record) -> Sphere:
    diagonal = record.number("diagonal") if "diagonal" in record else None
    return Sphere(-float(record.floats("offset", 1)[0]), record.number("total"), diagonal)


def _write_source(source: Source) -> dict[str, Any]:
    return {"order": source.order and source.order.classes, **fields_of(source, "open_width laplace_scale")}


def _read_source(fitted: FittedModel, record: Record) -> Source:
    order = None
    if "order" in record:
        record.check(fitted.scheme in ("binary", "ovo"), "order", "of classes that are told apart in pairs")
        order = read_order(record, class_count(fitted.problems))
    scale = record.number("laplace_scale") if "laplace_scale" in record else None
    return Source(order, record.flag("open_width"), scale)


def _read_support(model: KernelSVM, record: Record) -> Support:
    if not callable(kernel := record.value("kernel")):
        kernel = record.text("kernel", *sorted(KERNEL_NAMES))
    record.check(0 <= (gamma := record.number("gamma")) < np.inf, "gamma", "finite and at least 0")
    shape, intercepts = tuple(map(int, record.value("training_shape", list))), record.floats("intercepts", None)
    record.check(len(intercepts), "intercepts", "of at least one problem")
    rows = record.indices("support", None, below=model.n_features_in_ if kernel == "precomputed" else shape[0])
    if callable(kernel):
        vectors = record.value("support_vectors")
        record.check(row_count(vectors) == len(rows), "support_vectors", "as many as support")
    else:
        vectors = record.rows(
            "support_vectors", *(0, 0) if kernel == "precomputed" else (len(rows), model.n_features_in_)
        )
    return Support(
        kernel=kernel,
        gamma=gamma,
        training_shape=shape,
        rows=rows,
        counts=record.indices("support_counts", None, below=len(rows) + 1),
        vectors=vectors,
        coefficients=record.matrix("dual_coefficients", None, len(rows)),
        intercepts=intercepts,
        margins=record.floats("margins", len(intercepts), finite=False),
        norms=record.floats("norms", len(intercepts), finite=False) if "norms" in record else None,
    )


def _write_decision(decision: Model) -> dict[str, Any]:
    fields: dict[str, Any] = {"intercepts": decision.intercepts}
    if isinstance(decision, Hyperplane):
        return fields | {"weights": decision.weights}
    fields |= fields_of(decision, "coefficients")
    if isinstance(decision, Expansion):
        fields |= fields_of(decision.kernel, "degree coef0 origin")
    if isinstance(decision, CallableExpansion):
        fields["probe"] = FileOnly(partial(_probe, decision.function, decision.vectors))
    return fields


def _read_decision(model: KernelSVM, support: Support, record: Record) -> Model:
    kernel, vectors, problems = support.kernel, support.vectors, len(support.intercepts)
    intercepts = record.floats("intercepts", problems)
    if "weights" in record:
        return Hyperplane(record.matrix("weights", problems, model.n_features_in_), intercepts)
    coefficients = record.csr("coefficients", len(support.rows), problems)
    if kernel == "precomputed":
        return PrecomputedExpansion(support.rows.astype(np.intp), coefficients, intercepts)
    if callable(kernel):
        if "probe" in record:
            _check_kernel(kernel, vectors, record.floats("probe", None, None))
        return CallableExpansion(kernel, vectors, coefficients, intercepts)
    origin = record.floats("origin", model.n_features_in_) if "origin" in record else None
    named = Kernel(kernel, support.gamma, record.count("degree"), record.number("coef0"), origin)
    return Expansion(named, vectors, coefficients, intercepts)


def _probe(function: Any, vectors: Rows) -> Array:
    count = min(row_count(vectors), PROBED)
    few = take(vectors, np.arange(count))
    return call_kernel(function, few, few, (count, count)) if count else np.empty((0, 0))


def _check_kernel(function: Any, vectors: Rows, expected: Array) -> None:
    try:
        values = _probe(function, vectors)
    except Exception as error:
        raise Refusal(f"the kernel fails on its support vectors ({error}). Pass the one that fit had") from error
    if not np.allclose(values, expected, rtol=1e-5, atol=1e-5 * np.abs(expected).max(initial=0)):
        raise Refusal("the kernel gives other values than it did when the model was saved. Pass the one that fit had")


def _write_start(start: Start) -> dict[str, Any]:
    return {
        "counts": np.bincount(start.coefficients.problems, minlength=len(start.costs)),
        "rows": start.coefficients.rows,
        "coefficients": start.coefficients.values,
        **fields_of(start, "costs quadratics objectives"),
        "clearance": start.screening_margins,
    }


def _read_start(record: Record, problems: int, count: int) -> Start:
    rows = record.indices("rows", None, below=count).astype(np.intp, copy=False)
    counts = record.indices("counts", problems, below=len(rows) + 1)
    record.check(counts.sum() == len(rows), "counts", "the counts of the rows")
    coefficients = Coefficients(np.arange(problems).repeat(counts), rows, record.floats("coefficients", len(rows)))
    names = "costs", "quadratics", "objectives"
    costs, quadratics, objectives = (record.floats(name, problems, finite=False) for name in names)
    start = Start(coefficients, costs, quadratics, objectives)
    if "clearance" not in record:
        return start
    margins = record.array("clearance", count)
    record.check(margins.dtype == np.uint8 and problems == 1, "clearance", "a byte for each row of one problem")
    return replace(start, screening_margins=margins)
