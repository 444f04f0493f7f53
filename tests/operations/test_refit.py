"""`forget` and `update` against fresh fits."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import svm as peer
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.decomposition import NMF, PCA
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler, TargetEncoder

import margrave as mg
from margrave.operations.refit import held_rows
from tests.io.saved.sameness import assert_same
from tests.table_cases import customers

random = np.random.default_rng(0)
X = random.normal(size=(90, 4))
X[80:84] = X[:4]
TARGET = X @ [1, -2, 0.5, 0] + np.sin(3 * X[:, 3])
TWO, THREE = TARGET > 0.5, np.array(["ash", "elm", "oak"])[np.digitize(TARGET, [-1, 1.5])]
WEIGHTS, GONE = random.integers(0, 4, 90).astype(float), [0, 1, 17, 40, 41, 89]
KEPT = np.delete(np.arange(90), GONE)

CASES = {
    "binary": (mg.SVC(class_weight="balanced", probability=True), X, TWO),
    "one-vs-one": (mg.SVC(probability=True), sparse.coo_array(X), THREE),
    "multilabel": (mg.SVC(kernel="poly"), X.astype(np.float32), X[:, :2] > 0),
    "linear kernel": (mg.SVC(kernel="linear"), X + 1e4, pd.Series(THREE, np.arange(90)[::-1])),
    "callable": (mg.SVC(kernel=laplacian_kernel), X, TWO),
    "landmarks": (mg.SVC(n_landmarks=20, tol=1e-7), X, TWO),
    "nu": (mg.NuSVC(nu=0.3), pd.DataFrame(X, columns=list("abcd")), THREE),
    "svr": (mg.SVR(), X.tolist(), np.column_stack([TARGET, X[:, 0]])),
    "nu-svr": (mg.NuSVR(), pl.DataFrame(X), TARGET.tolist()),
    "one-class": (mg.OneClassSVM(nu=0.2), X, None),
    "svdd": (mg.SVDD(nu=0.2), X, None),
    "linear": (mg.LinearSVC(class_weight="balanced", probability=True, tol=1e-9), sparse.csr_array(X), THREE),
    "crammer-singer": (mg.LinearSVC(multi_class="crammer_singer", tol=1e-9), X, THREE),
    "lasso": (mg.LinearSVC("l1", tol=1e-9), X, TWO),
    "linear-svr": (mg.LinearSVR(tol=1e-9), X, TARGET),
    "linear one-class": (mg.LinearOneClassSVM(tol=1e-9), X + 5, None),
}


def rows_of(data, rows):
    if data is None or isinstance(data, list):
        return data and [data[row] for row in rows]
    return data.tocsr()[rows] if sparse.issparse(data) else getattr(data, "iloc", data)[rows]


def assert_agree(model, fresh, rows, tolerance=1e-4):
    for method in "decision_function", "predict_proba" if hasattr(fresh, "classes_") else "predict":
        if hasattr(fresh, method):
            looser = 100 if method == "predict_proba" else 1  # The folds behind it are solved roughly.
            np.testing.assert_allclose(
                getattr(model, method)(rows), getattr(fresh, method)(rows), atol=looser * tolerance
            )


def through_a_file(model, folder):
    mg.save(model, folder / "model")
    return mg.load(folder / "model", kernel=model.kernel if callable(getattr(model, "kernel", None)) else None)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("case", CASES)
def test_a_loaded_estimator_forgets_and_updates_as_a_fresh_fit_would(case, weights, tmp_path):
    model, X, y = CASES[case]
    whole, part, first = (
        clone(model).fit(*(rows_of(one, rows) for one in (X, y, weights)))
        for rows in (np.arange(90), KEPT, np.arange(70))
    )
    loaded, new = through_a_file(whole, tmp_path), rows_of(X, np.arange(5, 15))
    forgotten = mg.forget(loaded, X, y, GONE, weights)
    assert_same(loaded, whole)
    assert forgotten.get_params() == model.get_params()
    assert_agree(forgotten, part, new)
    assert mg.verify(forgotten, *(rows_of(one, KEPT) for one in (X, y, weights))).converged
    assert_agree(mg.update(through_a_file(first, tmp_path), X, y, weights), whole, new)


def test_the_result_is_libsvm_s_model_of_the_remaining_rows():
    model = mg.forget(mg.SVC(class_weight="balanced").fit(X, TWO), X, TWO, GONE)
    assert_agree(model, peer.SVC(class_weight="balanced", tol=1e-8).fit(X[KEPT], TWO[KEPT]), X)


def test_a_precomputed_kernel_loses_rows_and_columns():
    K = laplacian_kernel(X)
    model = mg.SVC(kernel="precomputed").fit(K[:70, :70], TWO[:70])
    model = mg.forget(mg.update(model, K, TWO), K, TWO, GONE)
    assert_agree(model, clone(model).fit(K[KEPT][:, KEPT], TWO[KEPT]), K[:, KEPT])


def test_a_class_may_go_and_come():
    model, order = mg.SVC().fit(X, THREE), np.argsort(THREE == "oak", kind="stable")
    fewer = mg.forget(model, X, THREE, THREE == "oak")
    assert fewer.classes_.tolist() == ["ash", "elm"]
    assert_agree(mg.update(fewer, X[order], THREE[order]), model, X)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sets(st.integers(0, 89), max_size=20), st.sets(st.integers(0, 69), max_size=20))
def test_forgetting_twice_is_fitting_on_what_is_left(first, second):
    left = np.delete(np.arange(90), list(first))
    model = mg.forget(mg.forget(mg.SVR().fit(X, TARGET), X, TARGET, first), X[left], TARGET[left], second)
    left = np.delete(left, list(second))
    assert_agree(model, mg.SVR().fit(X[left], TARGET[left]), X)


@pytest.mark.parametrize("weighted", [["svc"], ["svc", "standardscaler"]])
def test_a_pipeline_s_steps_are_fitted_again(weighted):
    def fitted(rows):
        weights = {f"{step}__sample_weight": WEIGHTS[rows] for step in weighted}
        return make_pipeline(StandardScaler(), "passthrough", PCA(3), mg.SVC()).fit(X[rows], TWO[rows], **weights)

    model = mg.forget(fitted(np.arange(90)), X, TWO, GONE, WEIGHTS)
    np.testing.assert_array_equal(model[0].mean_, fitted(KEPT)[0].mean_)
    assert_agree(model, fitted(KEPT), X)


def test_a_search_keeps_its_choice(tmp_path):
    search = mg.SVMSearchCV(make_pipeline(MinMaxScaler(), mg.SVC()), {"svc__C": [0.1, 10]}, cv=2).fit(X, THREE)
    model = mg.forget(through_a_file(search, tmp_path), X, THREE, GONE)
    assert model.best_params_ == search.best_params_
    assert_agree(model, clone(search.best_estimator_).fit(X[KEPT], THREE[KEPT]), X)


def changed(array, at, value):
    array = np.array(array)
    array[at] = value
    return array


@pytest.mark.parametrize(
    "model", [mg.SVC(), mg.LinearSVC(), make_pipeline(StandardScaler(), mg.SVC()), mg.SVC(kernel=laplacian_kernel)]
)
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ((X[:-1], THREE[:-1], None), "89 rows"),
        ((X[::-1], THREE[::-1], None), "another order"),
        ((changed(X, (50, 2), X[50, 2] + 1e-4), THREE, None), "other values"),
        ((X * [1, 1, 1, 2], THREE, None), "other values"),
        ((X, changed(THREE, 50, "elm" if THREE[50] == "oak" else "oak"), None), "targets differ"),
        ((X, np.char.upper(THREE), None), "classes are"),
        ((X, THREE, changed(np.ones(90), 50, 1.001)), "weights differ"),
    ],
)
def test_other_data_is_refused(model, data, cause):
    with pytest.raises(ValueError, match=f"not the model's training data.*{cause}"):
        mg.forget(clone(model).fit(X, THREE), data[0], data[1], GONE, data[2])


def test_the_same_data_passes_in_another_form():
    model = mg.SVC().fit(X, TWO)
    for same in sparse.csr_array(X), X.tolist(), np.nextafter(X, 9), np.asfortranarray(X):
        assert mg.forget(model, same, TWO.tolist(), 3, np.ones(90)).shape_fit_ == (89, 4)


def test_update_wants_the_old_rows_first():
    model = mg.LinearSVR().fit(X[:70], TARGET[:70], WEIGHTS[:70])
    for data, cause in [
        ((X[70:], TARGET[70:], WEIGHTS[70:]), "followed by the new"),
        ((X[::-1], TARGET[::-1], WEIGHTS[::-1]), "another order"),
        ((X, TARGET), "weights differ"),
        ((X, TARGET[1:]), "y has 89"),
    ]:
        with pytest.raises(ValueError, match=cause):
            mg.update(model, *data)


@pytest.mark.parametrize("rows", [[90], [-1], [0.5], ["7"], [True, False], range(90)])
def test_rows_must_be_some_positions(rows):
    with pytest.raises(ValueError, match=r"^rows "):
        mg.forget(mg.SVC().fit(X, TWO), X, TWO, rows)


def test_models_that_cannot_be_fitted_again_are_refused_by_name():
    with pytest.raises(TypeError, match=r"StreamingSVC.*partial_fit"):
        mg.update(mg.StreamingSVC().fit(X, TWO), X, TWO)
    with pytest.raises(ValueError, match="converted"):
        mg.forget(mg.from_sklearn(peer.SVC().fit(X, TWO)), X, TWO, GONE)


def marked_table():
    """Customers, of whom two have marks in a number, a category, a text, a stray cell and the label's spelling."""
    table, score = customers(120)
    table["note"] = np.where(score > 0, "pays on time as a rule", "is late with most bills")
    table = table.astype({"income": object}).assign(branch="north")
    labels = np.where(score > 0, "good", "bad").astype(object)
    for row in 7, 8:
        table.loc[row, ["age", "home town", "note", "income", "branch"]] = (
            987654.321,
            "Zzyzx",
            "qwxzy",
            "Xyzzy",
            "Zzyzx",
        )
    labels[7] = " GoOd"
    return table, labels, score


