"""Examples as the solver sees them, whatever their structure."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from margrave.arrays import Array, Indices, Vector


class Features(NamedTuple):
    """Sparse rows, with no `values` if all are one, and `stride` weights for each column. See
    `compiled.structured.parts`.
    """

    starts: Indices
    columns: Array
    values: Vector
    stride: int


class Planes(NamedTuple):
    """For each example of a batch, the joint feature of its true output less that of a decoded one, and the loss."""

    starts: Indices
    parts: Indices
    amounts: Vector
    losses: Vector

    @staticmethod
    def of(matrix: Array, losses: Vector) -> "Planes":
        """From a dense row for each plane, with a column for each weight."""
        count, size = matrix.shape
        return Planes(np.arange(count + 1) * size, np.tile(np.arange(-size, 0), count), matrix.ravel(), losses)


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
