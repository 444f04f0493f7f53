"""Collapsing a linear kernel's expansion into one vector of weights for each binary problem."""

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled
from margrave.compiled.support.rows import add_rows


@compiled
def fill_weights(
    values: Array, indices: Array | None, starts: Indices, rows: Indices, coefficients: Vector, ends: Indices,
    total: Array, weights: Array,
) -> None:  # fmt: skip
    """Each row of `weights` becomes the compensated sum of the `rows` between two `ends`. `total` is two of zero."""
    for problem in range(len(weights)):
        first, last = ends[problem], ends[problem + 1]
        add_rows(values, indices, starts, rows[first:last], coefficients[first:last], total)
        for feature in range(weights.shape[1]):
            weights[problem, feature] = total[0, feature] + total[1, feature]
            total[0, feature] = total[1, feature] = 0.0
