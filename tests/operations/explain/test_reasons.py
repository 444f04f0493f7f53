"""`explain` against Shapley's formula, evaluated by brute force through the model's public methods."""

import sys
from itertools import combinations
from math import factorial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import margrave
from margrave import SVC, SVDD, SVR, AutoSVC, AutoSVR, LinearSVC, LinearSVR, OneClassSVM, SVMSearchCV, explain
from margrave.operations.explain import shapley
from tests.table_cases import customers

random = np.random.default_rng(0)
X = random.normal(size=(150, 4)) * [1, 2, 1, 0.5] + [0, 3, 0, 0]
TARGET = X[:, 0] * (X[:, 1] - 3) + np.sin(2 * X[:, 2]) + X[:, 0]
y, y3 = TARGET > 0, np.digitize(TARGET, [-0.5, 0.5])
TABLE, SCORE = customers()


def output_of(model):
    return model.predict if is_regressor(model) else model.decision_function


def brute_force(model, rows, background):
    """For rows in an array or a pandas frame."""
    width, frames = rows.shape[1], (pd.DataFrame(rows), pd.DataFrame(background))
    own = frames[0].iloc[np.arange(len(rows)).repeat(len(background))].reset_index(drop=True)
    other = pd.concat([frames[1]] * len(rows), ignore_index=True)
    worths, values = {}, [0] * width
    for members in (one for size in range(width + 1) for one in combinations(range(width), size)):
        mixed = other.copy()
        for at in members:
            mixed.isetitem(at, own.iloc[:, at])
        outputs = output_of(model)(mixed if isinstance(rows, pd.DataFrame) else mixed.to_numpy())
        worths[members] = outputs.reshape(len(rows), len(background), *outputs.shape[1:]).mean(axis=1)
        for at in members:
            weight = factorial(len(members) - 1) * factorial(width - len(members)) / factorial(width)
            values[at] += weight * (worths[members] - worths[tuple(one for one in members if one != at)])
    return np.stack(values, axis=1)


