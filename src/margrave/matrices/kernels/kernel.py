"""A kernel function with its parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from margrave.arrays import Vector

DISTANCE_KERNELS = frozenset({"rbf", "laplacian", "chi2"})
KERNELS_WITH_GAMMA = DISTANCE_KERNELS | {"poly", "sigmoid"}
KERNEL_NAMES = KERNELS_WITH_GAMMA | {"linear", "cosine", "precomputed"}


@dataclass(frozen=True)
class Kernel:
    """One of `KERNEL_NAMES`, or a function from two sets of rows to their kernel matrix."""

    function: str | Callable[[Any, Any], Any]
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0
    # Where the linear kernel measures from, if not zero: K(x, z) = (x − origin) · (z − origin).
    origin: Vector | None = None

    @property
    def name(self) -> str:
        return self.function if isinstance(self.function, str) else "callable"

    @property
    def convex(self) -> bool:
        """Whether the kernel is positive semi-definite. The user's own are, unless their `Gram` shows otherwise."""
        return self.name != "sigmoid" and not (self.name == "poly" and self.degree > 1 and self.coef0 < 0)
