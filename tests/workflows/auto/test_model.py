"""`AutoSVC` and `AutoSVR`, from raw tables to predictions."""

import pickle
from datetime import date
from itertools import count

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_circles
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score, make_scorer, r2_score, recall_score
from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils.estimator_checks import check_estimator

import margrave
from margrave import AutoSVC, AutoSVR, TableWarning, verify
from margrave.runtime import threads
from margrave.workflows.auto import model as auto
from margrave.workflows.auto import schedule, selection
from margrave.workflows.tables import encoding
from tests.media_cases import messages
from tests.table_cases import customers

TABLE, SCORE = customers()
NEW, NEW_SCORE = customers(seed=1)
LABELS = np.where(SCORE > 0, "keep", "lose")
QUICK = {"kernel": "linear", "C": 1.0, "cv": 2}


@pytest.fixture(scope="module")
def classifier():
    return AutoSVC().fit(TABLE.assign(customer_id=np.arange(200), country="NO"), LABELS)


def test_a_raw_table_gives_an_accurate_certified_model(classifier):
    assert classifier.score(NEW, np.where(NEW_SCORE > 0, "keep", "lose")) > 0.9
    assert verify(classifier.estimator_, classifier.encode(TABLE), (LABELS == "lose").astype(int)).converged
    assert_array_equal(pickle.loads(pickle.dumps(classifier)).predict_proba(NEW), classifier.predict_proba(NEW))


def test_the_summary_names_the_choice_the_score_and_the_dropped_columns(classifier):
    summary = classifier.summary()
    assert summary.dropped == {"customer_id": "identifier", "country": "constant"}
    assert summary.baseline == pytest.approx(max(np.mean(SCORE > 0), np.mean(SCORE <= 0)), abs=1e-3)
    for part in summary.kernel, f"accuracy {classifier.best_score_:.4g}", "support vectors", "'customer_id'":
        assert part in str(summary)


def test_unseen_categories_and_unreadable_cells_are_counted_and_reported(classifier):
    odd = NEW[:4].astype(object).assign(**{"home town": [" OSLO", "Rome", "rome ", "Bonn"], "age": [30, 30, "old", 30]})
    assert classifier.unknown_values(odd) == {"home town": {"rome": 2, "bonn": 1}, "age": {"old": 1}}
    with pytest.warns(TableWarning, match=r"'home town' has 3 \('rome', 'bonn'\)"):
        classifier.predict(odd)


def test_an_ambiguous_date_is_named(classifier):
    with pytest.warns(TableWarning, match="'joined' has dates like 03/04/2020"):
        classifier.predict(NEW[:1].assign(joined="05/06/2021"))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([*SCORE[:198], "12o", "12o"], "has 2 cells that are not numbers.*'12o'"),
        ([*SCORE[:100], *["low", "high"] * 50], "too many cells like 'low', 'high'"),
        (["AA", "Aa", "aa", "B"] * 50, "'AA', 'Aa', 'aa' count as one category"),
        ([f"{1 + at % 9},{at:03d}" for at in range(200)], "commas are read as thousands"),
    ],
)
def test_a_column_that_could_be_read_another_way_is_named(values, message):
    with pytest.warns(TableWarning, match=message):
        model = AutoSVC(**QUICK).fit(TABLE.assign(odd=values), LABELS)
    assert any("'odd'" in finding for finding in model.summary().findings)


def test_one_row_may_be_a_frame_a_series_or_a_dict(classifier):
    for row in NEW[7:8], NEW.iloc[7], NEW.iloc[7].to_dict():
        assert_allclose(classifier.predict_proba(row), classifier.predict_proba(NEW)[7:8])


def test_a_score_that_needs_every_class_gets_folds_that_hold_them():
    assert 0 <= AutoSVC(scoring="roc_auc", kernel="linear").fit(TABLE, np.arange(200) < 3).best_score_ <= 1
    with pytest.warns(UserWarning), pytest.raises(ValueError, match="undefined on some fold"):  # noqa: PT030
        AutoSVC(scoring="roc_auc", **QUICK).fit(TABLE, np.arange(200) < 1)


def test_the_kernel_suits_the_boundary_whatever_the_units():
    X, y = make_circles(200, noise=0.1, factor=0.4, random_state=0)
    curved = AutoSVC(cv=3).fit(X * [1e-6, 1e6] + [0, 1e9], y)
    assert (curved.best_params_["kernel"] != "linear", curved.best_score_ > 0.97) == (True, True)
    assert AutoSVR(cv=3).fit(X, X @ [1, 2]).best_params_["kernel"] == "linear"


