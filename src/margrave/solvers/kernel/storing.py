"""Whether to compute all of a kernel matrix before solving on it.

By symmetry the whole in float64 costs what it does in float32, and leaves no rounding to check afterwards. That pays
where entries are costly and most rows will be support vectors.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from margrave.matrices.gram.base import COSTLY
from margrave.matrices.gram.computed import ComputedGram, LinearGram
from margrave.problems.dual import Dual
from margrave.solvers.kernel.decomposition import SMALL, Settings, solve

# The most of the memory that the matrix may take.
SHARE = 0.25
# Several problems need most of it on up to so many rows for each column. So may one, on up to so many.
ROWS_EACH, MOST_ROWS_EACH = 2, 8
# For one problem, a matrix of more than so many seconds waits for a trial on one in so many rows, to this tolerance.
BRIEF, STRIDE, ROUGH = 8e-3, 8, 0.1
# The share of the trial's rows that must be support vectors.
CROWDED = 0.65


def repays_storing(gram: ComputedGram, problems: Sequence[Callable[[], Dual]], settings: Settings) -> bool:
    count = gram.size
    if gram.seconds_per_entry <= COSTLY or gram.on_demand(count) or 8 * count**2 > SHARE * settings.memory:
        return False
    if isinstance(gram, LinearGram) and gram.layout.sparse:  # Its sums through the weights are cheaper still.
        return False
    if len(problems) > 1 or count**2 * gram.seconds_per_entry < BRIEF or count <= SMALL:
        return count <= max(ROWS_EACH * gram.features, SMALL)
    if count > MOST_ROWS_EACH * gram.features or (dual := problems[0]()).hard or 2 * len(dual.rows) < count:
        return False
    trial = dual.thinned(STRIDE)
    found = solve(gram, trial, replace(settings, tol=ROUGH, polish=False, clearance=False, exact_objective=False))
    return len(found.support) * trial.copies > CROWDED * len(trial.rows)
