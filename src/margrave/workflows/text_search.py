"""Choosing C for texts alone: rough fits of all the classes at once, whose held-out values also calibrate."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import rankdata

from margrave.arrays import Array, Indices
from margrave.estimators.linear.classifier import LinearSVC
from margrave.models.calibration import Scores
from margrave.runtime.progress import counting_bar
from margrave.runtime.threads import run_all, thread_count
from margrave.solvers.linear.rough import rough_path
from margrave.tuning.scoring import Scoring
from margrave.workflows.choice import Choice, Contest, beats
from margrave.workflows.splits import Split

# Rows have length 1, so the useful range is known. The first few are always tried, and the rest while they gain.
COSTS, ALWAYS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0), 4


class _Known(LinearSVC):
    """Takes decision values for rows, so that a scorer can judge them."""

    def _values(self, X: Array) -> Array:
        return X[0] if len(X) == 1 else X.T


class TextContest(Contest):
    """The readings are one column of text, and the model a `LinearSVC`."""

    def _search(
        self, kernel: str, tame: bool, grid: dict[str, list[float]] | None, splits: list[Split], end: float
    ) -> Choice:
        if not Scoring(self.scoring, "raise", False).sees_decisions_only or not self._learns_every_class(splits):
            return super()._search(kernel, tame, grid, splits, end)
        costs, threads = COSTS if grid is None else grid["C"], thread_count(self.n_jobs)
        svm = _Known(**self.model(kernel).get_params())
        paths, values, scores = [self._path(svm, split, costs) for split in splits], [], list[Array]()
        with counting_bar("TextClassifier", self.verbose) as progress:
            while len(scores) < len(costs) and (len(scores) < ALWAYS or beats(scores[-1], scores[-2])):
                progress(1, 0)
                values.append(run_all(next, paths, threads))
                pairs = zip(values[-1], splits, strict=True)
                scores.append(np.array([self._score(svm, own, test) for own, (_, test) in pairs]))
                progress(0, 1)
        choice = Choice.among(kernel, tame, _results(costs, np.array(scores)), len(splits), [])
        rows = np.concatenate([test for _, test in splits])
        if np.bincount(rows).max() > 1:  # A row that is held out twice would count as two.
            return choice
        order, chosen = rows.argsort(), np.hstack(values[costs.index(choice.parameters["C"])])
        return replace(choice, held_out=[Scores(rows[order], own[order]) for own in chosen])

    def _learns_every_class(self, splits: list[Split]) -> bool:
        return all(len(set(self.y[train].tolist())) == len(set(self.y.tolist())) for train, _ in splits)

    def _path(self, svm: _Known, split: Split, costs: Any) -> Iterator[Array]:
        """The held-out values for each of `costs`. Terms and their rarity come from the training rows alone."""
        train, test = (self.readings.texts[0][rows] for rows in split)
        weights = np.ones(len(split[0])) if self.weights is None else self.weights[split[0]]
        codes, weights = svm._targets(self.y[split[0]], weights)
        terms, rarity = train.rarities()
        X, held_out = (side.weighed(terms, np.arange(len(terms)), rarity) for side in (train, test))
        yield from rough_path(X, codes, len(svm.classes_), weights, costs, held_out)

    def _score(self, svm: _Known, values: Array, rows: Indices) -> float:
        weights = {} if self.weights is None else {"sample_weight": self.weights[rows]}
        return float(self.scoring(svm, values, self.y[rows], **weights))


def _results(costs: Any, scores: Array) -> dict[str, Any]:
    """As `cv_results_`, from a row of scores for each of the first `costs`."""
    return {
        "params": [{"svm__C": cost} for cost in costs[: len(scores)]],
        "param_svm__C": np.array(costs[: len(scores)]),
        **{f"split{split}_test_score": own for split, own in enumerate(scores.T)},
        "mean_test_score": scores.mean(axis=1),
        "std_test_score": scores.std(axis=1),
        "rank_test_score": rankdata(-scores.mean(axis=1), "min"),
    }