@pytest.mark.filterwarnings("ignore::margrave.TableWarning")
@pytest.mark.parametrize("kind", [mg.AutoSVC, mg.AutoSVR])
@pytest.mark.parametrize("kernel", [{"gamma": 0.1}, {"kernel": "linear"}])
def test_nothing_of_a_forgotten_row_stays_in_an_auto_model_s_file(kind, kernel, tmp_path):
    table, labels, score = marked_table()
    y, kept = labels if kind is mg.AutoSVC else score, np.delete(np.arange(120), [7, 8])
    model = through_a_file(kind(C=1, kinds={"note": "text"}, cv=2, **kernel).fit(table, y), tmp_path)
    marks = [b"zzyzx", b"qwxzy", b"xyzzy"]
    assert all(mark in (tmp_path / "model").read_bytes().lower() for mark in marks)
    model = through_a_file(mg.forget(model, table[table.columns[::-1]], y, [7, 8]), tmp_path)
    content = (tmp_path / "model").read_bytes()
    assert not any(mark in content.lower() for mark in [*marks, b"987654", b"zzy"])
    assert b"GoOd" not in content
    assert np.float64(987654.321).tobytes() not in content

    fresh = clone(model).fit(table.iloc[kept], y[kept])
    assert model.dropped_columns_ == {"branch": "constant"}
    assert model.summary_.rows == 118
    assert_same((model.schema_, model.encoding_), (fresh.schema_, fresh.encoding_))
    assert_same(model.drift_reference_.columns, fresh.drift_reference_.columns)
    same = clone(model.estimator_).fit(rows := fresh.encode(table.iloc[kept]), fresh.fitted_targets(y[kept]))
    assert_agree(model.estimator_, same, rows, 5e-3)


