"""Counting the duels of a one-vs-one classifier."""

from margrave.arrays import Array, Vector
from margrave.compiled.jit import compiled
from margrave.compiled.lanes import pointer


@compiled
def count_duels(values: Array, row_error: Vector, duel_error: Vector, tallies: Array) -> None:
    """Add up each class's wins, its sure wins, its possible wins and its decision values, for every row.

    `values` has a row for each pair of classes, positive where the first wins. A value is in doubt
    within the product of the two errors. `tallies` has shape (4, classes, rows).
    """
    classes, rows, duel = tallies.shape[1], tallies.shape[2], 0
    table, error, tally = classes * rows, pointer(row_error), pointer(tallies)
    for first in range(classes):
        for second in range(first + 1, classes):
            value, size = pointer(values[duel]), duel_error[duel]
            for side in range(2):
                start, sign = (second if side else first) * rows, 1.0 - 2 * side
                for row in range(rows):
                    tally[start + row] += (value[row] > 0) != side
                for row in range(rows):
                    tally[table + start + row] += sign * value[row] > size * error[row]
                for row in range(rows):
                    tally[2 * table + start + row] += not sign * value[row] < -size * error[row]
                for row in range(rows):
                    tally[3 * table + start + row] += sign * value[row]
            duel += 1
