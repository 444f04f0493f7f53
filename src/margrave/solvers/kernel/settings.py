"""What a caller asks of the kernel solver."""

from dataclasses import dataclass, field
from enum import Enum, auto

from margrave.runtime.memory import Scratch

# A polished solution aims at this share of `tol`.
POLISH = 1e-7
# On a path it aims at this share, which is enough for it to score as its polished fit would.
PATH_POLISH = 1e-3


class Accuracy(Enum):
    """How much of a float32 descent's gradient is recomputed in float64."""

    # Every support vector's, and any other that the worst case of rounding leaves in doubt.
    CERTIFICATE = auto()
    # Only those that decide the violation and the gap, unless rounding would show in the objective.
    VIOLATION = auto()
    # Only those that probable rounding leaves in doubt. It is for models that are only scored.
    SCORES = auto()


@dataclass(frozen=True)
class Settings:
    """When the solver stops, and what it may use on the way. `memory` is in bytes."""

    tol: float
    # The user's limit on SMO steps.
    max_iter: int | None
    shrinking: bool
    memory: int
    # Whether to go far past `tol`, so that equivalent problems agree to many digits.
    polish: bool = False
    # Whether a soft-margin problem's solution is to have its `screening_margins`.
    screening: bool = False
    accuracy: Accuracy = Accuracy.CERTIFICATE
    # Whether the problem is one of many on a regularisation path, each of which starts from the last.
    on_path: bool = False
    scratch: Scratch = field(default_factory=Scratch, repr=False, compare=False)

    @property
    def target(self) -> float:
        """The violation to reach."""
        return self.tol * (PATH_POLISH if self.on_path else POLISH) if self.polish else self.tol
