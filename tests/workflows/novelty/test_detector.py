"""False alarms keep to their rate, and what is plainly new is flagged and named."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.signal import lfilter
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import check_estimator

import margrave
from margrave import NoveltyDetector, TableWarning
from margrave.workflows.novelty import boundary, space
from margrave.workflows.novelty.density import Density
from margrave.workflows.novelty.folds import autocorrelated

MIXING = np.random.default_rng(0).normal(size=(4, 60))
NORMAL = {
    "two columns": lambda random, n: random.normal(size=(n, 2)),
    "heavy tails": lambda random, n: random.standard_t(3, (n, 5)) * [1, 10, 1e3, 1e-3, 1],
    "counts": lambda random, n: random.poisson(1.0, (n, 4)),
    "sorted clusters": lambda random, n: random.normal(size=(n, 4)) + 10 * np.sort(random.integers(3, size=n))[:, None],
    "gaps": lambda random, n: np.where(random.random((n, 4)) < 0.1, np.nan, random.normal(size=(n, 4))),
    "many columns": lambda random, n: random.normal(size=(n, 4)) @ MIXING + random.normal(size=(n, 60)) / 5,
    "series": lambda random, n: lfilter([1], [1, -0.9], random.normal(size=(n, 3)), axis=0),
}


def machines(count, seed):
    random = np.random.default_rng(seed)
    load = random.normal(size=count)
    return pd.DataFrame(
        {
            "when": pd.date_range("2021-01-01", periods=count, freq="min") + pd.Timedelta(days=400 * seed),
            "load": load,
            "heat": 60 + 5 * load + random.normal(size=count) / 2,
            "noise": random.normal(size=count),
            "limit": 5.0,
            "mode": random.choice(["idle", "run"], count),
            "site": "Ely",
        }
    )


@pytest.fixture(scope="module")
def model():
    return NoveltyDetector().fit(machines(600, 0))


@pytest.mark.parametrize("kind", NORMAL)
def test_the_final_model_keeps_to_every_rate_on_fresh_rows(kind):
    random, rates, fits, count = np.random.default_rng(1), np.array([0.01, 0.05, 0.1]), 4, 500
    found = [
        NoveltyDetector().fit(NORMAL[kind](random, count)).p_values(NORMAL[kind](random, 3000)) for _ in range(fits)
    ]
    separate = fits * count / (4 if kind == "series" else 1)
    shares = (np.ravel(found)[:, None] <= rates).mean(axis=0)
    assert (np.abs(shares - rates) < 3.5 * np.sqrt(rates * (1 - rates) * (1 / separate + 1 / np.size(found)))).all()


@pytest.mark.parametrize("settings", [{"nu": 0.005}, {"nu": 0.5}, {"method": "svdd"}, {"max_rows": 200}, {"window": 5}])
def test_the_rate_does_not_depend_on_the_other_settings(settings):
    X, fresh = np.random.default_rng(2).normal(size=(2, 3000, 3))
    model = NoveltyDetector(0.05, **settings).fit(X)
    alerts = model.predict(fresh) < 0
    assert alerts.mean() == pytest.approx(0.05, abs=0.02)
    np.testing.assert_array_equal(alerts, model.p_values(fresh) <= 0.05)


@pytest.mark.parametrize("kind", NORMAL)
def test_a_distant_point_is_flagged_and_its_column_named(kind):
    X = NORMAL[kind](np.random.default_rng(3), 300).astype(float)
    model, far = NoveltyDetector().fit(X), np.tile(np.nanmedian(X, axis=0), (3, 1))
    far[:, 1] += np.nanstd(X[:, 1]) * np.array([100, -1e5, 1e290])
    assert model.predict(far).tolist() == [-1, -1, -1]
    assert [next(iter(shares)) for shares in model.explain(far)] == ["x1"] * 3


def test_scores_follow_the_kernel_sum_even_where_it_underflows():
    X = np.random.default_rng(4).normal(size=(100, 2))
    for svm in margrave.OneClassSVM(nu=0.1, gamma=0.5).fit(X), margrave.SVDD(nu=0.1, gamma=0.5).fit(X):
        points = np.array([[0.0, 1], [4, 0], [20, 0], [1e4, 0]])
        distances = -boundary.scores_of(svm, points) - boundary.CENTRE_WEIGHT * np.linalg.norm(points, axis=1)
        mean = rbf_kernel(points[:3], svm.support_vectors_, gamma=0.5) @ svm.dual_coef_[0] / svm.dual_coef_.sum()
        np.testing.assert_allclose(np.exp(-0.5 * distances[:3] ** 2), mean, rtol=1e-5)
        assert distances[3] == pytest.approx(1e4, abs=5)


def test_the_hole_in_a_ring_is_flagged_without_overfitting():
    random = np.random.default_rng(5)
    ring = np.exp(2j * np.pi * random.random(600)) * random.normal(1, 0.05, 600)
    model = NoveltyDetector().fit(X := np.c_[ring.real, ring.imag])
    assert model.predict([[0, 0], [1, 0]]).tolist() == [-1, 1]
    assert len(model.estimator_.support_) <= 0.25 * 600
    with pytest.warns(UserWarning, match="overfits"):
        NoveltyDetector(gamma=1e4).fit(X)


@pytest.mark.parametrize("kind", NORMAL)
def test_only_rows_that_are_autocorrelated_are_taken_for_a_series(kind):
    X = NORMAL[kind](np.random.default_rng(10), 400)
    assert autocorrelated(X) == (kind == "series")
    assert not autocorrelated(X[X[:, 0].argsort()]) or kind == "many columns"


@pytest.mark.parametrize(("count", "correlation"), [(28, 0.8), (50, 0.9), (90, 0.95)])
def test_a_short_series_keeps_to_its_rate(count, correlation):
    runs = lfilter([1], [1, -correlation], np.random.default_rng(0).normal(size=(8, 700, 3)), axis=1)[:, 100:]
    assert np.mean([NoveltyDetector(0.05).fit(X[:count]).predict(X[count:]) < 0 for X in runs]) < 0.08


def test_a_wandering_sensor_raises_few_false_alarms():
    runs = np.random.default_rng(11).normal(size=(8, 800, 4))
    runs[..., 0] = runs[..., 0].cumsum(axis=1)
    trusting, wary = (
        np.mean([NoveltyDetector(time_series=known).fit(X[:400]).predict(X[400:]) < 0 for X in runs])
        for known in (False, None)
    )
    assert wary < 0.03 < 0.1 < trusting


def test_a_window_warns_of_rows_that_come_newest_first_whenever_they_come():
    with pytest.warns(UserWarning, match="not in order of 'when'"):
        model = NoveltyDetector(window=5).fit(machines(200, 0)[::-1])
    with pytest.warns(UserWarning, match="not in order of 'when'"):
        model.predict(machines(50, 1).iloc[::-1, ::-1])


def test_later_dates_are_not_new(model):
    assert model.dropped_columns_ == {"when": "time"}
    assert model.settings_.time_series
    assert (model.predict(machines(2000, 1)) < 0).mean() < 0.03


def test_a_constant_that_changes_and_a_broken_correlation_are_flagged(model):
    usual = {"load": 0.0, "heat": 60.0, "noise": 0.0, "limit": 5.0, "mode": " Run", "site": "ely"}
    rows = [usual, usual | {"limit": 6}, usual | {"load": 1.0, "heat": 55.0}]
    assert model.predict(rows).tolist() == [1, -1, -1]
    constant, pair = model.explain(rows, top=2, rows=[False, True, True])
    assert constant["limit"] > 0.9
    assert pair.keys() == {"load", "heat"}
    for column in "mode", "site":
        with pytest.warns(TableWarning, match="'other'"):
            assert model.predict(usual | {column: "other"}) == -1


def test_categories_that_keep_coming_do_not_blind_the_detector():
    random = np.random.default_rng(6)
    model = NoveltyDetector().fit(
        pd.DataFrame({"x": random.normal(size=500), "user": "u" + random.zipf(1.5, 500).astype(str).astype(object)})
    )
    assert model.predict({"x": 8, "user": "u1"}) == -1


def test_a_table_of_categories_alone_flags_a_pair_that_never_meets():
    rows = [{"day": day, "door": door} for day, door in [("weekday", "front"), ("weekend", "back")] * 100]
    assert NoveltyDetector().fit(rows).predict([rows[0], {"day": "weekend", "door": "front"}]).tolist() == [1, -1]


def test_many_columns_are_reduced_but_a_step_off_their_subspace_is_seen():
    random = np.random.default_rng(7)
    model = NoveltyDetector().fit(NORMAL["many columns"](random, 400))
    off = NORMAL["many columns"](random, 50) + random.normal(size=(50, 60)) / 2
    assert model.encode(off).shape[1] <= space.MAX_DIMENSIONS + 1
    assert (model.predict(off) == -1).all()


def test_the_rate_holds_when_the_axes_kept_are_only_noise():
    X, fresh = np.random.default_rng(12).normal(size=(2, 2000, 80))
    assert (NoveltyDetector(0.1).fit(X).predict(fresh) < 0).mean() == pytest.approx(0.1, abs=0.025)


def test_too_few_rows_say_what_rate_they_reach():
    X = np.random.default_rng(8).normal(size=(19, 3))
    with pytest.warns(UserWarning, match=r"about 5.00% of normal rows .* needs 99 rows"):
        model = NoveltyDetector().fit(X)
    assert model.predict([[0, 0, 0], [0, 50, 0]]).tolist() == [1, -1]
    with pytest.raises(ValueError, match="at least 50 for window=10"):
        NoveltyDetector(window=10).fit(X)
    with pytest.raises(ValueError, match="infinity in 'x1'"):
        model.predict([[0, np.inf, 0]])


def test_a_window_catches_a_small_lasting_shift_from_earlier_rows_alone(monkeypatch):
    X, new = np.random.default_rng(9).normal(size=(2, 1000, 3))
    new[500:, 2] += 1.5
    model = NoveltyDetector(window=20).fit(X)
    scores, alerts = model.score_samples(new), model.predict(new) < 0
    assert alerts[:500].mean() < 0.05
    assert alerts[520:].mean() > 0.95 > 0.3 > (NoveltyDetector().fit(X).predict(new[520:]) < 0).mean()
    assert next(iter(model.explain(new, rows=[900])[0])) == "x2"
    monkeypatch.setattr(space, "BATCH_CELLS", 100)
    np.testing.assert_allclose(model.score_samples(new[:510]), scores[:510])


@pytest.mark.parametrize("settings", [{}, {"window": 4}, {"max_rows": 100}])
def test_forgetting_rows_is_fitting_without_them_at_the_same_gamma(settings):
    X = machines(300, 0)
    model = NoveltyDetector(0.05, **settings).fit(X)
    fresh = NoveltyDetector(0.05, gamma=model.settings_.gamma, **settings).fit(X[10:])
    np.testing.assert_allclose(
        margrave.forget(model, X, None, range(10)).decision_function(X), fresh.decision_function(X)
    )


def test_compressing_is_refused_as_it_would_move_the_threshold(model):
    with pytest.raises(TypeError, match="max_rows"):
        margrave.compress(model, 10)


def test_the_plot_marks_the_alerts(model):
    X = machines(100, 2)
    X.loc[40:49, "noise"] += 9
    ax = model.plot(X, X["noise"] > 5, ax=Figure().add_subplot())
    np.testing.assert_array_equal(ax.lines[1].get_xdata(), np.flatnonzero(model.predict(X) < 0))


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_s_checks_pass():
    check_estimator(NoveltyDetector(0.1, gamma=0.2))


@pytest.mark.parametrize("width", [2, 30])
def test_the_kernel_sum_leaves_out_a_row_itself_and_its_only_copy(width):
    X = np.random.default_rng(0).normal(size=(60, width))
    X[1], X[3], X[4] = X[0], X[2], X[2]
    density, kernel = Density(X, 1.5), rbf_kernel(X, gamma=1.5) * (1 - np.eye(60))
    as_new = kernel.sum(axis=1) + (np.arange(60) < 5)
    kernel[[0, 1], [1, 0]] = 0
    for own, sums in (True, kernel.sum(axis=1)), (False, as_new):
        np.testing.assert_allclose(density.distances(X, 1, own), np.sqrt(-np.log(sums / 60) / 1.5), rtol=1e-6)


def test_a_gap_between_thin_clusters_is_flagged_as_are_outliers_among_the_training_rows():
    random = np.random.default_rng(0)
    X = np.c_[random.integers(8, size=800) + random.normal(0, 0.03, 800), random.uniform(-1, 1, 800)]
    assert NoveltyDetector().fit(X).predict([[3, 0], [3.5, 0]]).tolist() == [1, -1]
    X = random.normal(size=(1000, 12)) * np.where(np.arange(1000) % 200, 1, 3)[:, None]
    assert (NoveltyDetector().fit_predict(X)[::200] == -1).all()
