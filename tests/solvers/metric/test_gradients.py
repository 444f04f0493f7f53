"""The metric's gradients, against finite differences of a plain NumPy fit."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from margrave.arrays import dense
from margrave.solvers.metric import start
from margrave.solvers.metric.adam import Adam
from margrave.solvers.metric.batch import gradients
from margrave.solvers.metric.losses import SquaredError
from margrave.solvers.metric.parameters import Parameters

random = np.random.default_rng(0)
ROWS, TRAINING = np.arange(80), 50
X = sparse.hstack([random.normal(size=(80, 3)), sparse.eye_array(5).tocsr()[ROWS % 5]], "csr")
Y, WEIGHTS = np.sin(X.toarray()[:, :1] * 2) + (ROWS % 5)[:, None] / 3, random.uniform(0.5, 2, 80)


def validation_loss(parameters, y):
    points = dense(parameters.metric().apply(X))
    kernel, fitted, scored = np.exp(-cdist(points, points[:TRAINING])), slice(TRAINING), slice(TRAINING, None)
    mean = np.average(y[fitted], weights=WEIGHTS[fitted])
    beta = np.linalg.solve(kernel[fitted] + np.diag(parameters.ridge / WEIGHTS[fitted]), y[fitted] - mean)
    return np.log(np.mean(WEIGHTS[scored] * (kernel[scored] @ beta + mean - y[scored]) ** 2)) / 2


@pytest.mark.parametrize("name", ["overall", "log_ridge", "by_column", "by_group", "slopes", "mixing", "codes"])
def test_each_gradient_is_the_slope_of_the_validation_loss(name, monkeypatch):
    monkeypatch.setattr(start, "MAX_DENSE_COLUMNS", 5)
    parameters, loss, found = Parameters(start.plain_metric(X), X, np.r_[0, 1, 2, [3] * 5], None), SquaredError(Y), {}
    parameters.start_mixing(3)
    for part in parameters.mixing, parameters.codes, parameters.by_column:
        part.values += np.random.default_rng(1).normal(0, 0.2, part.values.shape)
    monkeypatch.setattr(Adam, "step", lambda self, gradient, pace: found.update({self: gradient}))
    points, unmixed, present = parameters.forward(ROWS)
    parameters.step(ROWS, unmixed, present, gradients(points, loss.y, WEIGHTS, TRAINING, parameters.ridge, loss), 1)

    part = getattr(parameters, name)
    direction = np.random.default_rng(2).normal(size=part.values.shape) * (
        parameters.bendable if name == "slopes" else 1
    )
    losses, centre = [], part.values.copy()
    for step in -1e-5, 1e-5:
        part.values = centre + step * direction
        losses.append(validation_loss(parameters, loss.y[:, 0]))
    assert np.sum(found[part] * direction) == pytest.approx(np.diff(losses)[0] / 2e-5, rel=0.03, abs=3e-4)


def test_a_column_that_is_its_own_group_shrinks_by_one_step_and_grows_by_two():
    parameters = Parameters(start.plain_metric(X), X, np.r_[0, 1, 2, [3] * 5], None)
    points, unmixed, present = parameters.forward(ROWS)
    pulls = np.where(parameters.groups == 0, -1, 1).astype(np.float32)  # All but the first column should shrink.
    parameters.step(ROWS, unmixed, present, (points * pulls, 0.0), 1)
    assert np.sign(parameters.by_column.values).tolist() == (-pulls).tolist()
    assert np.sign(parameters.by_group.values).tolist() == [1, 0, 0, -1]
