"""Shapley values of a kernel that is a product of one factor for each column."""

import numpy as np

from margrave.arrays import Array, Vector
from margrave.compiled.jit import compiled_sums


@compiled_sums
def add_product_shapley(rows: Array, background: Array, nodes: Vector, weights: Vector, values: Array) -> None:
    """Add to `values[i, j, s]` column j's Shapley value in vector s's kernel, for row i against each background row.

    `rows` and `background` hold the factors a and b by row, column and vector. The value is Owen's integral from 0 to 1
    of (aⱼ − bⱼ) Π (bₖ + t (aₖ − bₖ)) over k ≠ j, for which `nodes` and `weights` are a quadrature rule.
    """
    count, columns, vectors = rows.shape
    earlier, product = np.empty((columns, vectors)), np.empty(vectors)
    for i in range(count):
        for b in range(len(background)):
            for node in range(len(nodes)):
                t = nodes[node]
                product[:] = weights[node]
                for j in range(columns):
                    for s in range(vectors):
                        earlier[j, s] = product[s]
                        product[s] *= background[b, j, s] + t * (rows[i, j, s] - background[b, j, s])
                product[:] = 1.0
                for j in range(columns - 1, -1, -1):
                    own, other, before, out = rows[i, j], background[b, j], earlier[j], values[i, j]
                    for s in range(vectors):
                        change = own[s] - other[s]
                        out[s] += before[s] * product[s] * change
                        product[s] *= other[s] + t * change
