"""What a structure is: the base of users' own, and of the built-in ones."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self
from zlib import crc32

import numpy as np
from scipy import sparse

from margrave.arrays import Indices, Vector, read_only
from margrave.compiled.structured.layout import Features, Planes
from margrave.runtime import costs
from margrave.runtime.threads import checkpoint
from margrave.structures.examples import Examples


class Structure(ABC):
    """A kind of output. A subclass gives `joint_feature`, `loss` and `decode`, in plain Python.

    An output's score is `weights @ joint_feature(x, y)`. Inputs and outputs may be any objects.

    Attributes
    ----------
    exact : bool
        Set it to False if `decode` may miss the best output. The certificate then says so.
    """

    exact: bool = True

    @abstractmethod
    def joint_feature(self, x: Any, y: Any) -> Any:
        """The features of an input with an output: a vector or a sparse row, always of the same length."""

    @abstractmethod
    def loss(self, truth: Any, y: Any) -> float:
        """The cost of answering `y`: zero if it is the truth, and never negative."""

    @abstractmethod
    def decode(self, x: Any, weights: Vector, truth: Any = None) -> Any:
        """The output with the highest score; or, given the `truth`, with the highest score plus loss."""

    def score(self, Y: Sequence[Any], predicted: Sequence[Any], sample_weight: Any = None) -> float:
        """How good predictions are, for `StructuredSVM.score`. By default, minus the mean loss."""
        losses = [self.loss(truth, y) for truth, y in zip(Y, predicted, strict=True)]
        return -float(np.average(losses, weights=sample_weight))

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def training_examples(self, X: Any, Y: Any) -> tuple[Self, Examples]:
        """The fitted structure, and the training data as the solver takes it. A subclass need not override it."""
        return self, _PythonExamples(self, list(X), list(Y))

    def decode_examples(self, X: Any, weights: Vector, threads: int) -> Any:
        """The best output for each input. A subclass need not override it."""
        return [self.decode(x, weights) for x in X]


class _PythonExamples(Examples):
    """The examples of a structure that has only the three methods."""

    def __init__(self, structure: Structure, X: list[Any], Y: list[Any]) -> None:
        self.structure, self.X, self.Y, self.exact = structure, X, Y, bool(structure.exact)
        self.features = Features(np.zeros(1, np.intp), np.empty(0, np.int32), np.empty(0), 1)
        self.seconds = np.full(len(X), costs.PYTHON_DECODER)
        first = structure.joint_feature(X[0], Y[0])
        self.size = int(np.prod(np.shape(first)))
        self.truths = [self._terms(i, y) for i, y in enumerate(Y)]
        if (own := self._loss(0, Y[0])) != 0:
            raise ValueError(f"{type(structure).__name__}.loss gives {own} for the true output. It must give 0.")

    def _terms(self, i: int, y: Any) -> tuple[Indices, Vector]:
        checkpoint()
        feature = self.structure.joint_feature(self.X[i], y)
        if sparse.issparse(feature):
            entries = feature.tocoo()
            places, values = np.ravel_multi_index(entries.coords, entries.shape), entries.data.astype(np.float64)
        else:
            feature = np.asarray(feature, np.float64).ravel()
            values = feature[places := np.flatnonzero(feature)]
        name, size = f"{type(self.structure).__name__}.joint_feature", int(np.prod(feature.shape))
        if size != self.size:
            raise ValueError(f"{name} gives {size} values for example {i}, and {self.size} for the first. Pad them.")
        if not np.isfinite(values).all():
            raise ValueError(f"{name} gives NaN or infinity for example {i}. Its values must be finite numbers.")
        return places - self.size, values

    def _loss(self, i: int, y: Any) -> float:
        loss = float(self.structure.loss(self.Y[i], y))
        if not 0 <= loss < np.inf:
            name = type(self.structure).__name__
            raise ValueError(f"{name}.loss gives {loss} for example {i}. It must be finite, and not negative.")
        return loss

    def planes(self, batch: Indices, weights: Vector, threads: int) -> Planes:
        starts, parts, amounts, losses = [0], [], [], []
        for i in batch.tolist():
            decoded = self.structure.decode(self.X[i], read_only(weights), self.Y[i])
            (own, plus), (other, minus) = self.truths[i], self._terms(i, decoded)
            parts += [own, other]
            amounts += [plus, -minus]
            starts.append(starts[-1] + len(own) + len(other))
            losses.append(self._loss(i, decoded))
        return Planes(np.array(starts), np.concatenate(parts), np.concatenate(amounts), np.array(losses))

    def fingerprints(self) -> list[int]:
        try:
            own = crc32(pickle.dumps((id(type(self.structure)), self.size, vars(self.structure))))
            return [crc32(pickle.dumps(example), own) for example in zip(self.X, self.Y, strict=True)]
        except (pickle.PicklingError, AttributeError, TypeError):
            return []
