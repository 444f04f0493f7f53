"""Classes as LIBSVM and LIBLINEAR order and weigh them."""

from collections.abc import Sequence
from math import prod

import click
import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.io.libsvm.header import are_integers

# More labels than FEW_CLASSES, some with fractions, were meant for a regression.
FEW_CLASSES = 20

# Pairs of a label and a factor on its C, as -w gives them.
Weights = Sequence[tuple[float, float]]


def warn(text: str) -> None:
    click.echo(f"WARNING: {text}", err=True)


def checked_classes(labels: Array, regression_flag: str) -> Vector:
    if len(classes := np.unique(labels)) > FEW_CLASSES and (classes % 1).any():
        raise ValueError(
            f"The labels take {len(classes)} values, with fractions. For regression, pass {regression_flag}."
        )
    return classes


def class_factors(weights: Weights, classes: Vector | None) -> dict[float, float]:
    """Each label's factor on C. A model with no `classes` has nothing to weigh."""
    factors = {label: prod(factor for own, factor in weights if own == label) for label, _ in weights}
    for label in factors:
        if classes is None or label not in classes:
            cause = "is ignored, as weights are for C-SVC" if classes is None else "is not found"
            warn(f"class label {label:g} specified in weight {cause}")
    return {} if classes is None else factors


def ordered_classes(labels: Vector) -> tuple[Array, Indices]:
    """The sorted classes, and the libraries' order: as they first occur, except that +1 comes before a lone −1."""
    classes, firsts = np.unique(labels, return_index=True)
    return classes, np.array([1, 0]) if classes.tolist() == [-1, 1] else firsts.argsort()


def warn_of_fractions(labels: Array | None, library: str) -> None:
    if not are_integers(labels):
        warn(f"{library}'s own tools cannot read this model, as its labels are not 32-bit integers.")
