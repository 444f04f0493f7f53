"""The linear models, on the small problems of `cases`."""

import numpy as np
import pytest
from scipy import sparse

from tests.cases import TARGETS, THREE_CLASSES, TWO_CLASSES, Case

HINGE, L1, CRAMMER_SINGER = ("loss", "hinge"), ("penalty", "l1"), ("multi_class", "crammer_singer")
NOISY_TARGETS = TARGETS + 0.3 * np.random.default_rng(1).normal(size=len(TARGETS))

SUPERVISED = {
    "squared-2": Case("LinearSVC", TWO_CLASSES),
    "squared-3": Case("LinearSVC", THREE_CLASSES),
    "hinge-2": Case("LinearSVC", TWO_CLASSES, (HINGE,)),
    "hinge-3": Case("LinearSVC", THREE_CLASSES, (HINGE,)),
    "l1-2": Case("LinearSVC", TWO_CLASSES, (L1,)),
    "l1-3": Case("LinearSVC", THREE_CLASSES, (L1,)),
    "crammer-singer-2": Case("LinearSVC", TWO_CLASSES, (CRAMMER_SINGER,)),
    "crammer-singer-3": Case("LinearSVC", THREE_CLASSES, (CRAMMER_SINGER,)),
    "tube": Case("LinearSVR", NOISY_TARGETS, (("epsilon", 0.1),)),
    "squared-tube": Case("LinearSVR", NOISY_TARGETS, (("epsilon", 0.1), ("loss", "squared_epsilon_insensitive"))),
}
EXACT = {**SUPERVISED, "one-class": Case("LinearOneClassSVM", None, (("nu", 0.31),))}
STREAMING = {
    "stream-2": Case("StreamingSVC", TWO_CLASSES),
    "stream-3": Case("StreamingSVC", THREE_CLASSES),
    "stream-tube": Case("StreamingSVR", NOISY_TARGETS),
}


def each_of(cases):
    return pytest.mark.parametrize("case", cases.values(), ids=list(cases))


def outputs(model, rows):
    return model.decision_function(rows) if hasattr(model, "decision_function") else model.predict(rows)


def sized(case, rows, seed=0):
    """The case with noisy linear labels or targets for other rows."""
    if case.y is None:
        return case
    random = np.random.default_rng(seed)
    scores = rows @ random.normal(size=rows.shape[1])
    scores = (scores - scores.mean()) / (scores.std() or 1.0) + 0.5 * random.normal(size=len(scores))
    ranks = scores.argsort().argsort()
    y = scores if case.y.dtype.kind == "f" else ranks * len(np.unique(case.y)) // len(ranks)
    return Case(case.name, y, case.params)


def documents(count, words, seed=0):
    """Sparse unit rows in which a few columns are common and most are rare."""
    random = np.random.default_rng(seed)
    columns = (words * random.random((count, 30)) ** 3).astype(np.int32)
    rows = np.arange(count, dtype=np.int32).repeat(30)
    matrix = sparse.csr_array((random.random(columns.size), (rows, columns.ravel())), (count, words))
    return sparse.csr_array(matrix / np.sqrt((matrix * matrix).sum(axis=1))[:, None])


_random = np.random.default_rng(2)
# Between them these reach every method: a sampled start, each kind of Newton system, and coordinate descent.
SHAPES = {
    "tall": 1 + _random.normal(size=(6000, 8)),
    "square": 0.3 + _random.normal(size=(400, 140)),
    "wide": 1 + _random.normal(size=(50, 900)) + _random.normal(size=(50, 1)),
    "text": documents(900, 3000),
    "counts": 6 * documents(4500, 2100),
}
each_shape = pytest.mark.parametrize("rows", SHAPES.values(), ids=list(SHAPES))
