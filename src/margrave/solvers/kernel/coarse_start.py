"""A start from the solution of a sample, which shows for a fraction of a pass where the support vectors will be."""

from collections.abc import Callable

import numpy as np

from margrave.matrices.gram.base import Gram
from margrave.problems.dual import Dual
from margrave.solvers.kernel.iterate import Iterate
from margrave.solvers.kernel.solution import Solution
from margrave.solvers.kernel.start import feasible

# The sample has one row in this many.
STRIDE = 8
# Besides the rows inside the sample's margin, descent starts on this many nearest it for each likely support vector.
NEAREST = 0.7


def coarse_start(gram: Gram, dual: Dual, loose_solution: Callable[[Dual], Solution]) -> Iterate:
    """A first iterate for `dual`.

    A ν problem must start with its sums made up, and the sample says by which rows. Any other starts at zero, and
    the sample says which rows to solve for first, so that most never need a second look.
    """
    found, rows = loose_solution(dual.thinned(STRIDE)), np.ascontiguousarray(dual.rows[:: dual.copies])
    gradient = (gram.float32 or gram).product(rows, found.support, found.coefficients).repeat(dual.copies) + dual.linear
    # Negative where a variable would leave zero.
    slopes = np.where(dual.upper > 0, 1, -1) * (gradient - found.multipliers[0])
    if any(dual.sums):
        return Iterate.near(dual, feasible(dual, None, slopes))
    iterate, nearest = Iterate.near(dual, None), min(int(NEAREST * STRIDE * len(found.support)), len(slopes) - 1)
    iterate.likely = np.zeros(len(iterate.error), bool)
    iterate.likely[: len(slopes)] = slopes <= np.partition(np.abs(slopes), nearest)[nearest]
    return iterate
