"""The linear solvers' answer, as a start for the kernel solver, which then certifies it."""

from margrave.arrays import Vector
from margrave.matrices.gram.base import Gram
from margrave.matrices.gram.computed import LinearGram
from margrave.problems.dual import Dual
from margrave.solvers.linear.solve import zero_sum_optimum

# They repay their set-up on so many sparse rows, or on so many dense ones that outnumber the columns so many times.
LEAST_SPARSE, LEAST_DENSE, TALL = 1000, 3000, 20


def linear_guess(gram: Gram, dual: Dual) -> Vector | None:
    """A point at or near the optimum of a C-SVC or ε-SVR problem; None where SMO would be as fast."""
    if not isinstance(gram, LinearGram) or any(dual.sums) or len(dual.rows) < LEAST_SPARSE:
        return None
    copies = dual.copies
    rows, up, down = dual.rows[::copies], slice(None, None, copies), slice(copies - 1, None, copies)
    if len(rows) < (LEAST_SPARSE if gram.layout.sparse else max(LEAST_DENSE, TALL * gram.features)):
        return None
    targets, epsilon = -(dual.linear[up] + dual.linear[down]) / 2, (dual.linear[up] - dual.linear[down]).mean() / 2
    lower, upper = dual.costs
    bounds, squared = (lower[down].copy(), upper[up].copy()), dual.ridge is not None
    return zero_sum_optimum(gram.matrix(rows), targets, *bounds, epsilon, gram.threads, squared).repeat(copies)
