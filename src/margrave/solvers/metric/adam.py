"""Adam (Kingma and Ba, 2015) on one array of parameters."""

import numpy as np

from margrave.arrays import Array

# The shares of the mean gradient and of its mean square that carry over from step to step.
MOMENTUM = 0.8
MEMORY = 0.95
# A gradient is measured against its own size, plus this share of the others' mean square. More than that would keep a
# column that was shrunk too early from growing back.
SHARED = 0.01


class Adam:
    """The values start at zero, and a Gaussian prior with the precision `prior` holds them near it."""

    def __init__(self, shape: int | tuple[int, ...], rate: float, prior: float = 0.0) -> None:
        self.values, self.mean, self.square = np.zeros(shape), np.zeros(shape), np.zeros(shape)
        self.rate, self.prior, self.steps = rate, prior, 0

    def step(self, gradient: Array | float, pace: float) -> None:
        """Move by about `pace` times the rate."""
        gradient = gradient + self.prior * self.values
        squares = np.square(gradient)
        self.steps += 1
        self.mean += (1 - MOMENTUM) * (gradient - self.mean)
        self.square += (1 - MEMORY) * (
            squares + SHARED * squares.sum() / max(np.count_nonzero(squares), 1) - self.square
        )
        size = np.sqrt(self.square / (1 - MEMORY**self.steps)) + 1e-12
        self.values -= pace * self.rate * self.mean / (1 - MOMENTUM**self.steps) / size
