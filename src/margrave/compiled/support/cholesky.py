"""Cholesky factors of small matrices, held in the lower triangle, for code that cannot call LAPACK."""

from math import hypot, sqrt

from margrave.arrays import Array, Indices
from margrave.compiled.jit import compiled, compiled_sums
from margrave.compiled.support.lanes import pointer


@compiled_sums
def forward(factor: Array, size: int, vector: Array) -> None:
    """Solve L x = vector in place."""
    x = pointer(vector)
    for i in range(size):
        row, remainder = pointer(factor[i]), x[i]
        for j in range(i):
            remainder -= row[j] * x[j]
        x[i] = remainder / row[i]


@compiled_sums
def solve(factor: Array, size: int, vector: Array) -> None:
    """Solve L Lᵀ x = vector in place."""
    forward(factor, size, vector)
    x = pointer(vector)
    for i in range(size - 1, -1, -1):
        row = pointer(factor[i])
        x[i] = solved = x[i] / row[i]
        for j in range(i):
            x[j] -= row[j] * solved


@compiled_sums
def factorise(matrix: Array) -> None:
    """Replace a definite matrix by L. A pivot that is lost in the rounding is raised above it."""
    for i in range(len(matrix)):
        forward(matrix, i, matrix[i])
        row = pointer(matrix[i])
        pivot = row[i]
        for j in range(i):
            pivot -= row[j] * row[j]
        row[i] = sqrt(max(pivot, 1e-14 * abs(row[i])) + 1e-300)


@compiled
def extend(factor: Array, size: int, ridge: float) -> None:
    """Turn row `size` from the matrix's into the factor's, with `ridge` added to the diagonal."""
    row = factor[size]
    forward(factor, size, row)
    pivot = row[size]
    for j in range(size):
        pivot -= row[j] * row[j]
    row[size] = sqrt(max(pivot, 0.0) + ridge + 1e-300)


@compiled
def drop(factor: Array, members: Indices, size: int, removed: int, cosine: Array, sine: Array) -> None:
    """Take place `removed` out of the factor, by Givens rotations, and out of the `members` that its rows stand for."""
    for i in range(removed, size - 1):
        members[i] = members[i + 1]
        old, new = pointer(factor[i + 1]), pointer(factor[i])
        for j in range(removed):
            new[j] = old[j]
        carried = old[removed]
        for j in range(removed, i):
            new[j] = cosine[j] * carried + sine[j] * old[j + 1]
            carried = cosine[j] * old[j + 1] - sine[j] * carried
        new[i] = hypot(carried, old[i + 1])
        cosine[i], sine[i] = carried / new[i], old[i + 1] / new[i]


@compiled
def modify(factor: Array, size: int, scale: float, vector: Array, scratch: Array) -> None:
    """Add scale × vector vectorᵀ to the matrix, by method C1 of Gill, Golub, Murray and Saunders (1974).

    `scratch` has three rows. A matrix that becomes singular keeps a small pivot.
    """
    solved, stretch, mix = pointer(scratch[0]), pointer(scratch[1]), pointer(scratch[2])
    for i in range(size):
        row, rest = pointer(factor[i]), vector[i]
        for j in range(i):
            rest -= solved[j] * row[j]
            row[j] = stretch[j] * row[j] + mix[j] * rest
        solved[i] = rest / row[i]
        stretch[i] = sqrt(max(1 + scale * solved[i] ** 2, 1e-12))
        mix[i], scale, row[i] = scale * solved[i] / stretch[i], scale / stretch[i] ** 2, stretch[i] * row[i]
