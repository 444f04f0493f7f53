"""Learning a metric by stochastic gradient descent on the validation loss of small least-squares SVMs.

Each step takes a neighbourhood of rows, fits exp(−‖x − z‖) to one part of it, and scores the other part. A
neighbourhood shows the fine structure that a fit on all the rows will see, which a random batch of the same size does
not. Every row is scored in some step, so the metric can still overfit them, which its priors hold back.
"""

from dataclasses import dataclass

import numpy as np

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.matrices.metric import Metric
from margrave.runtime.blas import single_threaded_blas
from margrave.runtime.threads import checkpoint
from margrave.solvers.metric.batch import gradients
from margrave.solvers.metric.losses import Loss
from margrave.solvers.metric.parameters import Parameters
from margrave.solvers.metric.start import plain_metric

# The most rows on each side of a batch. A step costs their square, and more steps gain more than larger ones do.
BATCH_SIDE = 256
# The share of the rows that may be fitted in a step. The others may be scored.
TRAINING_SHARE = 0.6
# Batches are drawn from neighbourhoods of these sizes in turn. The first is as dense as the table itself.
NEIGHBOURHOODS = (520, 1000)
# Neighbours are found on this many of the widest columns, whose warped values are renewed every `RENEWAL` steps.
SEARCH_COLUMNS = 24
RENEWAL = 12
# The share of the steps that pass before the mixing starts, and the share over which the steps shrink at the end.
MIXING_START = 0.25
COOLING = 0.4


@dataclass(frozen=True)
class LearnedMetric:
    metric: Metric
    # What a least-squares SVM should add to the kernel's diagonal for a row of weight 1.
    ridge: float
    # Each column's share in the distances.
    importances: Vector


@single_threaded_blas()
def learn_metric(
    X: Rows,
    loss: Loss,
    weights: Vector,
    row_groups: Indices,
    column_groups: Indices,
    ridge: float | None,
    rank: int,
    steps: int,
    random: np.random.Generator,
) -> LearnedMetric:
    """Rows with the same number in `row_groups` are never on both sides of a batch. There are two groups at least.

    The weights are positive with a mean of 1. A `ridge` of None is learned too.
    """
    parameters = Parameters(plain_metric(X), X, column_groups, ridge)
    # Rows with unusual targets are more often the centre of a batch, or a rare class would seldom be seen.
    appeal = weights * (loss.surprise + 1e-9)
    for step, centre in enumerate(random.choice(len(weights), steps, p=appeal / appeal.sum())):
        checkpoint()
        if step == int(MIXING_START * steps):
            parameters.start_mixing(rank)
        if step % RENEWAL == 0:
            places = parameters.warped(slice(None), parameters.widest(SEARCH_COLUMNS))
            lengths = np.einsum("ij,ij->i", places, places)
        size = NEIGHBOURHOODS[step % len(NEIGHBOURHOODS)]
        training, validation = _batch(lengths - 2 * (places @ places[centre]), size, row_groups, random)
        rows = np.r_[training, validation]
        points, unmixed, present = parameters.forward(rows)
        if found := gradients(points, loss.targets(rows), weights[rows], len(training), parameters.ridge, loss):
            parameters.step(rows, unmixed, present, found, min(1.0, (1 - step / steps) / COOLING + 0.05))
    return LearnedMetric(parameters.metric(), parameters.ridge, parameters.importances())


def _batch(distances: Array, size: int, groups: Indices, random: np.random.Generator) -> tuple[Indices, Indices]:
    """Rows to fit and rows to score, from different groups, among the `size` at the smallest `distances`."""
    count = groups.max() + 1
    trains = (random.permutation(count) < min(round(TRAINING_SHARE * count), count - 1))[groups]

    def drawn(rows: Indices) -> Indices:
        # Both sides reach equally far, so that the scored rows lie among the fitted ones.
        most = max(int(size * len(rows) / len(groups)), BATCH_SIDE)
        near = rows[np.argpartition(distances[rows], most)[:most]] if len(rows) > most else rows
        return random.permutation(near)[:BATCH_SIDE]

    return drawn(np.flatnonzero(trains)), drawn(np.flatnonzero(~trains))
