"""Several labels for each text: the forms in which they are given and returned, and the rule that predicts them."""

from collections.abc import Collection
from itertools import chain
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Vector, dense
from margrave.matrices.canonical import canonical
from margrave.runtime.messages import listed
from margrave.workflows.tables import cells
from margrave.workflows.targets import class_codes, classes_of

# A collection of labels for each text; a 0/1 matrix, dense or sparse; or a frame of 0 and 1, by its library's name.
COLLECTIONS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set}
FORMS = (*COLLECTIONS, "matrix", "sparse", "pandas", "polars", "pyarrow")


def form_of(y: Any) -> str | None:
    """Which of `FORMS` the labels are in, or None if each text has one class."""
    frame = nw.from_native(y, pass_through=True, eager_only=True)
    shape: tuple[int, ...] = getattr(y, "shape", ())
    if len(shape) == 2 and shape[1] > 1:
        if isinstance(frame, nw.DataFrame):
            return frame.implementation.name.lower()
        return "sparse" if sparse.issparse(y) else "list" if y.dtype.kind in "USO" else "matrix"
    if len(shape) == 2 or (not isinstance(y, Collection) and not shape):
        return None
    rows = [row for row in _rows(y) if _is_collection(row)]
    if not rows:
        return None
    if len(set(map(len, rows))) == 1 and len(rows) == len(y) and all(map(_is_indicator_row, rows)):
        return "matrix" if len(rows[0]) > 1 else None
    return "set" if isinstance(rows[0], set | frozenset) else "tuple" if isinstance(rows[0], tuple) else "list"


def labels_of(y: Any, form: str) -> tuple[Array, list[str]]:
    """The labels that `y` has, in the order of an indicator matrix's columns, and notes on merged spellings."""
    if form in COLLECTIONS:
        if len(set(every := list(chain.from_iterable(_label_lists(y))))) < 2:
            raise ValueError(f"y has only the labels {sorted(set(every))}. Multi-label texts need at least two.")
        found = classes_of(_vector(every), few_shot=True)
        return found.classes, found.notes
    frame = nw.from_native(y, pass_through=True, eager_only=True)
    return _vector(frame.columns) if isinstance(frame, nw.DataFrame) else np.arange(_matrix(y).shape[1]), []


def indicators(y: Any, labels: Array, form: str) -> Indices:
    """`y`, which is in this form, as a 0/1 matrix with a column for each of `labels`. Any other label is left out."""
    if form in COLLECTIONS:
        lists = _label_lists(y)
        matrix, every = np.zeros((len(lists), len(labels) + 1), np.intp), list(chain.from_iterable(lists))
        if every:  # An unknown label has the code −1, and goes to the spare column.
            matrix[np.repeat(np.arange(len(lists)), list(map(len, lists))), class_codes(_vector(every), labels)] = 1
        return np.ascontiguousarray(matrix[:, :-1])
    frame = nw.from_native(y, pass_through=True, eager_only=True)
    if isinstance(frame, nw.DataFrame) and set(frame.columns) == set(labels.tolist()):
        y = frame[:, [frame.columns.index(label) for label in labels.tolist()]].to_numpy()
    if (matrix := _matrix(y)).shape[1] != len(labels):
        raise ValueError(f"y has {matrix.shape[1]} columns, but the model has the labels {listed(labels.tolist())}.")
    return matrix


def in_form(matrix: Indices, labels: Array, form: str) -> Any:
    """The inverse of `indicators`."""
    if form in COLLECTIONS:
        return [COLLECTIONS[form](labels[row == 1].tolist()) for row in matrix]
    if form in ("matrix", "sparse"):
        return matrix if form == "matrix" else sparse.csr_array(matrix)
    return nw.from_dict(dict(zip(labels.tolist(), matrix.T, strict=True)), backend=form).to_native()  # type: ignore[arg-type]


def strata_of(matrix: Indices) -> Indices:
    """A code for each text's rarest label, or for having none, by which folds share out the rare labels."""
    rarest = np.where(matrix == 1, matrix.sum(axis=0), len(matrix) + 1).argmin(axis=1)
    return np.unique(np.where(matrix.any(axis=1), rarest, -1), return_inverse=True)[1]


def label_factors(class_weight: Any, labels: Array, matrix: Indices, weights: Vector | None) -> Vector:
    """For each label, the cost of missing it over the cost of giving it wrongly."""
    if class_weight == "balanced":
        present = np.average(matrix, axis=0, weights=weights)
        return np.divide(1 - present, present, out=np.ones(len(labels)), where=(present > 0) & (present < 1))
    given = class_weight or {}
    if wrong := [label for label, factor in given.items() if label not in labels.tolist() or not 0 < factor < np.inf]:
        raise ValueError(f"class_weight must give positive factors to {listed(labels.tolist(), 20)}, but has {wrong}.")
    return np.array([given.get(label, 1.0) for label in labels.tolist()], np.float64)


def log_odds(log_probabilities: Array, factors: Vector) -> Array:
    """The logarithm of each label's factor times its odds."""
    logs = np.minimum(log_probabilities, -1e-300)
    return logs - np.log(-np.expm1(logs)) + np.log(factors)


def decided(scores: Array, at_least_one: bool) -> Indices:
    """The labels whose `log_odds` are positive. With `at_least_one`, the highest is always among them."""
    matrix = (scores > 0).astype(np.intp)
    if at_least_one:
        matrix[np.arange(len(matrix)), scores.argmax(axis=1)] = 1
    return matrix


def _rows(y: Any) -> list[Any]:
    return list(y.to_list() if hasattr(y, "to_list") else y)


def _is_collection(row: Any) -> bool:
    return isinstance(row, list | tuple | set | frozenset | np.ndarray)


def _is_indicator_row(row: Any) -> bool:
    return not isinstance(row, set | frozenset) and len(row) > 0 and all(cell in (0, 1) for cell in row)


def _label_lists(y: Any) -> list[list[Any]]:
    """Each text's labels. A label on its own is a list of one, and a gap is no label."""
    lists = (row if _is_collection(row) else [row] for row in _rows(y))
    plain = ((label.item() if isinstance(label, np.generic) else label for label in row) for row in lists)
    return [
        [label for label in row if cells.prose(label) not in ("", "nan", "<na>") and label is not None] for row in plain
    ]


def _vector(labels: list[Any]) -> Array:
    return np.array(labels, object if len(set(map(type, labels))) > 1 else None)


def _matrix(y: Any) -> Indices:
    matrix = np.asarray(dense(canonical(y)) if len(getattr(y, "shape", ())) == 2 else _rows(y))
    if matrix.ndim != 2 or not np.isin(matrix, (0, 1)).all():
        raise ValueError(
            "A y with several columns must hold only 0 and 1, with a column for each label. "
            "Or pass a list of labels for each text."
        )
    return np.ascontiguousarray(matrix, np.intp)