def test_a_large_table_is_searched_on_a_sample_and_fitted_whole():
    X, y = make_circles(1500, noise=0.1, factor=0.4, random_state=0)
    y[:2] = 2
    model = AutoSVC(search_rows=150, cv=3).fit(X, y)
    assert (model.summary().searched_rows, model.estimator_.shape_fit_[0]) == (150, 1500)
    assert model.score(X, y) > 0.97


def test_a_linear_win_on_a_sample_is_checked_on_more_rows():
    X = np.random.default_rng(0).normal(size=(3000, 8))
    y = X[:, 0] > 0
    X[:, 0] += 9 * np.sign(X[:, 0])
    summary = AutoSVC(search_rows=100, cv=3).fit(X, y).summary()
    assert (summary.kernel, summary.searched_rows, list(summary.rivals)) == ("linear", 2000, ["exponential"])


def test_free_text_is_learned_from():
    random = np.random.default_rng(0)
    y = random.integers(3, size=300)
    notes = [" ".join([*map(str, random.integers(99, size=4)), ["Refund", "broken", "late"][code]]) for code in y]
    frame = pd.DataFrame({"note": notes, "size": random.normal(size=300)})
    assert AutoSVC(cv=2).fit(frame[:200], y[:200]).score(frame[200:], y[200:]) > 0.95
    assert AutoSVC(cv=2).fit(notes, y).predict(["so LATE", "a refund"]).tolist() == [2, 0]


@pytest.mark.parametrize("curved", [False, True])
def test_beside_text_the_rbf_kernel_is_tried_if_the_other_columns_call_for_it(curved):
    (texts, topics), (X, ring) = messages(300, 2), make_circles(300, noise=0.1, factor=0.4, random_state=0)
    X = X if curved else np.sign(X) + (topics == "card")[:, None] * [2, 0]
    frame, y = pd.DataFrame({"note": texts, "a": X[:, 0], "b": X[:, 1]}), ring if curved else topics
    model = AutoSVC(cv=2).fit(frame[:200], y[:200])
    assert model.score(frame[200:], y[200:]) > 0.9
    assert (model.summary().kernel, list(model.summary().rivals)) == (("rbf", ["linear"]) if curved else ("linear", []))


def test_a_long_table_is_predicted_in_blocks_as_it_is_whole(classifier, monkeypatch):
    whole = classifier.predict_proba(NEW)
    monkeypatch.setattr(encoding, "BLOCK_CELLS", 1)
    monkeypatch.setattr(encoding, "MIN_BLOCK_ROWS", 3)
    assert_allclose(classifier.predict_proba(NEW), whole, rtol=1e-6)
    assert_array_equal(classifier.predict(NEW), classifier.classes_[whole.argmax(axis=1)])


@pytest.mark.parametrize("class_weight", [None, "balanced", {True: 9}])
def test_the_prediction_is_the_largest_weight_times_the_true_probability(class_weight):
    random = np.random.default_rng(0)
    y = random.random(4000) < 0.05
    X = random.normal(size=(4000, 2)) + 1.4 * y[:, None]
    model = AutoSVC(class_weight=class_weight, kernel="linear").fit(X, y)
    chances, predicted = model.predict_proba(X), model.predict(X)
    weights = {"None": [1, 1], "balanced": 1 / np.bincount(y)}.get(str(class_weight), [1, 9])
    assert_array_equal(predicted, (chances * weights).argmax(axis=1))
    assert_array_equal(predicted, model.decision_function(X) > 0)
    assert chances[:, 1].mean() == pytest.approx(y.mean(), abs=0.003)
    assert (recall_score(y, predicted) > 0.65) == (class_weight is not None)
    assert ("class_weight='balanced'" in str(model.summary())) == (class_weight is None)


@pytest.mark.parametrize(
    "pair",
    [("007", "08"), (False, True), (-1, 1), (1.0, 1.5), ("None", "Some"), ("A", "a"), (1, "b"), (date.min, date.max)],
    ids=repr,
)
def test_labels_come_back_as_they_were_written(pair):
    y = [pair[int(score > 0)] for score in SCORE]
    model = AutoSVC(**QUICK).fit(TABLE, y)
    assert [(type(label), label) for label in model.classes_.tolist()] == [(type(label), label) for label in pair]
    assert np.mean([one == other for one, other in zip(model.predict(TABLE), y, strict=True)]) > 0.9


@pytest.mark.parametrize(
    "y",
    [pd.Series(LABELS, dtype="category"), pd.Series(LABELS, dtype="string"), pl.Series(LABELS), pd.DataFrame(LABELS)],
    ids=["categorical", "string", "polars", "frame"],
)
def test_labels_may_be_any_column(y):
    assert_array_equal(AutoSVC(**QUICK).fit(TABLE, y).predict(NEW), AutoSVC(**QUICK).fit(TABLE, LABELS).predict(NEW))


