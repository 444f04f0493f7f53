"""`StructuredSVM`: its optimum and certificate, and its place among the other tools."""

import pickle
from time import perf_counter

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV

import margrave
from margrave import LinearSVC, StructuredSVM, SVMSearchCV
from margrave.runtime.threads import OutOfTime, deadline
from margrave.solvers.structured import frank_wolfe
from margrave.structures import Chain, Graph, Grid, MultiLabel
from tests.structured_cases import EVERY, EXACT, PlainChain, chains, graphs, images, label_sets


@pytest.fixture(params=["sweeps", "exact solves"])
def method(request, monkeypatch):
    monkeypatch.setattr(frank_wolfe, "_SLOW", np.inf if request.param == "sweeps" else 0)
    monkeypatch.setattr(frank_wolfe.interior, "seconds", lambda planes, size: 0.0)


@pytest.mark.parametrize("name", EXACT)
def test_the_certificate_brackets_the_optimum_at_every_stop(name, method, monkeypatch):
    kind, problem, twin = EXACT[name]
    X, Y = problem(1)
    best = StructuredSVM(kind(), C=2, tol=1e-6).fit(X, Y)
    plain = twin(best.structure_)
    optimum = plain.objective(X, Y, best.coef_, 2)
    assert best.certificate_.objective == pytest.approx(optimum, rel=1e-9)
    for rounds in (0, 1):
        with pytest.warns(ConvergenceWarning, match=f"max_iter={rounds}"):
            early = StructuredSVM(kind(), C=2, tol=1e-6, max_iter=rounds).fit(X, Y)
        objective, gap = early.certificate_.objective, early.certificate_.duality_gap
        assert early.n_iter_ == rounds
        assert objective == pytest.approx(plain.objective(X, Y, early.coef_, 2), rel=1e-9)
        assert objective - gap <= optimum * (1 + 1e-9) < objective


@pytest.mark.parametrize(("load", "C"), [(load_iris, 0.1), (load_iris, 10), (load_wine, 1)])
def test_with_one_position_it_is_crammer_and_singer_s_problem(load, C):
    X, y = load(return_X_y=True)
    peer = LinearSVC(C=C, multi_class="crammer_singer", fit_intercept=False).fit(X, y)
    model = StructuredSVM(Chain(), C=C, tol=1e-6).fit(X[:, None], y[:, None])
    assert model.certificate_.objective == pytest.approx(peer.certificate_.objective, rel=2e-6)
    np.testing.assert_allclose(model.coef_[:-15].reshape(-1, 3), peer.coef_.T, atol=2e-3)


class SparseChain(PlainChain):
    def joint_feature(self, x, y):
        return sparse.csr_array(super().joint_feature(x, y)[None])

    def decode(self, x, weights, truth=None):
        return PlainChain(self.classes).decode(x, weights, truth)


@pytest.mark.parametrize("kind", [PlainChain, SparseChain])
def test_a_user_s_structure_reaches_the_built_in_one_s_optimum(kind, method):
    X, Y = chains(0, 6, classes=2, longest=3)
    own, built_in = (StructuredSVM(one, tol=1e-5).fit(X, Y) for one in (kind(2), Chain()))
    assert own.certificate_.objective == pytest.approx(built_in.certificate_.objective, rel=1e-6)
    assert own.predict(X) == [tuple(y) for y in built_in.predict(X)]
    assert own.score(X, Y) * len(X) == pytest.approx((built_in.score(X, Y) - 1) * sum(map(len, Y)))


def test_edge_weights_stay_at_zero_where_neighbours_differ(method):
    X = [(np.random.default_rng(i).normal(size=(4, 1)), [(0, 1), (1, 2), (2, 3)]) for i in range(8)]
    model = StructuredSVM(Graph(), tol=1e-5).fit(X, [[0, 1, 0, 1], [1, 0, 1, 0]] * 4)
    assert 0 <= model.coef_[-1] < 1e-6
    assert model.certificate_.exact_decoding


def test_the_certificate_says_where_decoding_is_approximate():
    certificate = StructuredSVM(Graph()).fit(*graphs(0, classes=3)).certificate_
    assert not certificate.exact_decoding
    assert "approximate" in str(certificate)


def test_a_decoder_that_forgets_the_loss_is_found_out():
    class Forgetful(PlainChain):
        def decode(self, x, weights, truth=None):
            return super().decode(x, weights)

    with pytest.warns(UserWarning, match="Forgetful.decode missed a better output"):
        assert not StructuredSVM(Forgetful(2)).fit(*chains(0, 40, 2, 1)).certificate_.exact_decoding


@pytest.mark.parametrize(
    ("method", "broken", "message"),
    [
        ("loss", lambda self, truth, y: 1, "gives 1.0 for the true output"),
        ("loss", lambda self, truth, y: np.inf if tuple(truth) != tuple(y) else 0, "must be finite"),
        ("joint_feature", lambda self, x, y: x, "values for example"),
        ("joint_feature", lambda self, x, y: [np.nan], "NaN"),
    ],
)
def test_a_faulty_structure_is_named(method, broken, message):
    with pytest.raises(ValueError, match=f"Faulty.{method}.*{message}"):
        StructuredSVM(type("Faulty", (PlainChain,), {method: broken})(2)).fit(*chains(0, 8, 2, 3))


