"""Counting the votes of a one-vs-one classifier."""

from typing import Any

from margrave.arrays import Array, Vector
from margrave.compiled.jit import compiled, inner
from margrave.compiled.support.lanes import if_less, load, pointer, store, width, zeros


@inner
def _credit(tally: Any, at: int, table: int, won: Any, sure: Any, possible: Any, lead: Any) -> None:
    store(tally, at, load(tally, at, won) + won)
    store(tally, table + at, load(tally, table + at, won) + sure)
    store(tally, 2 * table + at, load(tally, 2 * table + at, won) + possible)
    store(tally, 3 * table + at, load(tally, 3 * table + at, won) + lead)


@compiled
def count_votes(values: Array, row_error: Vector, pair_error: Vector, tallies: Array) -> None:
    """Add up each class's wins, its sure wins, its possible wins and its decision values, for every row.

    `values` has a row for each pair of classes, positive where the first wins. A value is in doubt
    within the product of the two errors. `tallies` has shape (4, classes, rows), and rows fill whole registers.
    """
    zero, classes, rows = zeros(values, (0,)), tallies.shape[1], tallies.shape[2]
    value, tally, table = pointer(values), pointer(tallies), classes * rows
    for at in range(0, rows, width(zero)):
        pair, error = 0, load(pointer(row_error), at, zero)
        for first in range(classes):
            wins = sure_wins = possible_wins = leads = zero
            for second in range(first + 1, classes):
                lead, doubt = load(value, pair * rows + at, zero), error * pointer(pair_error)[pair]
                won = if_less(0.0, lead, 1.0, zero)
                surely_won, surely_lost = if_less(doubt, lead, 1.0, zero), if_less(lead, zero - doubt, 1.0, zero)
                wins, sure_wins, leads = wins + won, sure_wins + surely_won, leads + lead
                possible_wins = possible_wins + (1.0 - surely_lost)
                _credit(tally, second * rows + at, table, 1.0 - won, surely_lost, 1.0 - surely_won, zero - lead)
                pair += 1
            _credit(tally, first * rows + at, table, wins, sure_wins, possible_wins, leads)