def test_a_forgotten_support_vector_leaves_the_file(tmp_path):
    marked = changed(X, (7, 0), 3.14159265)
    model = through_a_file(make_pipeline(MinMaxScaler(), mg.SVC(probability=True)).fit(marked, TWO), tmp_path)
    assert marked[7, 0].tobytes() in (tmp_path / "model").read_bytes()
    mg.save(mg.forget(model, marked, TWO, [7]), tmp_path / "model")
    assert marked[7, 0].tobytes() not in (tmp_path / "model").read_bytes()


def test_an_auto_model_updates_with_weights_and_knows_its_rows():
    table, score = customers(150)
    table["answer"] = y = pd.Series(np.where(score > 0, "good", "bad"), name="answer")
    table.loc[140:, "home town"] = "Lima"
    weights = np.arange(150) % 3.0
    old = mg.AutoSVC(C=1, gamma=0.1, class_weight="balanced", cv=2).fit(table[:120], y[:120], weights[:120])
    model, fresh = mg.update(old, table, y.to_numpy(), weights), clone(old).fit(table, y, weights)
    assert (model.target_name_, model.dropped_columns_) == ("answer", {"answer": "the target"})
    assert_agree(model, fresh, table, 0.01)
    held = model.encode(table)[held_rows(model)]
    np.testing.assert_array_equal(held, model.estimator_.support_vectors_[model.estimator_.support_.argsort()])
    for other, cause in ((table.assign(age=30), y, weights), "other values"), ((table, y), "weights differ"):
        with pytest.raises(ValueError, match=cause):
            mg.update(old, *other)


