"""Sets of labels."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.special import xlogy

from margrave.arrays import Array, Indices, Vector, dense
from margrave.compiled.structured import label_trees
from margrave.matrices.canonical import canonical
from margrave.structures.builtin import Builtin, Inputs, matches
from margrave.structures.examples import Examples


class MultiLabel(Builtin):
    """A set of labels for each row, decoded exactly on a tree of label pairs.

    X is a dense or sparse matrix, or a list of rows or feature dicts. Y and the predictions are indicator matrices. The
    tree joins the labels that say most about each other (Chow and Liu's), and `pairs_` lists it. The loss counts wrong
    labels, and the score is the share of rows that are wholly right.

    The weights are a matrix of columns by labels, an intercept for each label, four for each pair, and one for
    the empty set.
    """

    pairs_: Indices
    _constant = True

    @property
    def _stride(self) -> int:
        return len(self.pairs_) + 1

    @property
    def extra_weights(self) -> int:
        return 4 * len(self.pairs_) + 1

    @property
    def weight_layout(self) -> Any:
        return self, self.pairs_.tolist()

    def training_examples(self, X: Any, Y: Any) -> tuple[Self, Examples]:
        return super().training_examples(X, _indicators(Y))

    def learn_outputs(self, labels: Array, count: int) -> None:
        self.pairs_ = _label_tree(labels.reshape(count, -1))

    def read_inputs(self, X: Sequence[Any], learn: bool) -> Inputs:
        if isinstance(X, list) and sparse.issparse(X[0]):
            X = sparse.vstack([canonical(row).reshape(1, -1) for row in X])
        features, (_, count) = self._stack([X], learn)
        return Inputs(features, np.arange(count + 1), np.arange(count + 1) * self._stride)

    def encode_labels(self, labels: Array, inputs: Inputs) -> Indices:
        return _indicators([labels])[0]

    def decode_examples(self, X: Any, weights: Vector, threads: int) -> Any:
        return np.array(super().decode_examples(X, weights, threads), np.intp).reshape(-1, self._stride)

    def decode_batch(self, inputs: Inputs, batch: Indices, weights: Vector, truth: Indices, out: Indices) -> None:
        label_trees.decode(inputs.features, self.pairs_, batch, weights, truth, out)

    def cutting_planes(self, inputs: Inputs, batch: Indices, truth: Indices, decoded: Indices) -> Any:
        return label_trees.planes(self.pairs_, inputs.positions, batch, truth, decoded)

    def score(self, Y: Any, predicted: Any, sample_weight: Any = None) -> float:
        """The share of rows whose labels are all right."""
        sizes, right = matches(_indicators(Y), predicted)
        return float(np.average(right.reshape(len(sizes), -1).all(axis=1), weights=sample_weight))


def _indicators(Y: Any) -> Any:
    ragged = isinstance(Y, list | tuple) and len(set(map(np.shape, Y))) > 1
    matrix = np.asarray([] if ragged else dense(canonical(Y)))
    if matrix.ndim != 2 or not matrix.size or not np.isin(matrix, (0, 1)).all():
        raise ValueError(
            "Y must be a matrix of 0 and 1, with a column for each label. For lists of labels, use "
            "sklearn.preprocessing.MultiLabelBinarizer."
        )
    return matrix.astype(np.intp)


def _label_tree(Y: Indices) -> Indices:
    """The spanning tree of most mutual information, as (parent, child) with parents first."""
    present = sparse.csr_array(Y, dtype=np.float64)
    both, each = (present.T @ present).toarray(), Y.sum(axis=0)
    cells = both, each - both, each[:, None] - both, len(Y) - each - each[:, None] + both
    margins = xlogy(each, each) + xlogy(len(Y) - each, len(Y) - each)
    information = sum(xlogy(cell, cell) for cell in cells) - margins - margins[:, None]
    tree = csgraph.minimum_spanning_tree(np.triu(information.max() + 1 - information, 1))
    order, parents = csgraph.breadth_first_order(tree, 0, directed=False)
    return np.stack([parents[order[1:]], order[1:]], axis=1).astype(np.intp)
