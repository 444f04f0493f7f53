"""What a solver says about its answer: why it stopped, and how near the optimum is."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from math import inf, isnan, nan

# A linear one-class objective can be zero. It counts as at least this share of what the same total of
# coefficients would give on rows that all point the same way, leaving out the huge columns.
ONE_CLASS_FLOOR = 1e-6
# A column is huge if its mean square is over this multiple of the lower quartile of the non-empty columns'.
HUGE_COLUMN = 1e8


class Status(Enum):
    """Why a solver stopped."""

    CONVERGED = auto()
    MAX_ITER = auto()  # The caller's limit on steps.
    ROUNDING = auto()  # Float64 cannot resolve the problem any further.
    STALLED = auto()  # The solver's own limit, which keeps any fit from running for ever.
    COLLAPSED = auto()  # A margin that shrinks to nothing.
    UNBOUNDED = auto()  # A hard margin that no model meets.


@dataclass(frozen=True)
class Certificate:
    """How near a model is to the optimum, in float64.

    Over several binary problems it holds the worst violation, and the sums of the gaps and objectives.

    Attributes
    ----------
    kkt_violation : float
        The largest violation of the optimality conditions. For kernel models it is LIBSVM's stopping measure;
        for linear models, the sum of the violations, which is the duality gap, as a percentage of the objective.
    duality_gap : float
        No model has an objective better than this one's by more than the gap.
    objective : float
        For kernel models, the dual objective with LIBSVM's sign and scale; for linear models, the primal.
    converged : bool
        Whether the violation is within `tol`.
    convex : bool
        False for a kernel that is not positive semi-definite, such as the sigmoid. The certificate then
        shows a stationary point, which need not be the optimum.
    landmarks : int or None
        With `n_landmarks`, how many were used. The certificate is then for the problem with the approximate kernel,
        and says nothing of the exact one.
    exact_decoding : bool
        False for a structured model whose decoder may miss the best output. The objective and the gap then count
        only the outputs that it found, so both may be too low.
    """

    kkt_violation: float
    duality_gap: float
    objective: float
    converged: bool
    convex: bool = True
    landmarks: int | None = None
    exact_decoding: bool = True

    @staticmethod
    def of_gap(gap: float, objective: float, tol: float, floor: float = 0.0) -> "Certificate":
        """A linear model's. As its violation is a percentage, scikit-learn's default `tol` is one part in a million."""
        scale = max(abs(objective), floor)
        violation = float(100 * gap / scale) if scale else (inf if gap else 0.0)
        return Certificate(violation, float(gap), float(objective), converged=violation <= tol)

    @staticmethod
    def combine(parts: Sequence["Certificate"]) -> "Certificate":
        """One certificate for a model made of several binary problems."""
        return Certificate(
            kkt_violation=max(part.kkt_violation for part in parts),
            duality_gap=sum(part.duality_gap for part in parts),
            objective=sum(part.objective for part in parts),
            converged=all(part.converged for part in parts),
            convex=all(part.convex for part in parts),
            landmarks=parts[0].landmarks,
        )

    def __str__(self) -> str:
        if isnan(self.objective):
            return "not certified: the model was imported or compressed"
        reached = "optimal" if self.convex else "a stationary point (the kernel is indefinite)"
        scope = f" for the approximate problem on {self.landmarks} landmarks" if self.landmarks else ""
        scope += "" if self.exact_decoding else " over the outputs that approximate decoding found"
        return (
            f"{reached if self.converged else 'not converged'}{scope}: KKT violation {self.kkt_violation:.3g}, "
            f"duality gap {self.duality_gap:.3g}, objective {self.objective:.8g}"
        )


# The certificate of a model that another library fitted, or that has been compressed.
UNCERTIFIED = Certificate(nan, nan, nan, converged=False)