def test_a_grid_beats_a_model_of_each_pixel_on_any_scale():
    (X, Y), (tests, truths) = images(0, 6, 20), images(1, 6, 20)
    pixels = LinearSVC().fit(np.reshape(X, (-1, 2)), np.ravel(Y)).score(np.reshape(tests, (-1, 2)), np.ravel(truths))
    for scale in (1, 255):
        assert StructuredSVM(Grid()).fit(scale * np.array(X), Y).score(scale * np.array(tests), truths) > pixels + 0.1


@pytest.mark.parametrize("name", EVERY)
def test_fits_repeat_on_any_threads_and_survive_a_pickle(name, monkeypatch):
    monkeypatch.setattr("margrave.runtime.threads.SHORTEST_TASK", 1e-9)
    monkeypatch.setattr(frank_wolfe, "_BRIEF", 0)
    kind, problem = EVERY[name]
    X, Y = problem(2, count=40 if name != "grid" else 4)
    one, other = (StructuredSVM(kind(), C=0.1, tol=20, n_jobs=threads).fit(X, Y) for threads in (1, 2))
    assert one.coef_.tobytes() == other.coef_.tobytes()
    np.testing.assert_equal(pickle.loads(pickle.dumps(one)).predict(X), other.predict(X))
    assert not vars(one.structure)


def test_weights_count_as_repeats_and_zero_as_absence():
    X, Y = chains(3)
    repeats = np.arange(len(X)) % 3
    weighted = StructuredSVM(Chain(), tol=1e-7).fit([*X, X[0]], [*Y, [9]], [*repeats, 0])
    rows = np.repeat(np.arange(len(X)), repeats)
    repeated = StructuredSVM(Chain(), tol=1e-7).fit([X[i] for i in rows], [Y[i] for i in rows])
    np.testing.assert_allclose(weighted.coef_, repeated.coef_, atol=1e-4)


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize("change", ["more C", "less C", "appended", "other data"])
def test_a_warm_start_reaches_the_cold_optimum(name, change, method):
    kind, problem = EVERY[name]
    X, Y = problem(4)
    first = {"appended": (X[:-1], Y[:-1]), "other data": problem(5)}.get(change, (X, Y))
    C = {"more C": 0.03, "less C": 0.3}.get(change, 0.1)
    warm = StructuredSVM(kind(), C=C, warm_start=True).fit(*first).set_params(C=0.1, tol=1e-3).fit(X, Y)
    cold = StructuredSVM(kind(), C=0.1, tol=1e-3).fit(X, Y)
    assert warm.certificate_.objective == pytest.approx(cold.certificate_.objective, rel=2e-5)


def test_a_warm_start_saves_rounds(monkeypatch):
    monkeypatch.setattr(frank_wolfe, "_BRIEF", 0)
    X, Y = chains(0, 100, longest=10)
    model = StructuredSVM(Chain(), tol=0.1).fit(X, Y)
    cold = model.n_iter_
    assert model.set_params(warm_start=True).fit(X, Y).n_iter_ == 0
    assert model.set_params(C=1.5).fit(X, Y).n_iter_ < cold


@pytest.mark.parametrize(("kind", "data"), [(Chain, chains(0, 30)), (MultiLabel, label_sets(0, 30))])
def test_a_search_equals_scikit_learn_s(kind, data):
    model, grid = StructuredSVM(kind(), tol=1e-6), {"C": [0.01, 0.1, 1]}
    ours, theirs = (search(model, grid, cv=3).fit(*data) for search in (SVMSearchCV, GridSearchCV))
    np.testing.assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], atol=0.02)
    assert {"C": 0.1} in SVMSearchCV(StructuredSVM(kind()), cv=2).fit(*data).cv_results_["params"]


def test_an_interrupted_fit_leaves_the_model_as_it_was():
    model = StructuredSVM(Chain(), warm_start=True).fit(*chains(0))
    before = pickle.dumps(model)
    with pytest.raises(OutOfTime), deadline(perf_counter()):
        model.fit(*chains(1))
    assert pickle.dumps(model) == before


def test_an_impossible_tolerance_ends_with_a_warning(method):
    with pytest.warns(ConvergenceWarning):
        assert StructuredSVM(Chain(), tol=1e-18).fit(*chains(0)).certificate_.kkt_violation < 1e-6


def test_progress_is_shown(capsys):
    StructuredSVM(Chain(), verbose=1).fit(*chains(0))
    assert "100%" in capsys.readouterr().err


def test_what_cannot_be_done_is_refused_by_name(tmp_path):
    X, Y = chains(0, 4, 2, 2)
    with pytest.raises(NotFittedError):
        StructuredSVM(Chain()).predict(X)
    with pytest.raises(ValueError, match="'structure' parameter"):
        StructuredSVM(Chain).fit(X, Y)
    with pytest.raises(TypeError, match="StructuredSVM"):
        margrave.verify(StructuredSVM(Chain()).fit(X, Y), X, Y)
    with pytest.raises(TypeError, match="PlainChain is code"):
        margrave.save(StructuredSVM(PlainChain(2)).fit(X, Y), tmp_path / "model")
    with pytest.raises(TypeError, match=r"would ignore Own\.loss"):
        type("Own", (Chain,), {"loss": lambda self, truth, y: 0})
