"""Examples as the solver sees them, whatever their structure."""

from abc import ABC, abstractmethod

from margrave.arrays import Indices, Vector
from margrave.compiled.structured.layout import Features, Planes


class Examples(ABC):
    """Inputs with their true outputs."""

    features: Features
    # The number of weights, and how many of the last of them may not be negative.
    size: int
    nonnegative: int = 0
    # Whether `planes` is sure to find the most violated outputs.
    exact: bool = True
    # About how long each example takes to decode.
    seconds: Vector

    def __len__(self) -> int:
        return len(self.seconds)

    @abstractmethod
    def planes(self, batch: Indices, weights: Vector, threads: int) -> Planes:
        """The planes of the outputs whose scores plus losses are highest."""

    @abstractmethod
    def fingerprints(self) -> list[int]:
        """A number for each example, the same in two sets only if its planes are."""
