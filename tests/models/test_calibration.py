"""The calibration's mathematics, against general-purpose optimisers and known probabilities."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn.calibration import _sigmoid_calibration

from margrave.models.calibration import Calibration, Scores, coupled


def binary(values, labels, weights=None):
    weights = np.ones(len(labels)) if weights is None else weights
    return Calibration.fit("binary", [Scores(np.arange(len(labels)), values)], labels.astype(np.intp), weights)


@pytest.mark.parametrize(("count", "shift"), [(12, 0), (500, 0), (3000, -4)])
def test_the_sigmoid_is_scikit_learn_s(count, shift):
    random = np.random.default_rng(1)
    values, weights = random.normal(size=count), random.integers(1, 4, count).astype(float)
    labels = random.random(count) < expit(2 * values + shift)
    fitted = binary(values, labels, weights)
    expected = _sigmoid_calibration(values, labels, weights)
    assert_allclose([-fitted.slopes[0], -fitted.offsets[0]], expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, -1), (1e9, 0)])
def test_the_units_of_the_scores_do_not_matter(scale, shift):
    values = np.random.default_rng(0).normal(size=200)
    labels, moved = values + np.sin(np.arange(200)) > 0, scale * values + shift
    expected = binary(values, labels).log_probabilities(values)
    assert_allclose(binary(moved, labels).log_probabilities(moved), expected, atol=1e-4)


def test_separated_classes_get_platt_s_targets_and_not_certainty():
    values = np.repeat([-1.0, 1.0], [8, 3])
    chances = np.exp(binary(values, values > 0).log_probabilities(np.array([-1.0, 1.0])))
    assert_allclose(chances[:, 1], [1 / 10, 4 / 5], rtol=1e-6)


@pytest.mark.parametrize("classes", [3, 30])
def test_the_doubt_about_separated_classes_does_not_grow_with_their_number(classes):
    codes, (first, second) = np.arange(classes).repeat(8), np.triu_indices(classes, 1)
    values = 1.0 * (codes == first[:, None]) - (codes == second[:, None])
    scores = [Scores(own.nonzero()[0], own[own != 0]) for own in values]
    chances = np.exp(Calibration.fit("ovo", scores, codes, np.ones(len(codes))).log_probabilities(values.T))
    assert_allclose(chances[np.arange(len(codes)), codes], 9 / 10, atol=0.01)


@pytest.mark.parametrize("sign", [0, -1])
def test_scores_with_no_skill_give_the_class_frequencies(sign):
    labels = np.arange(1000) < 200
    chances = np.exp(binary(sign * labels.astype(float), labels).log_probabilities(np.array([-1.0, 1.0])))
    assert_allclose(chances, [[0.8, 0.2]] * 2, atol=1e-3)


def test_coupling_recovers_probabilities_from_pairs_that_agree():
    truth = np.random.default_rng(0).dirichlet(np.ones(6), 20)
    first, second = np.triu_indices(6, 1)
    assert_allclose(coupled(truth[:, first] / (truth[:, first] + truth[:, second])), truth, atol=1e-12)


def test_coupling_minimises_the_disagreement_of_pairs_that_conflict():
    pairs, (first, second) = np.random.default_rng(0).random(10), np.triu_indices(5, 1)
    best = minimize(
        lambda p: (((1 - pairs) * p[first] - pairs * p[second]) ** 2).sum(),
        np.full(5, 0.2),
        constraints={"type": "eq", "fun": lambda p: p.sum() - 1},
        tol=1e-14,
    )
    assert_allclose(coupled(pairs[None])[0], best.x, atol=1e-6)


def test_one_vs_rest_scores_on_different_scales_become_comparable():
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(20_000, 4)) + [0, 1, -3, 0]
    codes = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    values = logits * [1, 0.5, 2, 1] + [3, 0, -1, 0]
    scores = [Scores(np.arange(len(codes)), column) for column in values.T]
    chances = np.exp(Calibration.fit("ovr", scores, codes, np.ones(len(codes))).log_probabilities(values))
    assert np.abs(chances - softmax(logits, axis=1)).mean() < 0.005
    assert_allclose(chances.mean(axis=0), np.bincount(codes) / len(codes), atol=1e-4)
