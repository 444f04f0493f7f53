"""LIBSVM's model files: a header of named fields, then a line for each support vector."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from margrave.io.atomic import FilePath
from margrave.io.compression import compressing
from margrave.io.libsvm.data import rows_to_write
from margrave.io.libsvm.header import ModelFile, are_integers, header_lines
from margrave.io.libsvm.layout import KERNELS, PARAMETERS, TYPES, ModelLayout
from margrave.io.libsvm.lines import format_lines
from margrave.matrices.kernels.kernel import Kernel

_FIELDS = "svm_type kernel_type degree gamma coef0 nr_class total_sv rho label probA probB prob_density_marks nr_sv"


def read_model(path: FilePath, base: int | None = None) -> ModelLayout:
    """`base` is the index of the first column. By default it is 1, unless a support vector has the index 0."""
    file = ModelFile(path, "LIBSVM", _FIELDS.split(), "SV")
    svm_type, kernel, total = file.choice("svm_type", TYPES), _kernel(file), file.counts("total_sv").item()
    classes = file.counts("nr_class", least=1).item() if svm_type.endswith("svc") else 2
    fields: dict[str, Any] = {"rho": file.numbers("rho", classes * (classes - 1) // 2)}
    if svm_type.endswith("svc"):
        fields |= _class_fields(file, classes, total)
    elif svm_type.endswith("svr") and "probA" in file.fields:
        fields["prob_a"] = file.numbers("probA", 1)
    lines = file.body(max(classes - 1, 1))
    if len(lines.labels) != total:
        raise file.damage(f"it has {len(lines.labels)} support vectors, and total_sv is {total}")
    support = np.arange(total)
    if kernel.name == "precomputed":
        if lines.highest or len(lines.values) != total or not are_integers(lines.values) or (lines.values < 1).any():
            raise file.damage("each support vector of a precomputed kernel should be 0:serial number")
        support = lines.values.astype(np.intp) - 1
    if base is None:
        base = int(kernel.name == "precomputed" or not lines.uses_zero)
    vectors = np.empty((0, 1)) if kernel.name == "precomputed" else lines.matrix(base)
    return ModelLayout(svm_type, kernel, vectors, support, lines.labels, **fields, base=base)


def _kernel(file: ModelFile) -> Kernel:
    name = KERNELS[file.choice("kernel_type", KERNELS)]
    given: dict[str, Any] = {
        one: (file.counts(one) if one == "degree" else file.numbers(one, 1)).item() for one in PARAMETERS.get(name, ())
    }
    if given.get("gamma", 0) < 0:
        raise file.damage("gamma is negative")
    return replace(Kernel(name, 0.0), **given)


def _class_fields(file: ModelFile, classes: int, total: int) -> dict[str, Any]:
    fields = {"labels": file.labels(classes), "counts": file.counts("nr_sv", classes)}
    if fields["counts"].sum() != total:
        raise file.damage("nr_sv does not add up to total_sv")
    if file.fields.keys() & {"probA", "probB"}:
        pairs = classes * (classes - 1) // 2
        fields |= {"prob_a": file.numbers("probA", pairs), "prob_b": file.numbers("probB", pairs)}
    return fields


def write_model(path: FilePath, layout: ModelLayout) -> None:
    """Every number is written exactly."""
    count, vectors, base = len(layout.support), layout.vectors, layout.base
    if layout.kernel.name == "precomputed":
        vectors, base = sparse.csr_matrix(layout.support[:, None] + 1), 0
    with compressing(path) as file:
        file.writelines(header_lines(_fields(layout), "SV"))
        if count:
            file.writelines(format_lines(layout.coefficients, rows_to_write(vectors, not base), base, spaced=True))


def _fields(layout: ModelLayout) -> Iterator[tuple[str, Any]]:
    kernel = layout.kernel
    yield "svm_type", layout.svm_type
    yield "kernel_type", next(theirs for theirs, ours in KERNELS.items() if ours == kernel.name)
    yield from ((name, getattr(kernel, name)) for name in PARAMETERS.get(kernel.name, ()))
    yield "nr_class", 2 if layout.labels is None else len(layout.labels)
    yield "total_sv", len(layout.support)
    yield "rho", layout.rho if len(layout.rho) else ""
    yield from {"label": layout.labels, "probA": layout.prob_a, "probB": layout.prob_b, "nr_sv": layout.counts}.items()
