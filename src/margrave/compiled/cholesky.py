"""Cholesky factors of small matrices, held in the lower triangle, for code that cannot call LAPACK."""

from math import sqrt

from margrave.arrays import Array
from margrave.compiled.jit import compiled_sums
from margrave.compiled.lanes import pointer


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
