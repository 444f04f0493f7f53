"""Labels on the nodes of a graph, or on the pixels of an image."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Vector, dense
from margrave.compiled.structured import potts
from margrave.matrices.canonical import canonical
from margrave.runtime import costs
from margrave.runtime.threads import checkpoint
from margrave.structures.builtin import Builtin, Inputs
from margrave.structures.columns import offsets

_CYCLES = 8  # The most times that each label is expanded. Two or three are usual.


class Graph(Builtin):
    """A label for each node, where an edge has a cost if it joins different labels.

    An input is `(features, edges)` or `(features, edges, edge_features)`. `features` has a row for each node, as for
    `Chain`, and `edges` a pair of node numbers for each edge. An edge's cost is a weighted sum of its features, by
    default a single 1. Neither they nor their weights may be negative, so a graph cut decodes two labels exactly.
    More labels are decoded approximately, by expansion moves. The loss counts wrong labels.

    The weights are a matrix of columns by labels, an intercept for each label, and one for each edge feature.
    """

    edge_width_: int
    _constant = True

    @property
    def extra_weights(self) -> int:
        return self.edge_width_

    def learn_outputs(self, labels: Array, count: int) -> None:
        super().learn_outputs(labels, count)
        self.exact = len(self.classes_) == 2

    def read_inputs(self, X: Sequence[Any], learn: bool) -> Inputs:
        if not all(isinstance(x, tuple | list) and len(x) in (2, 3) for x in X):
            raise TypeError("Each example of a Graph must be (features, edges) or (features, edges, edge_features).")
        features, rows = self._stack([x[0] for x in X], learn)
        ends, edge_costs = zip(*(_edges(i, rows[i + 1] - rows[i], *x[1:]) for i, x in enumerate(X)), strict=True)
        widths = [own.shape[1] for own in edge_costs if len(own)]
        if learn:
            self.edge_width_ = widths[0] if widths else 1
        for width in set(widths) - {self.edge_width_}:
            raise ValueError(f"An example has {width} features for each edge, but the model's have {self.edge_width_}.")
        joined = np.concatenate([own.reshape(-1, self.edge_width_) for own in edge_costs])
        return Inputs(features, rows, rows, (offsets(list(map(len, ends))), np.concatenate(ends), joined))

    def decode_batch(self, inputs: Inputs, batch: Indices, weights: Vector, truth: Indices, out: Indices) -> None:
        (starts, ends, features), rates, classes = (
            inputs.graph,
            weights[len(weights) - self.extra_weights :],
            self._stride,
        )
        if (rates < 0).any():
            raise ValueError(f"The edges' weights are {rates.tolist()}, but a graph cut needs them not to be negative.")
        for i in batch.tolist():
            first, last, edges = inputs.rows[i], inputs.rows[i + 1], slice(starts[i], starts[i + 1])
            scores, labels = potts.node_scores(inputs.features, first, last, weights, truth), out[first:last]
            edge_costs, settled = features[edges] @ rates, 0
            # From all zeros, the one move to label 1 reaches any labelling of two.
            labels[:] = 0 if classes == 2 else scores.argmax(axis=1)
            for move in range(1, 2 if classes == 2 else _CYCLES * classes):
                checkpoint()
                settled = 1 if potts.expand(scores, ends[edges], edge_costs, move % classes, labels) else settled + 1
                if settled == classes:
                    break

    def cutting_planes(self, inputs: Inputs, batch: Indices, truth: Indices, decoded: Indices) -> Any:
        return potts.planes(self._stride, inputs.positions, inputs.graph, batch, truth, decoded)

    def decoding_seconds(self, inputs: Inputs) -> Vector:
        cuts = 1 if self.exact else 3 * self._stride
        return super().decoding_seconds(inputs) + cuts * (costs.CUT_CALL + costs.CUT_EDGE * np.diff(inputs.graph[0]))


class Grid(Graph):
    """A label for each pixel: the `Graph` that joins each to its four neighbours.

    An input is an array of shape (height, width) or (height, width, features), and an output has shape (height, width).
    An edge has two features: 1, and exp(−d² / 2m), where d is the distance between its pixels' features and m the mean
    of d² over the image. The second lets boundaries follow contrast.
    """

    def read_inputs(self, X: Sequence[Any], learn: bool) -> Inputs:
        images = list(map(np.asarray, X))
        for i, image in enumerate(images):
            if image.ndim not in (2, 3) or image.dtype.kind not in "biuf" or not image.size:
                raise ValueError(
                    f"Example {i} has shape {image.shape} and type {image.dtype}. X must be a list of images: numbers "
                    "of shape (height, width) or (height, width, features)."
                )
        inputs = super().read_inputs(list(map(_lattice, images)), learn)
        return replace(inputs, shapes=[image.shape[:2] for image in images])


def _lattice(image: Array) -> tuple[Array, Array, Array]:
    checkpoint()
    nodes = np.arange(image.shape[0] * image.shape[1]).reshape(image.shape[:2])
    pixels = image.reshape(*nodes.shape, -1).astype(np.float64)
    ends = [np.stack([lines[:, :-1], lines[:, 1:]], axis=2).reshape(-1, 2) for lines in (nodes, nodes.T)]
    with np.errstate(all="ignore"):  # Pixels that are not finite are refused as features.
        steps = [np.square(np.diff(lines, axis=1)).sum(axis=2).ravel() for lines in (pixels, pixels.swapaxes(0, 1))]
        squares = np.concatenate(steps)
        likeness = np.exp(-squares * (len(squares) / (2 * squares.sum() or 1.0)))
    return pixels.reshape(nodes.size, -1), np.concatenate(ends), np.stack([np.ones_like(likeness), likeness], axis=1)


def _edges(i: int, nodes: int, edges: Any, features: Any = None) -> tuple[Indices, Array]:
    """The checked ends and features of an example's edges."""
    if sparse.issparse(edges):
        raise TypeError(f"Example {i} has a matrix for its edges. Give pairs: np.transpose(sparse.triu(A).nonzero()).")
    ends = np.asarray(edges) if len(edges) else np.empty((0, 2), np.intp)
    if ends.ndim != 2 or ends.shape[1] != 2 or ends.dtype.kind not in "iu":
        raise ValueError(f"Example {i} has edges of shape {ends.shape} and type {ends.dtype}. Give pairs of integers.")
    if len(outside := ends[(ends < 0) | (ends >= nodes)]):
        raise ValueError(f"Example {i} has an edge to node {outside[0]}, but its nodes are 0 to {nodes - 1}.")
    features = dense(canonical(features))
    values = np.ones(len(ends)) if features is None else np.asarray(features, np.float64)
    values = values[:, None] if values.ndim == 1 else values
    if values.ndim != 2 or len(values) != len(ends) or (len(ends) and not values.size):
        raise ValueError(f"Example {i} has {len(ends)} edges, but edge features of shape {values.shape}.")
    if not ((values >= 0) & (values < np.inf)).all():
        raise ValueError(
            f"Example {i} has an edge feature that is negative or not finite. Use similarities, from 0 up."
        )
    return np.ascontiguousarray(ends, np.intp), values
