"""A row of length 1 for each image: its oriented gradients, a network's embedding, or what a function makes of it."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image

from margrave.arrays import Array
from margrave.compiled.features.hog import oriented_gradients
from margrave.workflows.embeddings import unit_rows
from margrave.workflows.images.pictures import batches

# For HOG, every picture is stretched to a square of this many pixels a side.
SIDE = 56
# The side of a HOG cell, in pixels.
CELL = 8
# Networks take pictures of up to about this side.
NETWORK_SIDE = 512


def features_of(images: Sequence[Any], features: Any, threads: int, progress: Callable[[int, int], None]) -> Array:
    """The rows in float32. Only a few pictures are in memory at a time."""
    return unit_rows(_vectors(images, features, threads), len(images), "image", progress)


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
