"""Choosing a model of texts by a short local search."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, ClassVar, NamedTuple

import numpy as np

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.estimators.linear.classifier import LinearSVC
from margrave.models.calibration import Calibration, Scores
from margrave.runtime.blas import single_threaded_blas
from margrave.runtime.progress import counting_bar
from margrave.runtime.quiet import quietly
from margrave.runtime.threads import run_all, thread_count
from margrave.solvers.linear.l2.float32_path import float32_path
from margrave.workflows.auto.choice import Choice, beats, cv_results, defined
from margrave.workflows.auto.held_out import HeldOut, by_class, rows_in
from margrave.workflows.auto.selection import FOLD_TOLERANCE, Grid, Selection
from margrave.workflows.splits import Split
from margrave.workflows.tables.schema import Readings
from margrave.workflows.text.embedding import total_variance
from margrave.workflows.text.held_out import HeldOutLabels, shared_link

# The search goes on only while a step gains `MIN_GAIN` in score, and as much as `MIN_GAIN_TEXTS` texts put right.
MIN_GAIN = 0.002
MIN_GAIN_TEXTS = 2
# Topics show in rare words, which the second power of idf favours. Intents and moods show in common ones too.
IDF_POWERS = (1.0, 2.0)
# The length of a text's terms beside its embedding, in standard deviations of the embeddings.
TERM_WEIGHTS = (0.0, 0.6, 1.2, 2.4)
# Other columns lengthen the rows and slow the fits. There may be one for every `TERMS_EACH` terms of a row, up to
# `MAX_OTHERS`.
TERMS_EACH = 10
MAX_OTHERS = 20
# The duality gap of the search's fits, as a share, and the `tol` of the final fit, in percent.
GAP = 0.03
FINAL_TOLERANCE = 0.01

Settings = dict[str, float]


class _Candidate(NamedTuple):
    """Settings with their scores, and their decision values on each split."""

    choice: Choice
    values: list[Array]


class _Scorable(LinearSVC):
    """Takes decision values for rows, so that a scorer can judge them."""

    def read_targets(self, y: Array, weights: Vector) -> tuple[Array, Array]:
        return self._targets(y, weights)

    def decision_values(self, X: Array) -> Array:
        return X[:, 0] if X.shape[1] == 1 else X


def is_mostly_text(readings: Readings) -> bool:
    others = readings.numbers.shape[1] + len(readings.categories)
    terms = sum(one.lengths.mean() for one in readings.texts)
    return bool(readings.texts and others <= min(terms / TERMS_EACH, MAX_OTHERS))


class TextSelection(Selection):
    """A `LinearSVC` on readings that are mostly text, judged by approximate fits of all the classes at once.

    The search takes each encoding in turn while that gains. Then it raises C while that gains, or else lowers it.
    """

    linear_costs = ()

    KERNEL: ClassVar = "linear"
    # Rows have length 1, so the useful range of C is known.
    RISING: ClassVar[Sequence[float]] = (1.0, 3.0, 10.0, 30.0, 100.0)
    FALLING: ClassVar[Sequence[float]] = (0.3, 0.1, 0.03)

    def _is_on_text(self, choice: Choice) -> bool:
        return choice.kernel == self.KERNEL and bool(self.training.readings.texts)

    def held_out(self, choice: Choice, splits: list[Split]) -> HeldOut:
        if not self._is_on_text(choice):
            return super().held_out(choice, splits)
        paths = [self._path(choice, rows_in(splits), split, [choice.parameters.get("C", 1.0)]) for split in splits]
        with single_threaded_blas():
            return self._collected(splits, [values for _, values in run_all(next, paths, thread_count(self.n_jobs))])

    def _collected(self, splits: list[Split], values: list[Array]) -> HeldOut:
        target, values = self.training.target, [own.astype(np.float64) for own in values]
        if target.y.ndim == 2:
            return HeldOutLabels.of(splits, values, target, self.divisible)
        present = (np.unique(target.strata[train]) for train, _ in splits)
        values = [by_class(own, seen, target.strata.max() + 1) for own, seen in zip(values, present, strict=True)]
        return HeldOut.of(splits, values, target, self.divisible)

    def _search(self, choice: Choice, grid: Grid | None, splits: list[Split], end: float) -> Choice:
        if not self._is_on_text(choice):
            return super()._search(choice, grid, splits, end)
        given, tried = {name: [value] for name, value in self.fixed.items()} | (grid or {}), list[Choice]()
        rising, falling = (given["C"], ()) if "C" in given else (self.RISING, self.FALLING)
        encodings, scorer = self._encodings(given), self._search_scorer(splits)
        with counting_bar("Text search", self.verbose) as progress, single_threaded_blas():

            def along(encoding: Settings, costs: Sequence[float]) -> Iterator[_Candidate]:
                encoded = replace(choice, parameters=encoding)
                paths = [self._path(encoded, rows_in(splits), split, costs) for split in splits]
                for cost in costs:
                    fits = run_all(next, paths, thread_count(self.n_jobs))
                    scores = [self._score(scorer, *fit, test) for fit, (_, test) in zip(fits, splits, strict=True)]
                    tried.append(replace(choice, parameters={"C": cost, **encoding}, scores=defined(np.array(scores))))
                    progress(1, 1)
                    yield _Candidate(tried[-1], [values for _, values in fits])

            paths = [along(encoding, rising) for encoding in encodings]
            first = _last_gain(map(next, paths), self._is_better_encoding)
            at, before = [one is first.choice for one in tried].index(True), len(tried)
            best = _last_gain(chain([first], paths[at]), self._gains)
            if best is first and all(other.score <= best.choice.score for other in tried[before:]):
                best = _last_gain(chain([first], along(encodings[at], falling)), self._gains)
            held_out = self._collected(splits, best.values)
        on_edge = ("C",) * (bool(falling) and best.choice.parameters["C"] in (rising[-1], falling[-1]))
        return replace(best.choice, held_out=held_out, results=cv_results(tried), on_edge=on_edge)

    def _encodings(self, given: Grid) -> list[Settings]:
        return [{"idf_power": power} for power in given.get("idf_power", IDF_POWERS)]

    def _gains(self, choice: Choice, over: Choice) -> bool:
        least = max(MIN_GAIN, MIN_GAIN_TEXTS / len(self.training.readings))
        return beats(choice.scores, over.scores) and choice.score - over.score > least

    def _is_better_encoding(self, choice: Choice, over: Choice) -> bool:
        return self._gains(choice, over)

    def _path(
        self, choice: Choice, count: int, split: Split, costs: Sequence[float]
    ) -> Iterator[tuple[_Scorable, Array]]:
        """For each of `costs`, the held-out rows' values. Terms and their rarity come from the training rows alone."""
        svm, table = _Scorable(**self.model(Choice("linear", {}), True).get_params()), self.training
        y, given = table.target.y[split[0]], table.target.weights_of(split[0]) * count / len(split[0])
        with quietly(UserWarning):  # A few texts of each class are no sign of a regression here.
            codes, weights = svm.read_targets(y, given)
        features = table.features(choice, split[0], spelled=False)
        X, held_out = (features.apply(table.readings[rows]).astype(np.float32, copy=False) for rows in split)
        for values in self._fold_values(X, codes, len(svm.classes_), weights, costs, held_out):
            yield svm, values

    def _fold_values(
        self, X: Rows, codes: Indices, classes: int, weights: Array, costs: Sequence[float], held_out: Rows
    ) -> Iterator[Array]:
        return float32_path(X, codes, classes, weights, costs, held_out, GAP)

    def _score(self, scorer: Any, svm: _Scorable, values: Array, rows: Indices) -> float:
        """A score of probabilities gets them by calibrating on the fold itself, which favours no candidate."""
        target = self.training.target
        y, weights = target.y[rows], {} if target.weights is None else {"sample_weight": target.weights[rows]}
        if svm.probability and y.ndim == 2:
            svm.calibration_ = shared_link(values, y, np.ones(len(y)))
        elif svm.probability:
            known = np.flatnonzero(np.isin(y, svm.classes_))
            scores, codes = [Scores(known, own[known]) for own in values], svm.classes_.searchsorted(y)
            svm.calibration_ = Calibration.fit("binary" if len(values) == 1 else "ovr", scores, codes, np.ones(len(y)))
        return float(scorer(svm, values.T, y, **weights))


