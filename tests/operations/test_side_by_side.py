import numpy as np
import pandas as pd
import pytest
import sklearn.svm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OrdinalEncoder, StandardScaler

from margrave import SVC, AutoSVC, LinearSVC, StreamingSVC, compare_refits, from_sklearn


def rows(noise, seed, count=600):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(count, 3)), columns=["a", "b", "c"])
    return X, X["a"] + noise * random.normal(size=count) > 0


def test_noisier_labels_raise_the_share_and_another_sample_does_not():
    old, same, noisy = (SVC().fit(*rows(noise, seed)) for seed, noise in enumerate((0.3, 0.3, 1)))
    assert not compare_refits(old, same).rising
    assert not compare_refits(noisy, old).rising
    found = compare_refits(old, same, noisy, names=["jan", "feb", "mar"])
    assert (found.rising, len(found.flags)) == (True, 1)
    assert f"to {len(noisy.support_) / 600:.1%} in mar" in found.flags[0]
    last = found.models[2]
    assert (last.rows, last.support_vectors, last.margin) == (600, len(noisy.support_), noisy.margin_width_)
    assert 0 < last.latency < 1


def test_more_support_vectors_from_more_rows_are_no_rise():
    assert not compare_refits(*(LinearSVC().fit(*rows(0.5, 0, count)) for count in (500, 3000))).rising


@pytest.mark.parametrize(
    "make",
    [
        lambda: make_pipeline(StandardScaler(), SVC()),
        lambda: AutoSVC(kernel="linear", C=1, cv=2),
        lambda: make_pipeline(MinMaxScaler(), LinearSVC()),
    ],
)
def test_the_column_whose_scaler_shifted_is_named(make):
    X, y = rows(0.3, 0)
    old, new = make().fit(X, y), make().fit(X.assign(b=X["b"] + 4)[["b", "c", "a"]], y)
    found = compare_refits(old, new)
    spread = np.ptp(X["b"]) if "MinMax" in repr(old) else X["b"].std()
    assert (found.models[0].scaler_shift, found.models[1].shifted_column) == (0, "b")
    assert found.models[1].scaler_shift == pytest.approx(4 / spread, rel=0.01)
    assert "'b' is scaled" in found.flags[0]


def test_figures_that_a_kind_lacks_are_left_out():
    X, y = rows(0.3, 0)
    kernel = SVC(kernel="precomputed").fit((X @ X.T).to_numpy(), y)
    found = compare_refits(StreamingSVC(random_state=0).fit(X, y), from_sklearn(sklearn.svm.SVC().fit(X, y)), kernel)
    assert [one.support_share is None for one in found.models] == [True, False, False]
    assert str(found).splitlines()[1].split()[3:6] == ["-", "-", "-"]
    with pytest.raises(ValueError, match="two models or more"):
        compare_refits(kernel)


def test_an_encoder_of_categories_is_not_taken_for_a_scaler():
    model = make_pipeline(OrdinalEncoder(), SVC()).fit([["ash"], ["elm"], ["ash"], ["oak"]], [0, 1, 0, 1])
    assert compare_refits(model, model).models[1].scaler_shift is None
