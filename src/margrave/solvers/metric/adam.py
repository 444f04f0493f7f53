"""Adam (Kingma and Ba, 2015) on one array of parameters."""

import numpy as np

from margrave.arrays import Array

# The shares of the mean gradient and of its mean square that carry over from step to step.
MOMENTUM = 0.8
MEMORY = 0.95


class Adam:
    """The values start at zero, and a Gaussian prior with the precision `prior` holds them near it."""

    def __init__(self, shape: int | tuple[int, ...], rate: float, prior: float = 0.0) -> None:
        self.values, self.mean, self.square = np.zeros(shape), np.zeros(shape), np.zeros(shape)
        self.rate, self.prior, self.steps = rate, prior, 0

    def step(self, gradient: Array | float, pace: float) -> None:
        """Move by about `pace` times the rate.

        Each gradient is measured half against its own size and half against that of the others. Plain Adam would move
        a parameter that hardly matters as fast as one that does.
        """
        gradient = gradient + self.prior * self.values
        squares = np.square(gradient)
        self.steps += 1
        self.mean += (1 - MOMENTUM) * (gradient - self.mean)
        self.square += (1 - MEMORY) * ((squares + squares.sum() / max(np.count_nonzero(squares), 1)) / 2 - self.square)
        size = np.sqrt(self.square / (1 - MEMORY**self.steps)) + 1e-12
        self.values -= pace * self.rate * self.mean / (1 - MOMENTUM**self.steps) / size
