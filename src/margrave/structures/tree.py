"""Dependency trees."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.structured import arborescences
from margrave.structures.builtin import Builtin, Inputs
from margrave.structures.columns import offsets


class Tree(Builtin):
    """A head for each word, decoded exactly as the maximum spanning tree with one root. Arcs may cross.

    Heads count from 1, as in CoNLL-U, and the root's is 0. For n words, an input is an array of shape
    (n, n + 1, features), indexed by word and then by head; or those n(n + 1) rows in that order, as a sparse matrix or
    a list of feature dicts. A word's arc from itself is ignored. The loss counts wrong heads.

    There is a weight for each feature.
    """

    @property
    def _stride(self) -> int:
        return 1

    def learn_outputs(self, labels: Array, count: int) -> None:
        """Heads are their own codes."""

    def read_inputs(self, X: Sequence[Any], learn: bool) -> Inputs:
        features, rows = self._stack(list(map(_arcs, X)), learn)
        arcs = np.diff(rows)
        words = np.sqrt(arcs).astype(np.intp)
        for i in np.flatnonzero(words * (words + 1) != arcs):
            raise ValueError(
                f"Example {i} has {arcs[i]} arcs, but n words need n(n + 1): for each word, its arcs from the root "
                "and from every word."
            )
        return Inputs(features, rows, offsets(words))

    def encode_labels(self, labels: Array, inputs: Inputs) -> Indices:
        if labels.dtype.kind not in "iuf" or (labels % 1 != 0).any():
            raise ValueError(f"Heads must be whole numbers, but these begin {labels[:5].tolist()}.")
        heads = labels.astype(np.intp)
        for i, own in enumerate(self._outputs(heads, inputs)):
            if fault := tree_fault(own):
                raise ValueError(f"Example {i} has {fault}. Words count from 1, and just one has the head 0.")
        return heads

    def decode_batch(self, inputs: Inputs, batch: Indices, weights: Vector, truth: Indices, out: Indices) -> None:
        arborescences.decode(inputs.features, inputs.positions, inputs.rows, batch, weights, truth, out)

    def cutting_planes(self, inputs: Inputs, batch: Indices, truth: Indices, decoded: Indices) -> Any:
        return arborescences.planes(inputs.positions, inputs.rows, batch, truth, decoded)


def _arcs(x: Any) -> Any:
    """An example with a row for each arc."""
    if isinstance(x, list) and x and isinstance(x[0], list) and x[0] and isinstance(x[0][0], Mapping):
        return [arc for word in x for arc in word]
    if isinstance(x, list | np.ndarray) and np.ndim(x) == 3:
        words, heads, width = np.shape(x)
        if heads != words + 1:
            raise ValueError(f"An example has shape {np.shape(x)}, but n words need (n, n + 1, features).")
        return np.reshape(x, (words * heads, width))
    return x


def tree_fault(heads: Any) -> str | None:
    """What keeps these heads from being a tree with one root."""
    above = np.array([0, *heads])
    if not 0 <= above.min() <= above.max() < len(above):
        return "a head that is not one of its words"
    if (roots := np.count_nonzero(above == 0) - 1) != min(len(heads), 1):
        return f"{roots} roots"
    for _ in range(len(above).bit_length()):
        above = above[above]
    return "a cycle" if above.any() else None