def test_a_text_classifier_forgets_words():
    texts = [f"{word} {number}" for number in range(12) for word in ("my card is lost", "i want a refund")]
    texts[4], y = "my card is with qwxzy", ["card", "refund"] * 12
    model = mg.forget(mg.TextClassifier(C=1).fit(texts, y), texts, y, [4])
    fresh = mg.TextClassifier(C=1).fit(texts[:4] + texts[5:], y[:4] + y[5:])
    assert model.encoding_.vocabularies[0].terms == fresh.encoding_.vocabularies[0].terms
    np.testing.assert_allclose(model.estimator_.coef_, fresh.estimator_.coef_, atol=0.01)


def test_an_image_classifier_forgets_a_class():
    digits = load_digits(n_class=3)
    images, y = digits.images[:24], np.array(["nought", "one", "qwxzy"])[digits.target[:24]]
    model = mg.forget(mg.ImageClassifier(kernel="linear", C=1, cv=2).fit(images, y), images, y, y == "qwxzy")
    assert "qwxzy" not in repr(vars(model.summary_))
    assert_agree(model, clone(model).fit(images[y != "qwxzy"], y[y != "qwxzy"]), images, 1e-3)


@pytest.mark.filterwarnings("ignore::margrave.TableWarning")
@pytest.mark.parametrize("options", [{}, {"max_rows": 100}, {"window": 3}])
def test_a_detector_forgets_and_updates(options, tmp_path):
    table = customers(260)[0].drop(columns="joined")
    table.loc[7, "home town"], table["income"] = "Zzyzx", table["income"] / 1000
    old = through_a_file(mg.NoveltyDetector(0.05, gamma=0.05, **options).fit(table[:240]), tmp_path)
    model = through_a_file(mg.forget(mg.update(old, table), table, None, [7]), tmp_path)
    assert b"zzyzx" not in (tmp_path / "model").read_bytes().lower()
    assert_agree(model, clone(old).fit(table.drop(7)), table)
    with pytest.raises(ValueError, match="another order"):
        mg.forget(model, table.drop(7)[::-1], None, [0])


