"""Choosing a linear model of texts, by rough fits of all the classes at once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from margrave.arrays import Array, Vector
from margrave.estimators.linear.classifier import LinearSVC
from margrave.models.calibration import Calibration, Scores
from margrave.runtime.blas import single_threaded_blas
from margrave.runtime.progress import counting_bar
from margrave.runtime.threads import run_all, thread_count
from margrave.solvers.linear.l2.float32_path import float32_path
from margrave.workflows.auto.choice import Choice, Contest, beats
from margrave.workflows.splits import Split
from margrave.workflows.tables.encoding import Encoding
from margrave.workflows.tables.schema import Readings

# Rows have length 1, so the useful range of C is known. The search walks up from 1, or else down, while that gains.
RISING, FALLING = (1.0, 3.0, 10.0, 30.0, 100.0), (0.3, 0.1, 0.03)
# The least gain in score for which it goes on, and the fewest texts put right. A larger C slows every later fit.
GAIN, GAIN_TEXTS = 0.002, 2
# Topics show in rare words, which the second power of idf favours. Intents and moods show in common ones too.
POWERS = (1.0, 2.0)
# Once so many texts have been scored, further folds would seldom change a choice.
ENOUGH_TEXTS = 4000
# Other columns lengthen the rows, and slow rough fits. There may be one for so many terms of a row, and so many in all.
TERMS_EACH, MOST_OTHERS = 10, 20
# The duality gap of the fits, as a share.
GAP = 0.03


class Cell(NamedTuple):
    """Settings in the form of `cv_results_`, and their score on each split."""

    settings: dict[str, float]
    scores: Vector


class _Scorable(LinearSVC):
    """Takes decision values for rows, so that a scorer can judge them."""

    def decision_values(self, X: Array) -> Array:
        return X[:, 0] if X.shape[1] == 1 else X


def is_mostly_text(readings: Readings) -> bool:
    others = readings.numbers.shape[1] + len(readings.categories)
    terms = sum(one.lengths.mean() for one in readings.texts)
    return bool(readings.texts and others <= min(terms / TERMS_EACH, MOST_OTHERS))


def enough_splits(splits: list[Split], share: float) -> list[Split]:
    """The first few, given the `share` of the rows that a search takes."""
    scored = share * np.cumsum([len(test) for _, test in splits])
    return splits[: max(int(scored.searchsorted(ENOUGH_TEXTS)) + 1, 2)]


class TextContest(Contest):
    """The readings are mostly text, and the linear model is a `LinearSVC`."""

    def _search(
        self, kernel: str, tame: bool, grid: dict[str, list[float]] | None, splits: list[Split], end: float
    ) -> Choice:
        if kernel != "linear" or not self.readings.texts:
            return super()._search(kernel, tame, grid, splits, end)
        given, cells = {name: [value] for name, value in self.fixed.items()} | (grid or {}), list[Cell]()
        rising, falling = (given["C"], ()) if "C" in given else (RISING, FALLING)
        powers = given.get("idf_power", POWERS)
        with counting_bar("Text search", self.verbose) as progress, single_threaded_blas():

            def walk(power: float, costs: Sequence[float]) -> Iterator[Cell]:
                paths = [self._path(split, tame, power, costs) for split in splits]
                for cost in costs:
                    scores = [self._score(*one) for one in run_all(next, paths, thread_count(self.n_jobs))]
                    cells.append(Cell({"svm__C": cost, "svm__idf_power": power}, np.array(scores)))
                    progress(1, 1)
                    yield cells[-1]

            walks = [walk(power, rising) for power in powers]
            firsts = [next(one) for one in walks]
            at = int(self._gains(firsts[-1], firsts[0]))
            best = self._furthest(firsts[at], walks[at])
            if best is firsts[at] and cells[-1].scores.mean() <= best.scores.mean():
                best = self._furthest(best, walk(powers[at], falling))
        on_edge = ("C",) * (bool(falling) and best.settings["svm__C"] in (RISING[-1], FALLING[-1]))
        choice = Choice.among(kernel, tame, _results([best]), len(splits), [])
        return replace(choice, results=_results(cells), on_edge=on_edge)

    def _gains(self, cell: Cell, over: Cell) -> bool:
        lead = (cell.scores - over.scores).mean()
        return beats(cell.scores, over.scores) and lead > max(GAIN, GAIN_TEXTS / len(self.y))

    def _furthest(self, best: Cell, onward: Iterator[Cell]) -> Cell:
        """The last cell before one that gains too little."""
        for cell in onward:
            if not self._gains(cell, best):
                break
            best = cell
        return best

    def _path(
        self, split: Split, tame: bool, power: float, costs: Sequence[float]
    ) -> Iterator[tuple[_Scorable, Array, Array]]:
        """For each of `costs`, what `_score` takes. Terms and their rarity come from the training rows alone."""
        svm, (train, test) = _Scorable(**self.model("linear").get_params()), split
        given = np.ones(len(train)) if self.weights is None else self.weights[train]
        codes, weights = svm._targets(self.y[train], given)
        encoding = Encoding.learn(self.readings[train], tame, power, spelled=False)
        X, held_out = (encoding.apply(self.readings[rows]).astype(np.float32, copy=False) for rows in split)
        for values in float32_path(X, codes, len(svm.classes_), weights, costs, held_out, GAP):
            yield svm, values, test

    def _score(self, svm: _Scorable, values: Array, rows: Array) -> float:
        """A score of probabilities gets them by calibrating on the fold itself, which favours no cell over another."""
        weights = {} if self.weights is None else {"sample_weight": self.weights[rows]}
        if svm.probability:
            known = np.flatnonzero(np.isin(self.y[rows], svm.classes_))
            scores, codes = [Scores(known, own[known]) for own in values], svm.classes_.searchsorted(self.y[rows])
            svm.calibration_ = Calibration.fit(
                "binary" if len(values) == 1 else "ovr", scores, codes, np.ones(len(rows))
            )
        return float(self.scoring(svm, values.T, self.y[rows], **weights))


def _results(cells: list[Cell]) -> dict[str, Any]:
    """As `cv_results_`, from each cell's parameters and scores."""
    parameters, scores = [one for one, _ in cells], np.array([own for _, own in cells])
    losses = -np.nan_to_num(scores.mean(axis=1), nan=-np.inf)
    return {
        "params": parameters,
        **{f"param_{name}": np.array([one[name] for one in parameters]) for name in parameters[0]},
        **{f"split{split}_test_score": own for split, own in enumerate(scores.T)},
        "mean_test_score": scores.mean(axis=1),
        "std_test_score": scores.std(axis=1),
        "rank_test_score": np.sort(losses).searchsorted(losses) + 1,
    }
