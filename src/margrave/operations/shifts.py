"""Tests of whether a batch differs from a reference, by enough to matter and by more than chance.

Each gives a `Check`: a p-value that allows for the comparisons made inside it, and the difference in words.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import isnan, log, sqrt

import numpy as np
from scipy import special, stats

from margrave.arrays import Array, Vector
from margrave.compiled.features.summaries import ON_GRID
from margrave.models.drift_reference import Distributions, SortedColumns
from margrave.runtime.messages import listed
from margrave.workflows.tables.cells import GAP

# A mean matters once it moves by this many standard deviations.
LEAST_SHIFT = 0.25
# A share matters once its arcsine (Cohen's h) moves by this: from 50% to 60%, 10% to 17%, or 0 to 1%.
LEAST_H = 0.2
# Sizes matter once their logarithm moves by this.
LEAST_GROWTH = 0.15
# With more rows than this away from a column's common value, that value itself has moved.
MOST_OTHERS = 0.75
# A spread that changes by this factor suggests another unit.
RESCALED = 1.5


@dataclass(frozen=True, order=True)
class Check:
    """The `description` goes after the subject's name. A difference too small to matter has the p-value 1."""

    p_value: float
    description: str = field(default="", compare=False)


SAME = Check(1.0)


def strongest(checks: Sequence[Check]) -> Check:
    """One check for several, by Bonferroni's rule."""
    best = min(checks)
    return Check(min(best.p_value * len(checks), 1.0), best.description)


def share_test(
    old: Vector, old_rows: float, new: Vector, rows: int, nearest: Vector | None = None
) -> tuple[float, int]:
    """Fisher's exact test on each pair of shares: the p-value for them all, and which differs most.

    Whether a share has moved by enough is judged on `nearest`, if that is given.
    """
    moved = np.abs(_angle(new if nearest is None else nearest) - _angle(old))
    if not len(at := np.flatnonzero(moved >= LEAST_H)):
        return 1.0, 0
    before, after, total = np.rint(old[at] * old_rows), np.rint(new[at] * rows), round(old_rows) + rows
    fewer = stats.hypergeom.cdf(after, total, before + after, rows)
    more = stats.hypergeom.sf(after - 1, total, before + after, rows)
    return min(2 * len(old) * float(np.minimum(fewer, more).min()), 1.0), int(moved.argmax())


def _angle(shares: Array) -> Array:
    return 2 * np.arcsin(np.sqrt(np.minimum(shares, 1)))


def share_check(old: float, old_rows: float, new: float, rows: int, description: str) -> Check:
    p_value, _ = share_test(np.array([old]), old_rows, np.array([new]), rows)
    return Check(p_value, f"{description} {against(new, old)}")


def against(new: float, old: float) -> str:
    return f"{new:.1%} of the rows, against {old:.1%} in the reference"


def number_checks(old: Distributions, old_rows: float, columns: Array, in_units: bool) -> Iterator[tuple[Check, Check]]:
    """For each column, a check of its values and one of its gaps. `in_units` says that users know the numbers."""
    numbers = _Numbers(old, old_rows, columns, in_units)
    return ((numbers.values(at), numbers.gaps(at)) for at in range(len(columns)))


