"""What a later fit needs of an earlier one in order to start from it."""

from dataclasses import dataclass

from margrave.arrays import Array, Vector
from margrave.problems.merging import Coefficients
from margrave.solvers.kernel.screening import EarlierFit
from margrave.solvers.linear.sgd.pegasos import Stream


@dataclass(frozen=True)
class Start:
    """A kernel fit's solutions. Copies of a row have their coefficient on the first of them."""

    coefficients: Coefficients
    costs: Vector
    # Each ‖w‖².
    quadratics: Vector
    objectives: Vector
    # These two are only for a single problem, and the second only where the rows are the old ones but for a few.
    screening_margins: Array | None = None
    earlier: EarlierFit | None = None


@dataclass(frozen=True)
class StreamState:
    """What `partial_fit` goes on from."""

    stream: Stream
    rows_seen: int
    # A classifier's `classes` argument, and the weight that each class has had.
    declared_classes: Array | None = None
    class_totals: Vector | None = None