@pytest.mark.filterwarnings("ignore::margrave.TableWarning")
def test_a_detector_reads_its_columns_anew():
    table = pd.DataFrame(X, columns=list("abcd")).assign(alarm=None, valve=1.0)
    table.loc[:5, "alarm"], table.loc[:5, "valve"] = "on", np.arange(6.0)
    old = mg.NoveltyDetector(0.05).fit(table)
    model, fresh = mg.forget(old, table, None, range(6)), clone(old).set_params(gamma=old.settings_.gamma)
    assert model.get_params() == old.get_params()
    assert model.settings_ == fresh.fit(table[6:]).settings_ != old.settings_
    assert model.dropped_columns_ == {"alarm": "empty"}
    assert_agree(model, fresh, table)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", [mg.SVC(kernel="sigmoid", gamma=2.0), mg.SVC(max_iter=10)])
def test_without_a_unique_optimum_the_old_solution_leaves_no_mark(model):
    assert_agree(mg.forget(clone(model).fit(X, TWO), X, TWO, GONE), clone(model).fit(X[KEPT], TWO[KEPT]), X, 1e-12)


@pytest.mark.parametrize("model", [mg.SVC(), mg.LinearSVC(tol=1e-9), mg.AutoSVC(kernel="linear", C=1.0)])
def test_a_class_that_goes_leaves_class_weight(model):
    old, left = clone(model).set_params(class_weight={"ash": 2, "elm": 3}).fit(X, THREE), THREE != "elm"
    new = mg.forget(old, X, THREE, ~left)
    assert (new.class_weight, old.class_weight) == ({"ash": 2}, {"ash": 2, "elm": 3})
    assert_agree(new, clone(model).set_params(class_weight={"ash": 2}).fit(X[left], THREE[left]), X)


@pytest.mark.parametrize("name", ["class_weight", "costs"])
def test_a_text_s_label_that_goes_leaves_the_weights(name):
    texts, y = ["my card is lost", "refund the fee", "a late parcel"] * 4, [["card"], ["fee", "refund"], ["late"]] * 4
    old = mg.TextClassifier(C=1, **{name: {"card": 2, "late": 3}}).fit(texts, y)
    assert mg.forget(old, texts, y, [2, 5, 8, 11]).decision_weights_.tolist() == [2, 1, 1]


def test_a_class_that_goes_leaves_costs():
    old = mg.AutoSVC(kernel="linear", C=1.0, costs={"ash": 2, "elm": 3}).fit(X, THREE)
    assert mg.forget(old, X, THREE, THREE == "elm").costs_.tolist() == [2, 1]


def test_a_summary_says_that_its_score_is_of_the_rows_before_forgetting():
    model = mg.forget(mg.AutoSVC(kernel="linear", C=1.0).fit(X, TWO), X, TWO, GONE)
    assert "cross-validated on the original 90 rows" in str(model.summary())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("step", [TargetEncoder(random_state=0), NMF(2, random_state=0)])
def test_steps_that_transform_their_training_rows_otherwise_are_known_again(step):
    rows = np.abs(X).round()
    model = make_pipeline(step, mg.SVC()).fit(rows, TWO)
    assert_agree(mg.forget(model, rows, TWO, GONE), clone(model).fit(rows[KEPT], TWO[KEPT]), rows)


def test_rows_in_other_units_are_refused_though_a_new_scaler_would_hide_it():
    with pytest.raises(ValueError, match="other values"):
        mg.forget(make_pipeline(StandardScaler(), mg.SVC()).fit(X, TWO), 2 * X + 1, TWO, GONE)


@pytest.mark.parametrize("seed", range(8))
def test_with_every_row_at_its_bound_the_intercept_is_the_middle_of_its_range(seed):
    rows = np.random.default_rng(seed).normal(size=(600, 3))
    y = rows[:, 0] > 0.7
    model = mg.forget(mg.SVC(C=1e-3, class_weight="balanced").fit(rows, y), rows, y, range(5))
    values = model.decision_function(rows[5:])
    assert values.max() == pytest.approx(-values.min())