class _Numbers:
    """A batch's columns beside the reference's. Each method checks the column `at`."""

    def __init__(self, old: Distributions, old_rows: float, columns: Array, in_units: bool) -> None:
        self.old, self.old_rows, self.in_units = old, old_rows, in_units
        self.new, self.rows = SortedColumns.of(columns), columns.shape[1]
        self.others, self.grains = self.new.off_mode(old.commons, old.steps)
        less, self.below, more = (self.new.below(old.edges + side * old.steps[:, None]) for side in (-1, 0, 1))
        self.nearest = np.clip(old.below, less, more)  # The closest that moving each value by a step brings the shares.

    def gaps(self, at: int) -> Check:
        old, new = self.old.gaps[at], 1 - self.new.counts[at] / self.rows
        return SAME if old == new else share_check(old, self.old_rows, new, self.rows, "has gaps in")

    def values(self, at: int) -> Check:
        old, new = self.old, self.new
        count, old_count = int(new.counts[at]), self.old_rows * (1 - old.gaps[at])
        if min(count, old_count) < 1:
            return SAME
        spread = max(new.spreads[at], old.spreads[at])
        of_mean = _mean_test(new.means[at] - old.means[at], old.steps[at], spread, count, old_count)
        of_shape, edge = share_test(old.below[at], old_count, self.below[at], count, self.nearest[at])
        description = self._description(at, of_mean < 1, edge) if min(of_mean, of_shape) < 1 else ""
        checks = [Check(of_mean, description), Check(of_shape, description)]
        if not isnan(old.commons[at]) and self.others[at, 0] < MOST_OTHERS:
            checks.append(min(self._sizes(at), self._grid(at)))
        return strongest(checks)

    def _description(self, at: int, has_moved: bool, edge: int) -> str:
        old, new = self.old, self.new
        shift, ratio = (new.means[at] - old.means[at]) / old.spreads[at], new.spreads[at] / old.spreads[at]
        has_spreads = old.below[at, 1] + old.below[at, -2] > 0 and new.counts[at] > 1
        rescaled = has_spreads and not 1 / RESCALED < ratio < RESCALED
        if has_moved or rescaled:
            return _moved(shift, ratio if rescaled else None, (old.means[at], new.means[at]) if self.in_units else None)
        return _reshaped(old.below[at, edge], self.below[at, edge], old.edges[at, edge] if self.in_units else None)

    def _sizes(self, at: int) -> Check:
        """For a column that is mostly one value: whether the other values have grown or shrunk."""
        (old_share, old_size, old_spread), (share, size, spread) = self.old.others[at], self.others[at]
        growth, spread = size - old_size, max(spread, old_spread, LEAST_GROWTH / 2)
        p_value = _mean_test(growth, LEAST_GROWTH, spread, share * self.rows, old_share * self.old_rows)
        return Check(p_value, f"is mostly one value, and the others lie {np.exp(growth):.3g} times as far from it")

    def _grid(self, at: int) -> Check:
        """For such a column: whether the other values have left their grid for one that accounts for their growth.

        That tells another unit from a few rows, whose sizes alone could be chance.
        """
        old, (share, size, _) = self.old, self.others[at]
        factor, growth = self.grains[at] / old.grains[at], size - old.others[at, 1]
        if not (abs(log(factor)) >= LEAST_GROWTH and abs(growth - log(factor)) < abs(growth)):
            return SAME
        places, count = (self.new.values[at] - old.commons[at]) / old.grains[at], round(share * self.rows)
        strays = np.count_nonzero(np.abs(places - np.rint(places)) > ON_GRID)
        p_value, _ = share_test(np.zeros(1), old.others[at, 0] * self.old_rows, np.array([strays / count]), count)
        return Check(p_value, f"is mostly one value, and the others go in steps {factor:.3g} times as large")


def _mean_test(difference: float, least: float, spread: float, rows: float, old_rows: float) -> float:
    """A t test. `spread` is the greater of the two, so that a few wild values on either side cannot set it off."""
    if abs(difference) < max(least, LEAST_SHIFT * spread) or min(rows, old_rows) < 2:
        return 1.0
    return 2 * special.stdtr(rows + old_rows - 2, -abs(difference) / spread / sqrt(1 / rows + 1 / old_rows))


def _moved(shift: float, ratio: float | None, means: tuple[float, float] | None) -> str:
    description = f"moved by {shift:+.2f} standard deviations" if abs(shift) < 1e5 else "left its constant value"
    if means is not None:
        description += f", from a mean of {means[0]:.4g} to {means[1]:.4g}"
    if ratio is not None and abs(shift) < 1e5:
        description += f", and its spread is {ratio:.3g} times what it was"
    return description


def _reshaped(old: float, new: float, edge: float | None) -> str:
    side, old, new = ("below", old, new) if old < 0.5 else ("above", 1 - old, 1 - new)
    where = f"at the {'low' if side == 'below' else 'high'} end" if edge is None else f"{side} {edge:.4g}"
    return f"changed shape: it is {where} in {against(new, old)}"


def category_checks(levels: Sequence[str], counts: Vector, found: Counter[str]) -> list[Check]:
    """Checks for unseen categories, for gaps, and for the shares of the rest."""
    rows, total, old = found.total(), counts.sum(), dict(zip(levels, counts.tolist(), strict=True))
    unseen = Counter({level: count for level, count in found.items() if level not in old and level != GAP})
    # Good and Turing: new categories turn up about as often as the reference has ones that occur once.
    expected = counts[counts < 1.5].sum() / total
    p_value, _ = share_test(np.array([expected]), total, np.array([max(unseen.total() / rows, expected)]), rows)
    names = listed([level for level, _ in unseen.most_common()], 3)
    checks = [
        Check(p_value, f"has unseen categories in {unseen.total() / rows:.1%} of the rows: {names}"),
        share_check(old.pop(GAP, 0) / total, total, found[GAP] / rows, rows, "has gaps in"),
    ]
    if old:
        before, after = np.array([*old.values()]) / total, np.array([found[level] for level in old]) / rows
        p_value, at = share_test(before, total, after, rows)
        checks.append(Check(p_value, f"is {[*old][at]!r} in {against(after[at], before[at])}"))
    return checks
