"""A piecewise-linear function of each column, and a linear mixing of some columns.

`knots` and `heights` have a row for each column. A cell's position is the number of the knot before it, plus the share
of the way to the next.
"""

from margrave.arrays import Array, Indices
from margrave.compiled.jit import compiled


@compiled
def locate(cells: Array, knots: Array) -> None:
    """Replace each cell by its position. A cell beyond the first or the last knot takes that knot's."""
    for i in range(cells.shape[0]):
        for j in range(cells.shape[1]):
            cell, k = min(max(cells[i, j], knots[j, 0]), knots[j, -1]), 0
            while cell > knots[j, k + 1]:
                k += 1
            width = knots[j, k + 1] - knots[j, k]
            cells[i, j] = k + (cell - knots[j, k]) / width if width > 0 else k


@compiled
def interpolate(positions: Array, heights: Array) -> None:
    """Replace each position by the height there."""
    for i in range(positions.shape[0]):
        for j in range(positions.shape[1]):
            k = min(int(positions[i, j]), heights.shape[1] - 2)
            share = positions[i, j] - k
            positions[i, j] = (1 - share) * heights[j, k] + share * heights[j, k + 1]


@compiled
def add_to_knots(positions: Array, values: Array, sums: Array) -> None:
    """The transpose of `interpolate`: share each value between the knots on either side of its position."""
    for i in range(positions.shape[0]):
        for j in range(positions.shape[1]):
            k = min(int(positions[i, j]), sums.shape[1] - 2)
            share = positions[i, j] - k
            sums[j, k] += (1 - share) * values[i, j]
            sums[j, k + 1] += share * values[i, j]


@compiled
def mix(cells: Array, columns: Indices, mixing: Array, room: Array) -> None:
    """`cells[:, columns] = cells @ mixing`, less any spare rows of `mixing`.

    Unlike BLAS, it gives a row the same bits whatever rows are beside it.
    """
    for i in range(len(cells)):
        room[:] = 0.0
        for j in range(cells.shape[1]):
            cell = cells[i, j]
            if cell != 0:
                for k in range(len(columns)):
                    room[k] += cell * mixing[j, k]
        for k in range(len(columns)):
            cells[i, columns[k]] = room[k]
