"""Embeddings of texts, and the settings of the kernel SVM that is fitted on them."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from margrave.arrays import Array, Rows, Vector
from margrave.estimators.svm import SVM, amended
from margrave.matrices.moments import moments
from margrave.models.calibration import Calibration
from margrave.runtime.progress import counting_bar
from margrave.workflows.embeddings import unit_rows
from margrave.workflows.tables import cells

# The most texts that the search takes, since a kernel fit grows with their square.
SEARCH_TEXTS = 4000
# The slope of the softmax if each class has one text, so that none can be held out. Few-shot fits find about this.
ONE_SHOT_SLOPE = 10.0


def embedded(texts: Sequence[Any], features: Any, verbose: bool = False) -> Array:
    """A row of length 1 for each text. `features` names a network, or is a function from one text to a vector."""
    written = ["" if cells.prose(text) == cells.GAP else _decoded(text) for text in texts]
    with counting_bar("Texts", verbose) as progress:
        if callable(features):
            return unit_rows(([np.ravel(features(text))] for text in written), len(written), "text", progress)
        from margrave.workflows.text.networks import network_named

        # Copies are embedded once, so that they stay equal to the last bit.
        places = {text: place for place, text in enumerate(dict.fromkeys(written))}
        rows = unit_rows(network_named(os.fspath(features)).embed(list(places)), len(places), "text", progress)
    return rows[[places[text] for text in written]]


def network_mark(features: Any) -> Array | None:
    """The fingerprint of the network that `features` names, if it names one."""
    if features is None or callable(features):
        return None
    from margrave.workflows.text.networks import network_named

    return network_named(os.fspath(features)).fingerprint


def total_variance(X: Rows, weights: Vector) -> float:
    """Half the mean squared distance between two rows. Networks differ widely in it, so γ is its inverse."""
    return float(moments(X, weights).variance.sum()) or 1.0


def with_one_shot_calibration(svm: SVM) -> SVM:
    """A calibration that ranks the classes as the SVM does, for a model with nothing held out."""
    slopes = np.full(svm.fitted_.problems, ONE_SHOT_SLOPE)
    return amended(svm, calibration=Calibration("ovr", slopes, np.zeros_like(slopes)))


def _decoded(text: Any) -> str:
    return text.decode(errors="replace") if isinstance(text, bytes) else str(text)
