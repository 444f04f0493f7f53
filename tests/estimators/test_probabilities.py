"""`probability=True`, against true probabilities and against folds fitted one by one."""

import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn import svm
from sklearn.calibration import _sigmoid_calibration
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import rbf_kernel

from margrave import SVC, LinearSVC, NuSVC
from margrave.estimators.kernel.held_out import folds_of
from margrave.problems.merging import Merger

KINDS = {
    "svc": SVC,
    "svc-ovr": partial(SVC, multi_class="ovr"),
    "svc-linear": partial(SVC, kernel="linear"),
    "nu": partial(NuSVC, nu=0.6, gamma=0.2),
    "linear": LinearSVC,
    "linear-hinge": partial(LinearSVC, loss="hinge"),
    "linear-l1": partial(LinearSVC, penalty="l1"),
    "crammer-singer": partial(LinearSVC, multi_class="crammer_singer"),
}
every_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


def mixture(count, priors, seed=0):
    """Gaussian classes, with each row's true probabilities."""
    random = np.random.default_rng(seed)
    centres = 1.8 * np.eye(len(priors), 3)
    y = random.choice(len(priors), count, p=priors)
    X = centres[y] + random.normal(size=(count, 3))
    return X, y, softmax(X @ centres.T + np.log(priors), axis=1)


@every_kind
@pytest.mark.parametrize("priors", [[0.9, 0.1], [0.7, 0.2, 0.1]], ids=["two", "three"])
def test_probabilities_are_the_true_ones_whatever_the_class_weights(kind, priors):
    (X, y, _), (new, _, truth) = mixture(1500, priors), mixture(2000, priors, seed=1)
    plain, model = (kind(class_weight="balanced", probability=asked).fit(X, y) for asked in (False, True))
    chances = model.predict_proba(new)
    assert_allclose(chances.sum(axis=1), 1)
    assert_allclose(chances.mean(axis=0), priors, atol=0.025)
    assert np.abs(chances - truth).mean() < 0.07
    assert_allclose(np.exp(model.predict_log_proba(new)), chances)
    assert_array_equal(model.decision_function(new), plain.decision_function(new))
    assert_array_equal(model.predict(new), plain.predict(new))


@pytest.mark.parametrize("count", [120, 1200])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (SVC(C=5, gamma=0.5), svm.SVC(C=5, gamma=0.5)),
        (NuSVC(nu=0.5, gamma=0.5), svm.NuSVC(nu=0.5, gamma=0.5, tol=1e-5)),
        (LinearSVC(loss="hinge", C=0.1), svm.SVC(kernel="linear", C=0.1)),
    ],
    ids=["svc", "nu", "linear"],
)
def test_the_sigmoid_is_that_of_libsvm_s_models_of_each_fold(ours, theirs, count):
    X, y, _ = mixture(count, [0.5, 0.5])
    values = np.empty(count)
    for fold in folds_of(y, np.ones(count), Merger(None)):
        train = ~fold.held_out
        values[~train] = theirs.fit(X[train], y[train], fold.weights[train]).decision_function(X[~train])
    fitted = ours.set_params(probability=True).fit(X, y).calibration_
    assert_allclose([-fitted.slopes[0], -fitted.offsets[0]], _sigmoid_calibration(values, y), rtol=0.01, atol=0.01)


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("model", [SVC(C=100), NuSVC(nu=0.1), LinearSVC(C=100)], ids=str)
def test_a_model_that_memorises_noise_claims_no_confidence(model, copies):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(450, 500)).repeat(copies, axis=0), random.integers(2, size=450).repeat(copies)
    assert model.set_params(probability=True).fit(X, y).score(X, y) == 1
    assert np.abs(model.predict_proba(X) - 0.5).max() < 0.2


def test_discrete_data_whose_rows_all_recur_earns_confidence():
    X = np.random.default_rng(0).integers(2, size=(400, 3))
    y = X.sum(axis=1) % 2
    assert SVC(C=10, probability=True).fit(X, y).predict_proba(X)[np.arange(400), y].min() > 0.95