def test_labels_that_differ_in_padding_or_case_are_merged_with_a_warning():
    y = [f" {label.upper()}" if at % 9 == 0 else label for at, label in enumerate(LABELS.tolist())]
    with pytest.warns(TableWarning, match="count as one class"):
        assert AutoSVC(**QUICK).fit(TABLE, y).classes_.tolist() == ["keep", "lose"]


@pytest.mark.parametrize("sizes", [(1, 1), (2, 2), (3, 1), (3, 3), (20, 20, 1), (20, 2, 2)], ids=str)
def test_tiny_tables_and_classes_work(sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = 4 * np.eye(3)[y] + np.random.default_rng(0).normal(size=(len(y), 3)) / 4
    model = AutoSVC().fit(X, y)
    assert np.mean(model.predict(X) == y) >= 0.75
    assert_array_equal(model.predict_proba(4 * np.eye(len(sizes), 3)).argmax(axis=0), model.classes_)
    assert "under 5 rows" in str(model.summary())


@pytest.mark.parametrize("rows", [2, 3, 5, 8])
def test_a_tiny_regression_follows_its_trend(rows):
    X = np.linspace(0, 1, rows)[:, None]
    assert (np.diff(AutoSVR().fit(X, 3 * X[:, 0]).predict(X)) > 0).all()


def test_the_target_s_units_do_not_matter():
    plain, moved = (AutoSVR(cv=2).fit(TABLE, y) for y in (SCORE, [f"{1e6 * score + 1e9:,.3f}" for score in SCORE]))
    assert plain.score(NEW, NEW_SCORE) > 0.95
    assert_allclose((moved.predict(NEW) - 1e9) / 1e6, plain.predict(NEW), atol=1e-4)


def test_a_quantile_is_tuned_and_fitted():
    (table, score), (new, new_score) = customers(1000), customers(2000, seed=1)
    model = AutoSVR(quantile=0.9, kernel="linear").fit(table, score)
    assert np.mean(model.predict(new) > new_score) == pytest.approx(0.9, abs=0.04)


def test_rows_of_no_weight_are_left_out_altogether():
    spoilt = pd.concat([TABLE, NEW.assign(income=1e9, **{"home town": "Rome"})])
    weighted = AutoSVR(cv=2).fit(spoilt, np.append(SCORE, NEW_SCORE), np.arange(400) < 200)
    assert_allclose(weighted.predict(NEW), AutoSVR(cv=2).fit(TABLE, SCORE).predict(NEW))


def test_groups_keep_a_memorising_model_from_looking_good():
    random = np.random.default_rng(0)
    groups = np.arange(60).repeat(4)
    X, y = random.normal(size=(60, 5))[groups] + random.normal(size=(240, 5)) / 50, groups % 2
    assert AutoSVC(kernel="rbf").fit(X, y).best_score_ > 0.9
    assert AutoSVC(kernel="rbf").fit(X, y, groups=groups).best_score_ < 0.75


@pytest.mark.parametrize(
    "settings",
    [
        {"scoring": "neg_log_loss"},
        {"scoring": make_scorer(f1_score, pos_label="lose"), "class_weight": {"lose": 2}},
        {"cv": TimeSeriesSplit(3)},
        {"cv": [(np.arange(150), np.arange(150, 200))]},
        {"gamma": 0.05},
        {"C": 3.0, "kernel": "poly"},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_the_user_s_settings_are_followed(settings):
    model = AutoSVC(**{"cv": 2, **settings}).fit(TABLE, LABELS)
    assert model.score(TABLE, LABELS) > 0.9
    assert model.best_score_ > model.summary().baseline
    assert all(model.estimator_.get_params()[name] == settings[name] for name in settings.keys() & {"C", "gamma"})


def test_columns_can_be_dropped_or_given_a_kind_and_the_target_is_never_a_column():
    frame = TABLE.assign(outcome=LABELS, floor=np.arange(200) % 3)
    summary = AutoSVC(drop=["Income"], kinds={"floor": "category"}, **QUICK).fit(frame, frame["outcome"]).summary()
    assert summary.dropped == {"income": "as asked", "outcome": "the target"}
    assert summary.columns["category"] == ["home town", "floor"]


@pytest.mark.parametrize(
    ("columns", "y", "finding"),
    [
        ({}, np.arange(200) // 2 % 2, "no better than a constant"),
        ({"leak": LABELS}, LABELS, "gives the answer away"),
        ({"rare": [1.0, 2.0] + [np.nan] * 198}, LABELS, "gaps in 'rare'"),
    ],
)
def test_the_summary_says_what_looks_wrong(columns, y, finding):
    assert any(finding in one for one in AutoSVC(kernel="linear").fit(TABLE.assign(**columns), y).summary().findings)


@pytest.mark.parametrize("limit", [1, 600, 3000])
def test_the_time_limit_is_kept(monkeypatch, limit):
    """On a clock that ticks each time that it is read, which solvers do at every round."""
    ticks = count()
    for module in (
        "margrave.tuning.search",
        "margrave.tuning.trials",
        auto.__name__,
        selection.__name__,
        schedule.__name__,
        threads.__name__,
    ):
        monkeypatch.setattr(f"{module}.perf_counter", lambda: next(ticks))
    X, y = make_circles(5000, noise=0.2, factor=0.4, random_state=0)
    model = AutoSVC(time_limit=limit, n_jobs=1).fit(X, y)
    assert next(ticks) < limit + 60
    assert model.score(X, y) > 0.88
    assert "Time ran out" in str(model.summary())
    assert (model.summary().fitted_rows < 5000) == ("Time allowed fitting only" in str(model.summary()))


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (AutoSVC(), SCORE, "continuous.*AutoSVR"),
        (AutoSVC(), np.arange(200), "200 classes in 200 rows"),
        (AutoSVC(), ["a"] * 200, "1 class"),
        (AutoSVC(), [*LABELS[:199], None], "gap .* in 1 of its 200 rows, first at position 199"),
        (AutoSVC(), pd.array([1, 0, None, 1] * 50), "gap .* in 50 of"),
        (AutoSVC(), LABELS[:10], "X has 200, y has 10"),
        (AutoSVR(), LABELS, "For classes, use AutoSVC"),
        (AutoSVR(), [*SCORE[:199], "?"], "gap"),
        (AutoSVC(class_weight={"kept": 2}), LABELS, "names 'kept'"),
        (AutoSVC(drop=["height"]), LABELS, "no column 'height'"),
        (AutoSVC(kinds={"age": "numeric"}), LABELS, "kinds has 'numeric'"),
        (AutoSVC(kernel="linear", gamma=1), LABELS, "gamma"),
        (AutoSVC(time_limit=-1), LABELS, "time_limit"),
    ],
)
def test_bad_input_is_named_and_leaves_no_model(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(TABLE, y)
    with pytest.raises(NotFittedError):
        model.predict(TABLE)


@pytest.mark.parametrize("kind", [AutoSVC, AutoSVR])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_s_checks_pass(kind):
    reason = "the scaler and the folds count rows, not weights"
    expected = {f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")}
    check_estimator(kind(**QUICK), expected_failed_checks=expected)


@pytest.mark.parametrize("as_text", [True, False])
def test_percentages_are_not_taken_for_fractions_in_silence(as_text, tmp_path):
    shares = np.arange(60)
    text, fractions = pd.DataFrame({"rate": [f"{one}%" for one in shares]}), pd.DataFrame({"rate": shares / 100})
    own, other = (text, fractions) if as_text else (100 * fractions, text)
    margrave.save(AutoSVC(kernel="linear", C=1.0, kinds={"rate": "number"}).fit(own, shares > 30), tmp_path / "model")
    model = margrave.load(tmp_path / "model")
    assert model.score(own, shares > 30) > 0.9
    with pytest.warns(TableWarning, match="'rate'.*12% (is )?read as 12"):
        model.predict(other)


def test_score_reads_labels_as_fit_does():
    model, weights = AutoSVC(**QUICK).fit(TABLE, LABELS), np.arange(len(LABELS))
    right = model.predict(TABLE) == LABELS
    assert model.score(TABLE, [f" {label.upper()}" for label in LABELS]) == right.mean() > 0.8
    assert model.score(TABLE, ["other", *LABELS[1:]]) == right[1:].sum() / len(right)
    assert model.score(TABLE, LABELS, weights) == pytest.approx(right @ weights / weights.sum())
    with pytest.raises(ValueError, match="y has a gap"):
        model.score(TABLE, [None, *LABELS[1:]])


def test_score_reads_quantities_as_fit_does():
    prices = (1000 * (SCORE + 20)).round(2)
    model = AutoSVR(**QUICK).fit(TABLE, written := [f"${price:,.2f}" for price in prices])
    assert model.score(TABLE, written) == pytest.approx(r2_score(prices, model.predict(TABLE)))


def test_a_column_s_name_is_no_target():
    with pytest.raises(ValueError, match="Pass that column itself"):
        AutoSVC().fit(TABLE, "plan")


def test_the_summary_prints_a_large_cost_in_full():
    assert "C=3160" in str(AutoSVC(**QUICK | {"C": 3162.3}).fit(TABLE, LABELS).summary())
