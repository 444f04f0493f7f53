"""A kernel function with its parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from margrave.arrays import Vector
from margrave.matrices.kernels.table import KERNELS, KernelType

KERNELS_WITH_GAMMA = frozenset(name for name, row in KERNELS.items() if row.gamma_power)
NON_NEGATIVE_KERNELS = tuple(name for name, row in KERNELS.items() if row.non_negative)
BIT_KERNELS = tuple(name for name, row in KERNELS.items() if row.packs_bits)
KERNEL_NAMES = frozenset({*KERNELS, "precomputed"})


@dataclass(frozen=True)
class Kernel:
    """One of `KERNEL_NAMES`, or a function from two sets of rows to their kernel matrix."""

    function: str | Callable[[Any, Any], Any]
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0
    # Where the linear kernel measures from, if not zero: K(x, z) = (x − origin) · (z − origin).
    origin: Vector | None = None

    def __post_init__(self) -> None:
        if not callable(self.function) and self.function not in KERNEL_NAMES:
            raise ValueError(f"There is no kernel named {self.function!r}. Use one of {sorted(KERNEL_NAMES)}.")

    @property
    def name(self) -> str:
        return self.function if isinstance(self.function, str) else "callable"

    @property
    def type(self) -> KernelType:
        """A built-in kernel's row of the table."""
        return KERNELS[self.name]

    @property
    def convex(self) -> bool:
        """Whether the kernel is positive semi-definite. The user's own are, unless their `Gram` shows otherwise."""
        return self.name not in KERNELS or self.type.link.is_convex(self.degree, self.coef0)
