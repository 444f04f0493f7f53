"""What a fit on all the rows will cost, projected from fits on samples of them.

Only `seconds` comes from the clock. The samples and the recommendation follow a cost model, so they repeat.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import log, sqrt
from time import perf_counter
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_regressor

from margrave.arrays import Array, Indices, Rows
from margrave.estimators.validation.memory import LANDMARK_MATRICES, ROW_BYTES, entries_in
from margrave.models.expansion import Expansion
from margrave.runtime import costs
from margrave.runtime.costs import CALLABLE_ENTRY, FLOP, READ, WORTH_CACHING
from margrave.runtime.memory import cache_bytes
from margrave.runtime.messages import parameter
from margrave.runtime.quiet import quietly
from margrave.workflows.auto.choice import Choice
from margrave.workflows.parts import Parts
from margrave.workflows.splits import stratified_sample

# The largest sample is `SHARE` of the rows, or at least `MIN_ROWS`. Each sample is `GROWTH` times the last.
SHARE = 1 / 8
MIN_ROWS = 1000
GROWTH = 3
# In seconds on one core, by the model: the most work in a sample, and the most that is worth an exact fit.
SAMPLE_WORK = 6.0
EXACT_WORK = 300.0
# The kernel values that an exact fit computes for each row and support vector.
EXACT_PASSES = 3
# The passes of a fit on landmarks, and its operations for each landmark cubed.
LANDMARK_PASSES = 30
LANDMARK_CUBES = 150
# What calibration multiplies the work by. An exact fit's folds start from its solution, and those on landmarks afresh.
CALIBRATION = 3
LANDMARK_CALIBRATION = 6
# A sample with this many rows for each landmark shows what a fit on landmarks takes.
ROWS_EACH = 8
# A linear fit is tried on `LINEAR_SHARE` of the rows. It starts from a sample, so its time grows only as their
# `LINEAR_POWER`.
LINEAR_SHARE = 1 / 30
LINEAR_POWER = 0.8
# The landmarks to recommend, and how many times less work they must be.
LANDMARKS = 2000
SAVING = 3
# On fewer columns than this, a linear fit holds a sample of the rows, and some matrices of columns by columns.
NEWTON_WIDTH = 2000
# An Auto model projects its final fit from this many rows on.
LARGE = 50_000
# On a learned metric, the kernel values of an exact fit for each pair of rows: in a regression; and in each of a
# classifier's problems, times its share of support vectors and times the square of that share.
LEAST_SQUARES_PASSES = 18
HINGE_PASSES = 2.5
HINGE_PAIR_PASSES = 15
# Past `METRIC_EXACT_WORK` seconds it takes `LANDMARKS_PER_ROOT` times the square root of the rows as landmarks. They
# lose little, since the metric has few directions that matter.
METRIC_EXACT_WORK = 20.0
LANDMARKS_PER_ROOT = 4
MAX_METRIC_LANDMARKS = 1400

logger = logging.getLogger("margrave.estimates")


@dataclass(frozen=True, repr=False)
class Estimate:
    """What a fit is expected to take. It prints as a sentence.

    Attributes
    ----------
    seconds : float
        On this machine, as busy as it is now.
    memory : int
        The peak in bytes, besides the data.
    n_support : int
        The support vectors; with `n_landmarks`, the landmarks.
    recommendation : "exact", "landmarks" or "linear"
    n_landmarks : int or None
        How many to use, if landmarks are recommended.
    """

    seconds: float
    memory: int
    n_support: int
    recommendation: str
    n_landmarks: int | None = None

    def __repr__(self) -> str:
        unit, name = (3600, "h") if self.seconds > 5400 else (60, "min") if self.seconds > 90 else (1, "s")
        size = f"{self.memory / 1e9:.1f} GB" if self.memory >= 1e9 else f"{self.memory / 1e6:.0f} MB"
        return (
            f"about {float(f'{self.seconds / unit:.2g}'):g} {name}, {size} and {self.n_support:,} support vectors; "
            f"recommended: {self.recommendation}"
            + f" ({parameter('n_landmarks', self.n_landmarks)})"
            * bool(self.n_landmarks)
        )


@dataclass(frozen=True)
class Pilot:
    """A fit on a sample: the rows, the model that came of them, and the time that it took."""

    rows: Indices
    model: Any
    seconds: float

    @cached_property
    def svm(self) -> Any:
        return Parts.of(self.model, "estimate").svm

    @property
    def support(self) -> int:
        if hasattr(self.svm, "support_"):
            return len(self.svm.support_)
        return len(np.unique(self.svm.dual_coef_.indices)) if hasattr(self.svm, "dual_coef_") else 0

    @property
    def kernel(self) -> Any:
        return getattr(self.svm, "kernel", "linear")

    @property
    def landmarks(self) -> int | None:
        return getattr(self.svm, "n_landmarks", None)

    @property
    def seconds_per_entry(self) -> float:
        if isinstance(model := self.svm.fitted_.decision, Expansion) and model.vectors.shape[0]:
            return model.seconds_per_entry
        return CALLABLE_ENTRY if callable(self.kernel) else READ

    def suffices(self, count: int) -> bool:
        """Whether the next sample would tell too little more about a fit on `count` rows, or cost too much."""
        if self.landmarks:
            return len(self.rows) > ROWS_EACH * self.landmarks
        if self.kernel == "linear":
            return len(self.rows) >= max(LINEAR_SHARE * count, MIN_ROWS)
        return self.work(GROWTH * len(self.rows), GROWTH * self.support, None) > SAMPLE_WORK

    def work(self, count: int, support: float, landmarks: int | None) -> float:
        """The seconds that one core would take on `count` rows, by the model."""
        entry, calibrated = self.seconds_per_entry, getattr(self.svm, "calibration_", None)
        if landmarks is None:
            repeats = CALIBRATION if calibrated else 1
            return 0.0 if self.kernel == "linear" else repeats * EXACT_PASSES * count * support * entry
        repeats, problems = LANDMARK_CALIBRATION if calibrated else 1, len(self.svm.intercept_)
        problems_a_row = len(self.svm.classes_) - 1 if self.svm.fitted_.scheme == "ovo" else problems
        passes = LANDMARK_PASSES * problems_a_row
        return repeats * (passes * count * landmarks * entry + problems * LANDMARK_CUBES * FLOP * landmarks**3)


def pilots_of(fit: Callable[[Indices], Any], strata: Indices) -> tuple[Pilot, Pilot]:
    """The last two of a run of ever larger samples. `fit` gives the model of some of the rows."""
    largest = min(max(int(SHARE * len(strata)), MIN_ROWS), len(strata))
    sizes = [largest, max(largest // GROWTH, 1)]
    while sizes[-1] >= MIN_ROWS:
        sizes.append(sizes[-1] // GROWTH)
    rows = stratified_sample(strata, largest, 0)
    pilots: list[Pilot] = []
    for size in reversed(sizes):
        if len(pilots) > 1 and pilots[-1].suffices(len(strata)):
            break
        if pilots and size < min(ROWS_EACH * (pilots[-1].landmarks or 0), largest):
            continue
        pilot = timed(fit, rows[stratified_sample(strata[rows], size, 0)])
        if not pilots or pilot.seconds > 1.5 * (size / len(pilots[-1].rows)) ** 2 * pilots[-1].seconds:
            pilot = timed(fit, pilot.rows)  # Compiled code was being loaded.
        pilots.append(pilot)
    return pilots[-2], pilots[-1]


def timed(fit: Callable[[Indices], Any], rows: Indices) -> Pilot:
    with quietly():  # They are for the real fit to give.
        start = perf_counter()
        return Pilot(rows, fit(rows), perf_counter() - start)


def projected(small: Pilot, large: Pilot, count: int) -> Estimate:
    """The estimate for `count` rows. It recommends a linear model only to one that is linear already."""
    scale, step = count / len(large.rows), log(len(large.rows) / len(small.rows)) or 1.0
    crowding = float(np.clip(log(max(large.support, 1) / max(small.support, 1)) / step, 0, 1))
    support = min(round(large.support * scale**crowding), large.landmarks or count)
    slowing = log(large.seconds / small.seconds) / step
    if large.landmarks:  # Part of the work does not grow with the rows.
        rank = max(large.support, 1)
        seconds = large.seconds * large.work(count, 0, support) / large.work(len(large.rows), 0, rank)
    elif large.kernel == "linear":
        seconds = large.seconds * scale**LINEAR_POWER
    else:  # In the end the work is rows × support vectors; on the samples it has not yet grown so fast.
        seconds = large.seconds * scale ** ((np.clip(slowing, 1, 2) + 3 * (1 + crowding)) / 4)
    exact = large.work(count, support, None)
    method = "landmarks" if large.landmarks else "linear" if large.kernel == "linear" else "exact"
    if method == "exact" and exact > max(EXACT_WORK, SAVING * large.work(count, 0, LANDMARKS)):
        method = "landmarks"
    landmarks = (large.landmarks or LANDMARKS) if method == "landmarks" else None
    return Estimate(float(seconds), _memory(large, count, support), support, method, landmarks)


def _memory(pilot: Pilot, count: int, support: int) -> int:
    svm = pilot.svm
    problems = len(np.atleast_1d(getattr(svm, "intercept_", 0)))
    rows = 2 * ROW_BYTES * count + 16 * problems * support
    if not hasattr(svm, "support_vectors_"):
        width = svm.n_features_in_
        return rows + 32 * problems * width + (count * width + 100 * width**2 if width < NEWTON_WIDTH else 0)
    vectors, cache = svm.support_vectors_, cache_bytes(svm.cache_size)
    row = (vectors.nnz if sparse.issparse(vectors) else np.size(vectors)) / max(pilot.support, 1)
    if pilot.landmarks:  # A regressor has two variables a row, and calibration has its folds.
        rows *= 2 if is_regressor(svm) or getattr(svm, "calibration_", None) else 1
        return rows + 16 * LANDMARK_MATRICES * support**2 + min(8 * count * support, cache // 8)
    kept = min(
        4 * count * support, cache // min(2 * problems, 8) if pilot.seconds_per_entry > 2 * WORTH_CACHING else 4 << 20
    )
    return int(rows + kept + (4 * count + 8 * support) * row)


def landmarks_on_metric(X: Rows, count: int, classes: int, values: Array | None) -> int | None:
    """The landmarks for a fit on `count` rows like `X` in a learned metric, or None if an exact fit is quick enough.

    A regression has one class. A classifier's decision `values` on any rows show how many will be support vectors.
    """
    entry, problems = costs.kernel_entry(entries_in(X) / X.shape[0], sparse.issparse(X), 4), classes - (classes == 2)
    shares = np.ones(problems) if values is None else (np.abs(values) < 1).mean(axis=1)
    passes = LEAST_SQUARES_PASSES if classes == 1 else (HINGE_PASSES * shares + HINGE_PAIR_PASSES * shares**2).sum()
    landmarks = min(int(LANDMARKS_PER_ROOT * sqrt(count)), MAX_METRIC_LANDMARKS)
    approximate = (
        problems * landmarks * (2 * LANDMARK_PASSES * count * entry + LANDMARK_CUBES * costs.FLOP * landmarks**2)
    )
    return landmarks if passes * count**2 * entry > max(METRIC_EXACT_WORK, approximate) else None


def at_scale(choice: Choice, X: Rows, strata: Indices, fit: Callable[[Indices], Any], undecided: bool) -> Choice:
    """An Auto model's `choice` for its final fit on `X`. `fit` gives the SVM of some of the rows.

    If the use of landmarks is `undecided`, the choice gets them where an exact fit would take too long.
    """
    count, undecided = len(strata), undecided and choice.kernel != "linear"
    if choice.learns_metric and undecided:
        values = None if choice.held_out is None else choice.held_out.values
        return choice.on_landmarks(landmarks_on_metric(X, count, strata.max() + 1, values))
    if count < LARGE or not (undecided or logger.isEnabledFor(logging.INFO)):
        return choice
    found = projected(*pilots_of(fit, strata), count)
    logger.info("final fit on %s rows: %s", f"{count:,}", found, extra={"estimate": found})
    return choice.on_landmarks(found.n_landmarks) if undecided else choice
