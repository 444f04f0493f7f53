"""Model files: a header of named fields, then a line for each support vector."""

from codecs import BOM_UTF8
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from typing import Any, BinaryIO

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Vector
from margrave.io.atomic import FilePath
from margrave.io.compression import compressing, reading
from margrave.io.libsvm.data import rows_to_write
from margrave.io.libsvm.layout import KERNELS, PARAMETERS, TYPES, ModelLayout
from margrave.io.libsvm.lines import HIGHEST_INDEX, Lines, formatted, parse
from margrave.matrices.kernels.kernel import Kernel

_FIELDS = "svm_type kernel_type degree gamma coef0 nr_class total_sv rho label probA probB prob_density_marks nr_sv"


def is_model_file(path: FilePath) -> bool:
    """Whether the file starts as LIBSVM's models do."""
    with reading(path) as file:
        return _starts_a_model(file.read(64))


def _starts_a_model(text: bytes) -> bool:
    return text.removeprefix(BOM_UTF8).lstrip().startswith(b"svm_type")


class _Header:
    """The fields before the line `SV`, each checked as it is taken."""

    def __init__(self, file: BinaryIO, path: FilePath) -> None:
        self.path, self.lines, self.fields = path, 0, dict[str, list[str]]()
        for line in file:
            self.lines += 1
            name, *words = line.decode("utf-8-sig", "replace").split() or [""]
            if name == "SV":
                return
            if name and name not in _FIELDS.split():
                raise self.damage(f"line {self.lines} has the unknown field {name[:20]!r}")
            self.fields[name] = words
        raise self.damage("it ends before the line 'SV'")

    def damage(self, cause: str) -> ValueError:
        return ValueError(f"{self.path} is cut short or damaged: {cause}. Use another copy, or train the model again.")

    def choice(self, name: str, choices: Collection[str]) -> str:
        if (word := " ".join(self.fields.get(name, ()))) not in choices:
            raise self.damage(f"{name} is {word[:20]!r}, and not one of {', '.join(choices)}")
        return word

    def numbers(self, name: str, count: int) -> Vector:
        with suppress(ValueError):
            numbers = np.array([float(word) for word in self.fields.get(name, ())])
            if len(numbers) == count and np.isfinite(numbers).all():
                return numbers
        raise self.damage(f"{name} should hold {count} finite number{'s' * (count != 1)}")

    def counts(self, name: str, count: int = 1, least: int = 0) -> Array:
        numbers = self.numbers(name, count)
        if not _whole(numbers) or (numbers < least).any():
            raise self.damage(f"{name} should be whole, and from {least} to {HIGHEST_INDEX:,}")
        return numbers.astype(np.intp)

    def kernel(self) -> Kernel:
        name = KERNELS[self.choice("kernel_type", KERNELS)]
        given: dict[str, Any] = {
            one: (self.counts(one) if one == "degree" else self.numbers(one, 1)).item()
            for one in PARAMETERS.get(name, ())
        }
        if given.get("gamma", 0) < 0:
            raise self.damage("gamma is negative")
        return replace(Kernel(name, 0.0), **given)

    def classes(self, classes: int, total: int) -> dict[str, Any]:
        labels, counts = self.numbers("label", classes), self.counts("nr_sv", classes)
        if len(np.unique(labels)) < classes or counts.sum() != total:
            raise self.damage("a label is repeated, or nr_sv does not add up to total_sv")
        fields = {"labels": labels.astype(np.intp) if _whole(labels) else labels, "counts": counts}
        if self.fields.keys() & {"probA", "probB"}:
            duels = classes * (classes - 1) // 2
            fields |= {"prob_a": self.numbers("probA", duels), "prob_b": self.numbers("probB", duels)}
        return fields


def _whole(numbers: Array) -> bool:
    return bool(((numbers % 1 == 0) & (np.abs(numbers) <= HIGHEST_INDEX + 1)).all())


def read_model(path: FilePath, base: int | None = None) -> ModelLayout:
    """`base` is the index of the first column. By default it is 1, unless a support vector has the index 0."""
    with reading(path) as file:
        if not _starts_a_model(start := file.read(64)):
            raise ValueError(f"{path} is not a LIBSVM model. Pass a file that svm-train wrote.")
        content = (start + file.read()).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    header = _Header(text := BytesIO(content), path)
    if not content.endswith(b"\n"):
        raise header.damage("its last line has no line end, so its last number may have lost digits")
    svm_type, kernel, total = header.choice("svm_type", TYPES), header.kernel(), header.counts("total_sv").item()
    classes = header.counts("nr_class", least=1).item() if svm_type.endswith("svc") else 2
    fields: dict[str, Any] = {"rho": header.numbers("rho", classes * (classes - 1) // 2)}
    if svm_type.endswith("svc"):
        fields |= header.classes(classes, total)
    elif svm_type.endswith("svr") and "probA" in header.fields:
        fields["prob_a"] = header.numbers("probA", 1)
    lead = max(classes - 1, 1)
    lines = Lines.joined(parse(text, path, lead=lead, line=header.lines + 1), lead)
    if len(lines.labels) != total:
        raise header.damage(f"it has {len(lines.labels)} support vectors, and total_sv is {total}")
    support = np.arange(total)
    if kernel.name == "precomputed":
        if lines.highest or len(lines.values) != total or not _whole(lines.values) or (lines.values < 1).any():
            raise header.damage("each support vector of a precomputed kernel should be 0:serial number")
        support = lines.values.astype(np.intp) - 1
    if base is None:
        base = int(kernel.name == "precomputed" or not lines.uses_zero)
    vectors = np.empty((0, 1)) if kernel.name == "precomputed" else lines.matrix(base)
    return ModelLayout(svm_type, kernel, vectors, support, lines.labels, **fields, base=base)


def write_model(path: FilePath, layout: ModelLayout) -> None:
    """Every number is written exactly."""
    count, vectors, base = len(layout.support), layout.vectors, layout.base
    if layout.kernel.name == "precomputed":
        vectors, base = sparse.csr_matrix(layout.support[:, None] + 1), 0
    with compressing(path) as file:
        file.write("".join(" ".join(map(str, line)) + "\n" for line in _header(layout)).encode())
        if count:
            file.writelines(formatted(layout.coefficients, rows_to_write(vectors, not base), base, spaced=True))


def _header(layout: ModelLayout) -> Iterator[list[Any]]:
    kernel = layout.kernel
    yield ["svm_type", layout.svm_type]
    yield ["kernel_type", next(theirs for theirs, ours in KERNELS.items() if ours == kernel.name)]
    yield from ([name, _exact(getattr(kernel, name))] for name in PARAMETERS.get(kernel.name, ()))
    yield ["nr_class", 2 if layout.labels is None else len(layout.labels)]
    yield ["total_sv", len(layout.support)]
    yield ["rho", *map(_exact, layout.rho)]
    lists = {"label": layout.labels, "probA": layout.prob_a, "probB": layout.prob_b, "nr_sv": layout.counts}
    yield from ([name, *map(_exact, items)] for name, items in lists.items() if items is not None and len(items))
    yield ["SV"]


def _exact(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


def whole_labels(labels: Array | None) -> bool:
    """Whether LIBSVM's own tools can read these labels, which they hold as C integers."""
    return labels is None or (labels.dtype.kind in "biuf" and _whole(labels.astype(np.float64)))
