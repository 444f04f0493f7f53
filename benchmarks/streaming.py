"""Races `StreamingSVC` against `SGDClassifier` on the hinge objective at C = 1."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import SGDClassifier

from benchmarks.datasets import Data, standardised, text
from benchmarks.measure import best_time

WORKLOADS = {
    "adult": lambda folder: standardised(folder, "adult"),
    "ijcnn1": lambda folder: standardised(folder, "ijcnn1"),
    "news-20": lambda folder: text(folder, "newsgroups20"),
}
PARTS = (16, 4, 2)  # A stream can also be stopped after one such part of its rows.
PEER_PASSES = (1, 2, 5, 10, 20)


@dataclass(frozen=True)
class Point:
    """A fit's time, and its objective over the exact model's."""

    seconds: float
    objective: float


@dataclass(frozen=True)
class Race:
    """`ours` has points for parts of a pass, and for each number of passes."""

    name: str
    exact_accuracy: float
    five_pass_accuracy: float
    five_passes: Point
    ours: list[Point]
    peer: list[Point]

    @property
    def least_speed_up(self) -> float:
        """Over every objective that the peer reached: its time over the least that we need to match it."""
        return min(
            goal.seconds / min((own.seconds for own in self.ours if own.objective <= goal.objective), default=np.inf)
            for goal in self.peer
        )


def race_streams(name: str, data: Data) -> Race:
    from margrave import LinearSVC, StreamingSVC

    exact = LinearSVC(loss="hinge").fit(data.X, data.y)
    signs = np.where(data.y[:, None] == exact.classes_[-len(exact.coef_) :], 1, -1)

    def point(model: Any, part: int = 1) -> Point:
        X, y = data.X[::part].copy(), data.y[::part].copy()
        seconds, _ = best_time(lambda: model.fit(X, y))
        margins = signs * model.decision_function(data.X).reshape(signs.shape)
        objective = (model.coef_**2).sum() / 2 + np.maximum(1 - margins, 0).sum()
        return Point(seconds, objective / exact.certificate_.objective)

    options = {"alpha": 1 / len(data.y), "tol": None, "n_jobs": -1, "random_state": 0}
    peer = [
        point(SGDClassifier(max_iter=passes, average=average, **options))
        for passes in PEER_PASSES
        for average in (False, True)
    ]
    ours = [point(StreamingSVC(max_iter=1))]
    while len(ours) < 5 or (ours[-1].objective > min(one.objective for one in peer) and len(ours) < max(PEER_PASSES)):
        ours.append(point(StreamingSVC(max_iter=len(ours) + 1)))
    accuracies = (model.score(data.X_test, data.y_test) for model in (exact, StreamingSVC().fit(data.X, data.y)))
    early = [point(StreamingSVC(max_iter=1, n_samples=len(data.y)), part) for part in PARTS]
    return Race(name, *accuracies, ours[4], early + ours, peer)


def measure_streaming(folder: Path) -> list[Race]:
    return [race_streams(name, load(folder)) for name, load in WORKLOADS.items()]
