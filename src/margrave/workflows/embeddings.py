"""What the text and image classifiers share when their features come from a network or from the user's function."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from margrave.arrays import Array

# A network is the same one if its fingerprint has moved by less than this fraction of its length.
SAME_NETWORK = 0.01


def unit_rows(batches: Iterable[Any], count: int, noun: str, progress: Callable[[int, int], None]) -> Array:
    """The `count` vectors of these batches as rows of length 1 in float32. `noun` names an input in errors."""
    progress(count, 0)
    rows, filled = np.empty((0, 0), np.float32), 0
    for batch in batches:
        rows = rows if filled else np.empty((count, len(batch[0])), np.float32)
        for at, vector in enumerate(batch, filled):
            if len(vector) != rows.shape[1]:
                raise ValueError(
                    f"features gave {rows.shape[1]} numbers for the first {noun}, but {len(vector)} for the one at "
                    f"position {at}. Resize or pool in the function, so that all have as many."
                )
        vectors = np.array(batch, np.float64)
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        if not (finite := np.isfinite(lengths)).all():
            raise ValueError(f"features gave NaN or infinity for the {noun} at position {filled + finite.argmin()}.")
        rows[filled : filled + len(batch)] = vectors / np.where(lengths > 0, lengths, 1)[:, None]
        filled += len(batch)
        progress(0, len(batch))
    return rows


def is_same_network(now: Array | None, then: Array | None) -> bool:
    """Whether two fingerprints agree. None stands for features that come from no network."""
    if now is None or then is None:
        return now is then
    return now.shape == then.shape and bool(np.linalg.norm(now - then) <= SAME_NETWORK * np.linalg.norm(then))


def other_features(features: Any, noun: str) -> ValueError:
    return ValueError(
        f"features={features!r} does not give the features that the model was fitted on. Use the same network "
        f"or function on the same kind of {noun}s, or fit again."
    )
