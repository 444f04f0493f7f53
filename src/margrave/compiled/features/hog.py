"""Histograms of oriented gradients, as Dalal and Triggs (2005) describe them and scikit-image computes them."""

import numpy as np

from margrave.arrays import Array
from margrave.compiled.jit import compiled_sums

BINS = 9
# The most that one bin may hold of a block's length, so that no single strong edge fills it.
CLIP = 0.2
_ANGLES = np.arange(1, BINS) * np.pi / BINS
_COSINES, _SINES = np.cos(_ANGLES).astype(np.float32), np.sin(_ANGLES).astype(np.float32)


@compiled_sums
def oriented_gradients(image: Array, cell: int) -> Array:
    """For each block of 2 × 2 cells, their histograms of unsigned directions, normalised by L2-Hys.

    The sides of `image` are multiples of `cell`.
    """
    height, width = image.shape
    cells = np.zeros((height // cell, width // cell, BINS), np.float32)
    across, sizes, bins = np.zeros(width, np.float32), np.empty(width, np.float32), np.empty(width, np.uint32)
    for y in range(height):
        above, below = (image[y - 1], image[y + 1]) if 0 < y < height - 1 else (image[y], image[y])
        for x in range(width - 2):
            across[x + 1] = image[y, x + 2] - image[y, x]
        for x in range(width):
            # Turned into the upper half plane, a gradient's bin is the number of bins' edges that it has passed.
            down = below[x] - above[x]
            right = across[x] if down > 0 else -across[x] if down < 0 else abs(across[x])
            passed = np.uint32(0)
            for edge in range(BINS - 1):
                passed += np.uint32(abs(down) * _COSINES[edge] > right * _SINES[edge])
            sizes[x], bins[x] = np.sqrt(down * down + right * right), passed
        for column in range(width // cell):
            histogram = cells[y // cell, column]
            for x in range(np.uintp(column * cell), np.uintp((column + 1) * cell)):
                histogram[bins[x]] += sizes[x]
    blocks = np.empty((len(cells) - 1, cells.shape[1] - 1, 4 * BINS), np.float32)
    for row, column in np.ndindex(blocks.shape[:2]):
        block = blocks[row, column]
        for at in range(4 * BINS):
            block[at] = cells[row + at // (2 * BINS), column + at // BINS % 2, at % BINS] / cell**2
        for most in CLIP, 1.0:
            square = 1e-10
            for value in block:
                square += value * value
            for at in range(4 * BINS):
                block[at] = min(block[at] / np.sqrt(square), most)
    return blocks