class EmbeddingSelection(TextSelection):
    """An `SVC` on the texts' embeddings, joined with their terms where that scores better."""

    KERNEL: ClassVar = "rbf"

    def _encodings(self, given: Grid) -> list[Settings]:
        embeddings = self.training.readings.features
        spread = np.sqrt(total_variance(embeddings, np.ones(len(self.training.readings))))
        power = {"idf_power": given["idf_power"][0]} if "idf_power" in given else {}
        return [{"term_weight": float(f"{weight * spread:.2g}"), **power} for weight in TERM_WEIGHTS]

    def _is_better_encoding(self, choice: Choice, over: Choice) -> bool:
        """Any gain counts. Terms gain more from further texts than embeddings do, and the search may have a sample."""
        return choice.score > over.score

    def _fold_values(
        self, X: Rows, codes: Indices, classes: int, weights: Array, costs: Sequence[float], held_out: Rows
    ) -> Iterator[Array]:
        weights = weights.reshape(len(codes), -1)[:, 0]  # They hold any class weights, and all labels share them.
        svm = self.model(Choice(self.KERNEL, {}), False).set_params(gamma=1 / total_variance(X, weights))
        svm.set_params(class_weight=None, tol=FOLD_TOLERANCE, warm_start=True)
        for cost in costs:
            with quietly(UserWarning):
                svm.set_params(C=cost).fit(X, codes, weights)
            yield svm.decision_values(held_out).reshape(held_out.shape[0], -1).T


def _last_gain(candidates: Iterator[_Candidate], gains: Callable[[Choice, Choice], bool]) -> _Candidate:
    """The last candidate before one that does not gain on it."""
    best = next(candidates)
    for candidate in candidates:
        if not gains(candidate.choice, best.choice):
            break
        best = candidate
    return best
