"""What the built-in structures share: each labels positions, counts the wrong ones, and decodes in compiled code."""

from abc import abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Self
from zlib import crc32

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.multiclass import check_classification_targets

from margrave.arrays import Array, Indices, Vector, read_only, row_count
from margrave.compiled.structured.layout import Features, Planes
from margrave.compiled.structured.parts import dense_planes
from margrave.runtime import costs
from margrave.runtime.threads import run_in_parts
from margrave.structures.base import Structure
from margrave.structures.columns import Columns
from margrave.structures.examples import Examples

NO_TRUTH = np.empty(0, np.intp)
_AT_ONCE = 2000  # Examples whose rows are stacked together to predict them.


@dataclass(frozen=True)
class Inputs:
    """Example `i` has the rows from `rows[i]` to `rows[i + 1]`, and likewise the `positions` to be labelled."""

    features: Features
    rows: Indices
    positions: Indices
    # For a graph, as `compiled.structured.potts` has it.
    graph: Any = None
    # The shape of each output, if it is not flat.
    shapes: list[tuple[int, ...]] = field(default_factory=list)

    def shape(self, i: int) -> tuple[int, ...]:
        return self.shapes[i] if self.shapes else (int(self.positions[i + 1] - self.positions[i]),)


class Builtin(Structure):
    """The three methods of a structure work on the fitted copy, `StructuredSVM.structure_`."""

    classes_: Array
    columns_: Columns
    # Whether rows get a last column of ones.
    _constant = False

    def __init_subclass__(cls) -> None:
        for method in vars(cls).keys() & {"joint_feature", "loss", "decode"}:
            raise TypeError(f"Compiled code would ignore {cls.__name__}.{method}. Subclass Structure instead.")

    @abstractmethod
    def read_inputs(self, X: Sequence[Any], learn: bool) -> Inputs: ...

    @abstractmethod
    def decode_batch(self, inputs: Inputs, batch: Indices, weights: Vector, truth: Indices, out: Indices) -> None:
        """Write the codes of the best labels in their positions, counting the loss unless `truth` is empty."""

    @abstractmethod
    def cutting_planes(self, inputs: Inputs, batch: Indices, truth: Indices, decoded: Indices) -> Any: ...

    @property
    def _stride(self) -> int:
        return len(self.classes_)

    @property
    def extra_weights(self) -> int:
        """How many weights follow those of the columns."""
        return 0

    @property
    def weight_count(self) -> int:
        return (self.columns_.width + self._constant) * self._stride + self.extra_weights

    @property
    def weight_layout(self) -> Any:
        """What, besides an example, decides which weights its planes touch."""
        return self, self._stride

    def _stack(self, items: Sequence[Any], learn: bool) -> tuple[Features, Indices]:
        if not hasattr(self, "columns_"):
            raise NotFittedError(f"{self!r} learns its labels and columns in a fit. Use the model's structure_.")
        return self.columns_.stack(items, self._stride, learn, self._constant)

    def learn_outputs(self, labels: Array, count: int) -> None:
        """Note the classes, given the concatenated labels of `count` examples."""
        if labels.dtype == object and (odd := [label for label in labels if not isinstance(label, str)]):
            raise ValueError(f"Y has the label {odd[0]!r}. Label every position, all with texts or all with integers.")
        if labels.dtype.kind == "f":
            check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        if len(self.classes_) < 2:
            raise ValueError(f"Y must have at least two different labels, but has only {self.classes_.tolist()}.")

    def encode_labels(self, labels: Array, inputs: Inputs) -> Indices:
        codes = np.searchsorted(self.classes_, labels).clip(max=len(self.classes_) - 1)
        if len(unknown := labels[self.classes_[codes] != labels]):
            raise ValueError(f"The label {unknown.tolist()[0]!r} is not among those that the model was fitted on.")
        return codes

    def _outputs(self, codes: Indices, inputs: Inputs) -> list[Array]:
        labels = self.classes_[codes] if hasattr(self, "classes_") else codes
        outputs = [labels[first:last] for first, last in pairwise(inputs.positions.tolist())]
        return list(map(np.reshape, outputs, inputs.shapes)) if inputs.shapes else outputs

    def training_examples(self, X: Any, Y: Any) -> tuple[Self, Examples]:
        fitted, outputs = copy(self), list(map(np.asarray, Y))
        labels, fitted.columns_ = concatenated(outputs), Columns()
        fitted.learn_outputs(labels, len(outputs))
        inputs = fitted.read_inputs(X, learn=True)
        _check_shapes(outputs, inputs)
        return fitted, _BuiltinExamples(fitted, inputs, fitted.encode_labels(labels, inputs))

    def decode_examples(self, X: Any, weights: Vector, threads: int) -> Any:
        parts = (X[first : first + _AT_ONCE] for first in range(0, row_count(X), _AT_ONCE))
        return [output for part in parts for output in self._best(part, weights, threads)]

    def _best(self, X: Any, weights: Vector, threads: int) -> list[Array]:
        inputs = self.read_inputs(X, learn=False)
        codes, weights = np.empty(inputs.positions[-1], np.intp), self._checked(weights)

        def decode(first: int, last: int) -> None:
            self.decode_batch(inputs, np.arange(first, last), weights, NO_TRUTH, codes)

        run_in_parts(decode, len(inputs.rows) - 1, 1, self.decoding_seconds(inputs).sum(), threads)
        return self._outputs(codes, inputs)

    def _checked(self, weights: Any) -> Vector:
        if np.shape(weights) != (self.weight_count,):
            raise ValueError(f"The weights have shape {np.shape(weights)}, but this structure has {self.weight_count}.")
        return read_only(np.ascontiguousarray(weights, np.float64))

    def decoding_seconds(self, inputs: Inputs) -> Vector:
        """About how long each example takes to decode."""
        entries, rows = np.diff(inputs.features.starts[inputs.rows]), np.diff(inputs.rows)
        return costs.DECODED_ENTRY * (50 + (entries + rows * self._stride) * -(-self._stride // 8))

    def _one(self, x: Any, y: Any) -> tuple[Inputs, Indices]:
        inputs = self.read_inputs([x], learn=False)
        if y is None:
            return inputs, NO_TRUTH
        _check_shapes([np.asarray(y)], inputs)
        return inputs, self.encode_labels(np.ravel(y), inputs)

    def joint_feature(self, x: Any, y: Any) -> Vector:
        inputs, codes = self._one(x, y)
        planes = self.cutting_planes(inputs, np.arange(1), codes, np.full_like(codes, -1))
        return dense_planes(inputs.features, Planes(*planes), self.weight_count)[0]

    def loss(self, truth: Any, y: Any) -> float:
        """The number of wrong positions."""
        return float(np.count_nonzero(np.asarray(truth) != np.asarray(y)))

    def decode(self, x: Any, weights: Vector, truth: Any = None) -> Array:
        inputs, codes = self._one(x, truth)
        out = np.empty(inputs.positions[-1], np.intp)
        self.decode_batch(inputs, np.arange(1), self._checked(weights), codes, out)
        return self._outputs(out, inputs)[0]

    def score(self, Y: Sequence[Any], predicted: Sequence[Any], sample_weight: Any = None) -> float:
        """The share of positions that are right."""
        sizes, right = matches(Y, predicted)
        weights = None if sample_weight is None else np.repeat(sample_weight, sizes)
        return float(np.average(right, weights=weights))


class _BuiltinExamples(Examples):
    def __init__(self, structure: Builtin, inputs: Inputs, truth: Indices) -> None:
        self.structure, self.inputs, self.truth, self.decoded = structure, inputs, truth, np.empty_like(truth)
        self.features, self.size, self.exact = inputs.features, structure.weight_count, structure.exact
        self.nonnegative = structure.extra_weights if inputs.graph else 0
        self.seconds = structure.decoding_seconds(inputs)
        # Where an example has more positions than there are weights, its planes are shorter as dense vectors.
        self.densified = len(truth) > self.size * len(self)

    def planes(self, batch: Indices, weights: Vector, threads: int) -> Planes:
        def decode(first: int, last: int) -> None:
            self.structure.decode_batch(self.inputs, batch[first:last], read_only(weights), self.truth, self.decoded)

        run_in_parts(decode, len(batch), 1, self.seconds[batch].sum(), threads)
        planes = Planes(*self.structure.cutting_planes(self.inputs, batch, self.truth, self.decoded))
        return Planes.of(dense_planes(self.features, planes, self.size), planes.losses) if self.densified else planes

    def fingerprints(self) -> list[int]:
        """A checksum of each example's place, and of its slice of every array that its planes come from."""
        (starts, columns, values, _), rows, graph = self.features, self.inputs.rows, self.inputs.graph
        arrays: list[tuple[Any, Indices]] = [(starts[1:], rows), (columns, starts[rows]), (values, starts[rows])]
        arrays += [(self.truth, self.inputs.positions), *((array, graph[0]) for array in (graph or ())[1:])]
        shared = crc32(repr((self.structure.weight_layout, self.densified and self.size)).encode())
        sums = [shared ^ row for row in rows[:-1].tolist()]
        for array, ends in arrays:
            spans = zip(pairwise(ends.tolist()), sums, strict=True)
            sums = [crc32(array[first:last], old) for (first, last), old in spans]
        return sums


def concatenated(outputs: Sequence[Any]) -> Array:
    """The labels of all the outputs in one vector."""
    flat = [labels for labels in map(np.ravel, outputs) if len(labels)]
    return np.concatenate(flat) if flat else np.empty(0, np.intp)


def matches(Y: Sequence[Any], predicted: Sequence[Any]) -> tuple[list[int], Array]:
    """The size of each output, and whether each position is right."""
    if len(Y) != len(predicted):
        raise ValueError(f"There are {len(Y)} true outputs and {len(predicted)} predictions. They must pair up.")
    truths, others = list(map(np.asarray, Y)), list(map(np.asarray, predicted))
    for i, (truth, other) in enumerate(zip(truths, others, strict=True)):
        if truth.shape != other.shape:
            raise ValueError(f"Example {i} has labels of shape {truth.shape}, but its prediction has {other.shape}.")
    return [truth.size for truth in truths], concatenated(truths) == concatenated(others)


def _check_shapes(outputs: Sequence[Array], inputs: Inputs) -> None:
    for i, output in enumerate(outputs):
        if output.shape != inputs.shape(i):
            raise ValueError(f"Example {i} needs labels of shape {inputs.shape(i)}, but they have {output.shape}.")
