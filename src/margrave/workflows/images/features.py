"""A row of length 1 for each image: its oriented gradients, a network's embedding, or what a function makes of it."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image

from margrave.arrays import Array
from margrave.compiled.features.hog import oriented_gradients
from margrave.workflows.images.pictures import batches

# For HOG, every picture is stretched to a square of this many pixels a side.
SIDE = 56
# The side of a HOG cell, in pixels.
CELL = 8
# Networks take pictures of up to about this side.
NETWORK_SIDE = 512


def features_of(images: Sequence[Any], features: Any, threads: int, progress: Callable[[int, int], None]) -> Array:
    """The rows in float32. Only a few pictures are in memory at a time."""
    progress(len(images), 0)
    rows, filled = np.empty((0, 0), np.float32), 0
    for batch in _vectors(images, features, threads):
        rows = rows if filled else np.empty((len(images), len(batch[0])), np.float32)
        for at, vector in enumerate(batch, filled):
            if len(vector) != rows.shape[1]:
                raise ValueError(
                    f"features gave {rows.shape[1]} numbers for the first image, but {len(vector)} for the one at "
                    f"position {at}. Resize or pool in the function, so that all have as many."
                )
        rows[filled : filled + len(batch)] = _unit(np.array(batch, np.float64), filled)
        filled += len(batch)
        progress(0, len(batch))
    return rows


def _vectors(images: Sequence[Any], features: Any, threads: int) -> Iterator[Any]:
    """The features, a batch of images at a time."""
    if callable(features):  # On one thread, as the function may not be safe on several.
        return batches(images, lambda picture: np.ravel(features(np.array(picture.convert("RGB")))), None, 1)
    if features == "hog":
        return batches(images, hog, 2 * SIDE, threads)
    from margrave.workflows.images.networks import network_named

    network = network_named(os.fspath(features))
    return map(network.embed, batches(images, network.prepare, NETWORK_SIDE, threads))


def hog(picture: Image.Image) -> Array:
    grey = picture.convert("F").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    return oriented_gradients(np.asarray(grey), CELL).ravel()


def _unit(vectors: Array, first: int) -> Array:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    if not (sound := np.isfinite(lengths)).all():
        raise ValueError(f"features gave NaN or infinity for the image at position {first + sound.argmin()}.")
    return vectors / np.where(lengths > 0, lengths, 1)[:, None]
