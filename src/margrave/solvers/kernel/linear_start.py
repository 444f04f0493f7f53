"""The linear solvers' answer, as a start for the kernel solver, which then certifies it."""

from margrave.arrays import Vector
from margrave.matrices.gram.base import Gram
from margrave.problems.dual import Dual
from margrave.solvers.linear.solve import zero_sum_optimum


def linear_guess(gram: Gram, dual: Dual) -> Vector:
    """A point at or near the optimum of a C-SVC or ε-SVR problem on a linear `gram`."""
    copies = dual.copies
    rows, up, down = dual.rows[::copies], slice(None, None, copies), slice(copies - 1, None, copies)
    targets, epsilon = -(dual.linear[up] + dual.linear[down]) / 2, (dual.linear[up] - dual.linear[down]).mean() / 2
    lower, upper = dual.costs
    bounds, squared = (lower[down].copy(), upper[up].copy()), dual.ridge is not None
    return zero_sum_optimum(gram.features(rows), targets, *bounds, epsilon, gram.threads, squared).repeat(copies)
