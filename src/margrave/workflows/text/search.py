"""Choosing a linear model of texts, by approximate fits of all the classes at once in float32."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from margrave.arrays import Array, Indices
from margrave.estimators.linear.classifier import LinearSVC
from margrave.models.calibration import Calibration, Scores
from margrave.runtime.blas import single_threaded_blas
from margrave.runtime.progress import counting_bar
from margrave.runtime.threads import run_all, thread_count
from margrave.solvers.linear.l2.float32_path import float32_path
from margrave.workflows.auto.choice import Choice, beats, cv_results, defined
from margrave.workflows.auto.held_out import HeldOut, by_class, rows_in
from margrave.workflows.auto.selection import Grid, Selection
from margrave.workflows.splits import Split
from margrave.workflows.tables.schema import Readings

# Rows have length 1, so the useful range of C is known. The search goes up from 1, or else down, while that gains.
RISING = (1.0, 3.0, 10.0, 30.0, 100.0)
FALLING = (0.3, 0.1, 0.03)
# The least gain in score for which it goes on, and the fewest texts put right. A larger C slows every later fit.
GAIN = 0.002
GAIN_TEXTS = 2
# Topics show in rare words, which the second power of idf favours. Intents and moods show in common ones too.
POWERS = (1.0, 2.0)
# Other columns lengthen the rows and slow the fits. There may be one for every `TERMS_EACH` terms of a row, up to
# `MAX_OTHERS`.
TERMS_EACH = 10
MAX_OTHERS = 20
# The duality gap of the search's fits, as a share, and the `tol` of the final fit, in percent.
GAP = 0.03
FINAL_TOLERANCE = 0.01


class _Candidate(NamedTuple):
    """Settings with their scores, and their decision values on each split."""

    choice: Choice
    values: list[Array]


class _Scorable(LinearSVC):
    """Takes decision values for rows, so that a scorer can judge them."""

    def decision_values(self, X: Array) -> Array:
        return X[:, 0] if X.shape[1] == 1 else X


def is_mostly_text(readings: Readings) -> bool:
    others = readings.numbers.shape[1] + len(readings.categories)
    terms = sum(one.lengths.mean() for one in readings.texts)
    return bool(readings.texts and others <= min(terms / TERMS_EACH, MAX_OTHERS))


class TextSelection(Selection):
    """The readings are mostly text, and the linear model is a `LinearSVC`."""

    def _is_on_text(self, choice: Choice) -> bool:
        return choice.kernel == "linear" and bool(self.training.readings.texts)

    def _values(self, choice: Choice, count: int, split: Split) -> Array:
        if not self._is_on_text(choice):
            return super()._values(choice, count, split)
        return self._by_class(next(self._path(choice, count, split, [choice.parameters.get("C", 1.0)]))[1], split)

    def _by_class(self, values: Array, split: Split) -> Array:
        strata = self.training.target.strata
        return by_class(values.astype(np.float64), np.unique(strata[split[0]]), strata.max() + 1)

    def _search(self, choice: Choice, grid: Grid | None, splits: list[Split], end: float) -> Choice:
        if not self._is_on_text(choice):
            return super()._search(choice, grid, splits, end)
        given, tried = {name: [value] for name, value in self.fixed.items()} | (grid or {}), list[Choice]()
        rising, falling = (given["C"], ()) if "C" in given else (RISING, FALLING)
        powers, scorer = given.get("idf_power", POWERS), self._search_scorer(splits)
        with counting_bar("Text search", self.verbose) as progress, single_threaded_blas():

            def along(power: float, costs: Sequence[float]) -> Iterator[_Candidate]:
                powered = replace(choice, parameters={"idf_power": power})
                paths = [self._path(powered, rows_in(splits), split, costs) for split in splits]
                for cost in costs:
                    fits = run_all(next, paths, thread_count(self.n_jobs))
                    scores = [self._score(scorer, *fit, test) for fit, (_, test) in zip(fits, splits, strict=True)]
                    parameters = {"C": cost, "idf_power": power}
                    tried.append(replace(choice, parameters=parameters, scores=defined(np.array(scores))))
                    progress(1, 1)
                    yield _Candidate(tried[-1], [values for _, values in fits])

            paths = [along(power, rising) for power in powers]
            firsts = [next(one) for one in paths]
            at = int(self._gains(firsts[-1].choice, firsts[0].choice))
            best = self._furthest(firsts[at], paths[at])
            if best is firsts[at] and tried[-1].score <= best.choice.score:
                best = self._furthest(best, along(powers[at], falling))
            values = [*map(self._by_class, best.values, splits)]
            held_out = HeldOut.of(splits, values, self.training.target, self.divisible)
        on_edge = ("C",) * (bool(falling) and best.choice.parameters["C"] in (RISING[-1], FALLING[-1]))
        return replace(best.choice, held_out=held_out, results=cv_results(tried), on_edge=on_edge)

    def _gains(self, choice: Choice, over: Choice) -> bool:
        least = max(GAIN, GAIN_TEXTS / len(self.training.readings))
        return beats(choice.scores, over.scores) and choice.score - over.score > least

    def _furthest(self, best: _Candidate, onward: Iterator[_Candidate]) -> _Candidate:
        """The last candidate before one that gains too little."""
        for candidate in onward:
            if not self._gains(candidate.choice, best.choice):
                break
            best = candidate
        return best

    def _path(
        self, choice: Choice, count: int, split: Split, costs: Sequence[float]
    ) -> Iterator[tuple[_Scorable, Array]]:
        """For each of `costs`, the held-out rows' values. Terms and their rarity come from the training rows alone."""
        svm, table, train = _Scorable(**self.model(choice, True).get_params()), self.training, split[0]
        codes, weights = svm._targets(table.target.y[train], table.target.weights_of(train) * count / len(train))
        features = table.features(choice, train, spelled=False)
        X, held_out = (features.apply(table.readings[rows]).astype(np.float32, copy=False) for rows in split)
        for values in float32_path(X, codes, len(svm.classes_), weights, costs, held_out, GAP):
            yield svm, values

    def _score(self, scorer: Any, svm: _Scorable, values: Array, rows: Indices) -> float:
        """A score of probabilities gets them by calibrating on the fold itself, which favours no candidate."""
        target = self.training.target
        y, weights = target.y[rows], {} if target.weights is None else {"sample_weight": target.weights[rows]}
        if svm.probability:
            known = np.flatnonzero(np.isin(y, svm.classes_))
            scores, codes = [Scores(known, own[known]) for own in values], svm.classes_.searchsorted(y)
            svm.calibration_ = Calibration.fit("binary" if len(values) == 1 else "ovr", scores, codes, np.ones(len(y)))
        return float(scorer(svm, values.T, y, **weights))