def assert_adds_up(found, model, rows):
    assert_allclose(found.values.sum(axis=1) + found.base_values, output_of(model)(rows), rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize(
    ("model", "target", "method"),
    [
        (LinearSVC(), y3, "weights"),
        (make_pipeline(StandardScaler(), LinearSVR()), TARGET, "weights"),
        (SVC(kernel="linear"), y, "weights"),
        (make_pipeline(StandardScaler(), SVC()), y, "product"),
        (SVR(kernel="laplacian"), np.column_stack([TARGET, y]), "product"),
        (SVC(decision_function_shape="ovo"), y3, "product"),
        (SVMSearchCV(SVC(), {"gamma": [0.1, 1]}, cv=2), y, "product"),
        (OneClassSVM(), None, "product"),
        (SVDD(kernel="linear"), None, "every"),
        (SVC(), y3, "every"),
        (SVR(kernel="exponential"), TARGET, "every"),
        (make_pipeline(PCA(3), SVC()), y, "every"),
    ],
)
def test_exact_values_are_those_of_shapley_s_formula(model, target, method):
    found = explain(model.fit(X, target), X[:3], X[10:15])
    assert method in found.method
    assert_allclose(found.values, brute_force(model, X[:3], X[10:15]), atol=1e-7)
    assert_array_equal(found.data, X[:3])
    assert_adds_up(explain(model, X[:3]), model, X[:3])


@pytest.fixture(scope="module")
def auto():
    table = TABLE.assign(
        id=range(200), note=[f"Call {at % 150}, it's {'late' if one > 0 else 'OK'}!" for at, one in enumerate(SCORE)]
    )
    return AutoSVC(kernel="rbf", C=1, gamma=0.1, cv=2).fit(table, SCORE > 0), table


def test_an_auto_model_is_explained_by_the_table_s_own_columns(auto):
    model, table = auto
    found = explain(model, table[:2], table[20:23])
    assert found.feature_names == list(table)
    assert_allclose(found.values, brute_force(model, table[:2], table[20:23]), atol=1e-7)
    assert not found.values[:, list(table).index("id")].any()


@pytest.mark.parametrize(
    ("kind", "target"), [(AutoSVR, SCORE), (AutoSVC, np.digitize(SCORE, np.quantile(SCORE, [0.3, 0.7])))]
)
def test_a_learned_metric_is_explained_by_the_columns_before_it(kind, target):
    model = kind(kernel="exponential", C=1, cv=2).fit(TABLE, target)
    assert model.metric_learner_ is not None
    assert_allclose(
        explain(model, TABLE[:2], TABLE[20:23]).values, brute_force(model, TABLE[:2], TABLE[20:23]), atol=1e-6
    )
    assert_adds_up(explain(model, TABLE[:2]), model, TABLE[:2])


def test_a_row_s_default_reasons_do_not_depend_on_the_other_rows_or_on_saving(auto, tmp_path):
    model, table = auto
    margrave.save(model, tmp_path / "model")
    together, alone = explain(model, table[:3]), explain(margrave.load(tmp_path / "model"), table.iloc[2])
    assert_adds_up(together, model, table[:3])
    assert_allclose(alone.values, together[2].values, atol=1e-9)


def test_the_default_background_of_an_auto_model_stands_in_for_its_training_rows():
    model = AutoSVR(kernel="linear", C=1, cv=2).fit(TABLE, SCORE)
    default, trained = explain(model, TABLE[:5]), explain(model, TABLE[:5], TABLE, n_permutations=2)
    assert np.abs(default.values - trained.values).max() < 0.1 * SCORE.std()


@pytest.mark.parametrize("library", [pd, pl])
def test_a_pipeline_that_encodes_columns_is_explained_by_those_that_it_takes(library):
    columns = {"a": X[:, 0], "b": X[:, 1], "kind": np.where(X[:, 2] > 0, "up", "down")}
    table, frame = library.DataFrame(columns), pd.DataFrame(columns)
    model = make_pipeline(make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough"), SVC())
    found = explain(model.fit(table, y), table[5:7], table[:4])
    assert_allclose(found.values, brute_force(model, frame[5:7], frame[:4]), atol=1e-7)
    with pytest.raises(ValueError, match="Pass some training rows as background"):
        explain(model, table[:1])


def test_sampled_values_add_up_and_converge(monkeypatch):
    monkeypatch.setattr(shapley, "CHUNK_CELLS", 5000)
    wide = np.hstack([X, np.random.default_rng(1).normal(size=(150, 8))])
    model = SVR(kernel="exponential").fit(wide, TARGET + wide[:, 4:7].prod(axis=1))
    exact, coarse, fine = (explain(model, wide[:4], wide[9:11], n_permutations=count) for count in (None, 4, 400))
    assert (exact.method, fine.method) == ("exact, from every coalition", "sampled from 400 permutations")
    assert_adds_up(coarse, model, wide[:4])
    errors = [np.linalg.norm(one.values - exact.values) / np.linalg.norm(exact.values) for one in (coarse, fine)]
    assert errors[1] < min(0.02, errors[0] / 4)


@pytest.mark.parametrize("gamma", [0.002, 0.3])
def test_a_product_kernel_of_many_columns_adds_up(gamma):
    wide = np.random.default_rng(1).normal(size=(40, 300))
    model = SVC(gamma=gamma).fit(wide, wide[:, 0] > 0)
    assert_adds_up(explain(model, wide[:34], wide[36:]), model, wide[:34])


@pytest.mark.parametrize("model", [LinearSVC(), SVC(), SVC(kernel="poly")])
def test_sparse_rows_have_the_dense_ones_reasons(model):
    rows = np.maximum(X, 0)
    expected = explain(model.fit(rows, y), rows[:3], rows[5:9]).values
    assert_allclose(
        explain(model, sparse.csr_matrix(rows[:3]), sparse.coo_array(rows[5:9])).values, expected, atol=1e-9
    )


def test_an_auto_model_of_a_wide_sparse_matrix_credits_only_the_cells_that_a_row_holds():
    wide = sparse.random_array((60, 1100), density=0.05, rng=0, format="csr")
    model = AutoSVR(C=1, cv=2).fit(wide, TARGET[:60])
    assert_adds_up(found := explain(model, wide[:1], n_permutations=2), model, wide[:1])
    assert_array_equal(np.flatnonzero(np.abs(found.values) > 1e-12), np.sort(wide[:1].indices))


def test_an_explanation_prints_plots_and_converts(monkeypatch):
    frame = pd.DataFrame(X, columns=["$a_$", "b", "c", "d"])
    model = LinearSVC().fit(frame, np.array(["low", "mid", "high"])[y3])
    found, row = explain(model, frame), int(X[:, 0].argmax())
    assert str(found[row]).startswith(f"Score for high: {model.decision_function(frame)[row, 0]:.4g}")
    assert f"$a_$ = {X[row, 0]:.4g}" in str(found[row]).splitlines()[1]
    assert found.top(1)[0][row] == ["$a_$"]
    assert "exact" in str(found)
    assert found.plot(Figure().subplots()).get_yticklabels()[0].get_text() == "$a_$"
    monkeypatch.setitem(sys.modules, "shap", SimpleNamespace(Explanation=lambda *arrays, **names: (arrays, names)))
    arrays, names = found.to_shap()
    assert [one.shape for one in arrays] == [(150, 4, 3), (150, 3), (150, 4)]
    assert names == {"feature_names": list(frame), "output_names": ["high", "low", "mid"]}


def test_what_cannot_be_explained_is_refused():
    with pytest.raises(TypeError, match="its own explain"):
        explain(margrave.NoveltyDetector().fit(X), X)
    with pytest.raises(ValueError, match="precomputed"):
        explain(SVC(kernel="precomputed").fit(X @ X.T, y), X @ X.T)
    with pytest.raises(ValueError, match="3 features"):
        explain(SVC().fit(X, y), X, X[:, :3])
    with pytest.raises(ValueError, match="n_permutations=0"):
        explain(SVC().fit(X, y), X, n_permutations=0)
