"""Sums and copies of kernel values that are already in memory."""

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled
from margrave.compiled.support.lanes import pointer


@compiled
def add_stored(matrix: Array, rows: Indices, columns: Indices, coefficients: Vector, out: Vector) -> None:
    """`out += coefficients @ matrix[columns][:, rows]`. Four columns are read at once, which keeps memory busy."""
    row, result, last = pointer(rows), pointer(out), len(columns) - 1
    run = 0  # The first `run` rows are neighbours, and need no look-up.
    while run < len(rows) and row[run] == row[0] + run:
        run += 1
    for at in range(0, len(columns), 4):
        first = row[0]
        a, b = pointer(matrix[columns[at]]), pointer(matrix[columns[min(at + 1, last)]])
        c, d = pointer(matrix[columns[min(at + 2, last)]]), pointer(matrix[columns[min(at + 3, last)]])
        p, q = coefficients[at], coefficients[at + 1] if at + 1 <= last else 0.0
        r, s = coefficients[at + 2] if at + 2 <= last else 0.0, coefficients[at + 3] if at + 3 <= last else 0.0
        for place in range(run):
            i = first + place
            result[place] = result[place] + p * a[i] + q * b[i] + r * c[i] + s * d[i]
        for place in range(run, len(rows)):
            i = row[place]
            result[place] = result[place] + p * a[i] + q * b[i] + r * c[i] + s * d[i]


@compiled
def fill_stored(matrix: Array, rows: Indices, columns: Indices, out: Array) -> None:
    """`out[:] = matrix[columns][:, rows]`, passing over columns that are negative."""
    row = pointer(rows)
    for position in range(len(columns)):
        if columns[position] >= 0:
            source, result = pointer(matrix[columns[position]]), pointer(out[position])
            for place in range(len(rows)):
                result[place] = source[row[place]]