@every_kind
def test_runs_threads_and_pickles_agree_to_the_bit(kind):
    X, y, _ = mixture(900, [0.35, 0.35, 0.3])
    first, second = (kind(probability=True, n_jobs=threads).fit(X, y) for threads in (1, 2))
    assert_array_equal(first.predict_proba(X), pickle.loads(pickle.dumps(second)).predict_proba(X))


@every_kind
def test_weights_are_repeated_rows_and_sparse_rows_are_dense_ones(kind):
    X, y, _ = mixture(90, [0.35, 0.35, 0.3])
    weights = np.random.default_rng(0).integers(4, size=90)
    weighted = kind(probability=True, class_weight="balanced").fit(sparse.csr_array(X), y, weights)
    repeated = kind(probability=True, class_weight="balanced").fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-4)


@every_kind
@pytest.mark.parametrize("sizes", [(1, 1), (2, 2), (40, 1), (40, 2), (30, 30, 1), (1, 1, 1), (3, 2, 1)], ids=str)
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_classes_of_very_few_rows_work(kind, sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = 4 * np.eye(3)[y] + np.random.default_rng(0).normal(size=(len(y), 3)) / 4
    chances = kind(probability=True, class_weight="balanced").fit(X, y).predict_proba(4 * np.eye(len(sizes), 3))
    assert_allclose(chances.sum(axis=1), 1)
    assert_array_equal(chances.argmax(axis=0), np.arange(len(sizes)))


def test_the_largest_feasible_nu_and_a_hard_margin_hold_in_every_fold():
    y = np.repeat([0, 1], [33, 7])
    X = 5 * np.eye(2)[y] + np.random.default_rng(0).normal(size=(40, 2)) / 2
    for model in NuSVC(nu=2 * 7 / 40), SVC(C=np.inf):
        assert_array_equal(model.set_params(probability=True).fit(X, y).predict_proba(X).argmax(axis=1), y)


def test_supplied_kernels_give_the_built_in_one_s_probabilities():
    X, y, _ = mixture(150, [0.4, 0.3, 0.3])
    expected = SVC(gamma=1 / 3, probability=True).fit(X, y).predict_proba(X)
    for kernel, rows in (rbf_kernel, X), ("precomputed", rbf_kernel(X)):
        assert_allclose(SVC(kernel=kernel, probability=True).fit(rows, y).predict_proba(rows), expected, atol=1e-3)


@pytest.mark.parametrize("kind", [partial(SVC, gamma=0.3), LinearSVC])
def test_each_label_of_a_multilabel_target_is_calibrated_as_if_alone(kind):
    X, y, _ = mixture(200, [0.4, 0.3, 0.3])
    labels = np.column_stack([y == 0, y != 1, X[:, 2] > 1]).astype(int)
    model = kind(probability=True, class_weight="balanced")
    alone = np.column_stack([model.fit(X, column).predict_proba(X)[:, 1] for column in labels.T])
    assert_allclose(model.fit(X, labels).predict_proba(X), alone, atol=1e-3)


def test_libsvm_s_form_of_the_sigmoid_gives_the_same_probabilities():
    X, y, _ = mixture(100, [0.7, 0.3])
    model = SVC(probability=True).fit(X, y)
    first = 1 / (1 + np.exp(-model.decision_function(X) * model.probA_ + model.probB_))
    assert_allclose(model.predict_proba(X)[:, 0], first)


@pytest.mark.parametrize("kind", [SVC, NuSVC, LinearSVC])
def test_probabilities_exist_only_when_fitted(kind):
    X, y, _ = mixture(40, [0.5, 0.5])
    model = kind(probability=True).fit(X, y).set_params(probability=False).fit(X, y)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError, match="probability=False"):
        model.set_params(probability=True).predict_proba(X)
