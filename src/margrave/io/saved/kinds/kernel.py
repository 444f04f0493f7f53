"""The kernel estimators."""

from dataclasses import replace
from typing import Any

import numpy as np

from margrave.arrays import Array, Rows, row_count, take
from margrave.estimators.kernel.classifiers import SVC, NuSVC
from margrave.estimators.kernel.multiclass import KernelClassifier
from margrave.estimators.kernel.outliers import SVDD, OneClassSVM
from margrave.estimators.kernel.regressors import SVR, NuSVR
from margrave.estimators.kernel.solved import Start
from margrave.io.libsvm.importing import attach
from margrave.io.saved.container import Refusal
from margrave.io.saved.kinds.parts import (
    read_certificate,
    read_classes,
    read_fingerprint,
    read_order,
    write_certificate,
    write_classes,
    write_fingerprint,
)
from margrave.io.saved.record import Record, fields_of
from margrave.io.saved.settings import UserFunction
from margrave.matrices.gram.supplied import call_kernel
from margrave.matrices.kernels.kernel import KERNEL_NAMES, Kernel
from margrave.models.expansion import CallableExpansion, Expansion, PrecomputedExpansion
from margrave.models.hyperplane import Hyperplane
from margrave.models.imported import Source
from margrave.models.model import Model
from margrave.problems.merging import Coefficients

CLASSES = (SVC, NuSVC, SVR, NuSVR, OneClassSVM, SVDD)
# A callable kernel is known again by its values among this many support vectors.
PROBED = 4


def write(model: Any) -> dict[str, Any]:
    fields = {
        "kernel": UserFunction("kernel", kernel) if callable(kernel := model._kernel_in_use) else kernel,
        "gamma": model.gamma_,
        "training_shape": list(model.shape_fit_),
        "support": model.support_,
        "support_counts": model.n_support_,
        "support_vectors": model.support_vectors_,
        "dual_coefficients": model.dual_coef_,
        "intercepts": model.intercept_,
        "decision": _write_decision(model._model),
        "certificate": write_certificate(model.certificate_),
        "steps": model._steps,
        "norms": model._norms,
        "margins": model._margins,
        "start": _write_start(model._last) if "_last" in vars(model) else None,
        "row_coefficients": vars(model).get("row_coef_"),
        **write_fingerprint(model),
    }
    if (source := model._source) is not None:
        order = None if source.order is None else source.order.classes
        fields["source"] = {"order": order, "open_width": source.open_width, "laplace_scale": source.laplace_scale}
    if isinstance(model, KernelClassifier):
        fields |= write_classes(model)
    if isinstance(model, SVR):
        fields["epsilon"] = model.epsilon_
    if isinstance(model, OneClassSVM | SVDD):
        fields["offset"] = model.offset_
    if isinstance(model, SVDD):
        fields |= {"radius": model.radius_, "total": model._total, "diagonal": model._constant_diagonal}
    return fields


def read(model: Any, record: Record) -> None:
    _read_support(model, record)
    problems = len(model.intercept_)
    model._model = _read_decision(model, record.record("decision"))
    model.certificate_ = read_certificate(record.record("certificate"))
    model.fit_status_ = int(not (model.certificate_.converged or np.isnan(model.certificate_.objective)))
    model._steps = record.indices("steps", problems, below=2**31)
    model._norms, model._margins = (record.floats(name, problems, finite=False) for name in ("norms", "margins"))
    read_fingerprint(model, record, model.shape_fit_[0])
    if "start" in record:
        model._last = _read_start(record.record("start"), problems, model.shape_fit_[0])
    if isinstance(model, KernelClassifier):
        model._scheme = read_classes(model, record, problems, "ovo", "ovr")
    if "row_coefficients" in record:
        model.row_coef_ = record.csr("row_coefficients", problems, model.shape_fit_[0])
    by_class = getattr(model, "_scheme", None) == "ovo" and len(model.n_support_) > 1
    layers = len(model.classes_) - 1 if by_class else problems
    model.dual_coef_ = record.matrix("dual_coefficients", layers, len(model.support_))
    if isinstance(model, SVR):
        model.epsilon_ = record.number("epsilon")
    if isinstance(model, OneClassSVM | SVDD):
        model.offset_ = record.floats("offset", problems)
        record.check(problems == 1, "intercepts", "of one problem")
    if isinstance(model, SVDD):
        model.radius_, model._total = record.number("radius"), record.number("total")
        model._constant_diagonal = record.number("diagonal") if "diagonal" in record else None
    if "source" in record:
        attach(model, _read_source(model, record.record("source")))


def _read_source(model: Any, record: Record) -> Source:
    order = read_order(record, len(model.classes_)) if "order" in record else None
    record.check(order is None or model._scheme in ("binary", "ovo"), "order", "of classes that meet in duels")
    scale = record.number("laplace_scale") if "laplace_scale" in record else None
    return Source(order, record.flag("open_width"), scale)


def _read_support(model: Any, record: Record) -> None:
    kernel = record.value("kernel")
    model._fitted_kernel = kernel if callable(kernel) else record.text("kernel", *sorted(KERNEL_NAMES))
    model.gamma_ = model._gamma = record.number("gamma")
    record.check(0 <= model.gamma_ < np.inf, "gamma", "finite and at least 0")
    model.shape_fit_ = tuple(map(int, record.value("training_shape", list)))
    model.intercept_ = record.floats("intercepts", None)
    record.check(len(model.intercept_), "intercepts", "of at least one problem")
    width: Any = None if callable(kernel) else model.n_features_in_
    model.support_ = record.indices("support", None, below=width if kernel == "precomputed" else model.shape_fit_[0])
    model.n_support_ = record.indices("support_counts", None, below=len(model.support_) + 1)
    if callable(kernel):
        model.support_vectors_ = record.value("support_vectors")
        record.check(row_count(model.support_vectors_) == len(model.support_), "support_vectors", "as many as support")
    else:
        shape = (0, 0) if kernel == "precomputed" else (len(model.support_), width)
        model.support_vectors_ = record.rows("support_vectors", *shape)


def _write_decision(decision: Any) -> dict[str, Any]:
    fields = {"intercepts": decision.intercepts}
    if isinstance(decision, Hyperplane):
        return fields | {"weights": decision.weights}
    fields["coefficients"] = decision.coefficients
    if isinstance(decision, Expansion):
        fields |= fields_of(decision.kernel, "degree coef0 origin")
    if isinstance(decision, CallableExpansion):
        fields["probe"] = _probe(decision.function, decision.vectors)
    return fields


def _read_decision(model: Any, record: Record) -> Model:
    kernel, vectors, problems = model._kernel_in_use, model.support_vectors_, len(model.intercept_)
    intercepts = record.floats("intercepts", problems)
    if "weights" in record:
        return Hyperplane(record.matrix("weights", problems, model.n_features_in_), intercepts)
    coefficients = record.csr("coefficients", len(model.support_), problems)
    if kernel == "precomputed":
        return PrecomputedExpansion(model.support_.astype(np.intp), coefficients, intercepts)
    if callable(kernel):
        _check_kernel(kernel, vectors, record.floats("probe", None, None))
        return CallableExpansion(kernel, vectors, coefficients, intercepts)
    origin = record.floats("origin", model.n_features_in_) if "origin" in record else None
    named = Kernel(kernel, model.gamma_, record.count("degree"), record.number("coef0"), origin)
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
        **fields_of(start, "costs quadratics objectives clearance"),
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
    clearance = record.array("clearance", count)
    record.check(clearance.dtype == np.uint8 and problems == 1, "clearance", "a byte for each row of one problem")
    return replace(start, clearance=clearance)
