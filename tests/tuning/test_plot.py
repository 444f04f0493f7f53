"""The picture of a search."""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline

from margrave import SVC, SVMSearchCV

X, y = make_classification(90, 5, random_state=0)


@pytest.fixture(autouse=True)
def _no_window():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def labels(ticks):
    return [tick.get_text() for tick in ticks]


def test_the_heat_map_has_c_upward_and_gamma_across_at_their_best_over_the_rest():
    grid = {"C": [10, 0.1], "gamma": [0.01, 1, "scale"], "kernel": ["rbf", "laplacian"]}
    search = SVMSearchCV(SVC(), grid, cv=3).fit(X, y)
    ax = search.plot()
    assert (ax.get_ylabel(), labels(ax.get_yticklabels())) == ("C", ["0.1", "10"])
    assert (ax.get_xlabel(), labels(ax.get_xticklabels())) == ("gamma", ["0.01", "1", "scale"])
    expected = search.cv_results_["mean_test_score"].reshape(2, 3, 2).max(axis=2)[::-1]
    np.testing.assert_array_equal(ax.images[0].get_array(), expected)
    assert search.plot(x="kernel", y="gamma").images[0].get_array().shape == (3, 2)


def test_one_parameter_gives_a_curve_of_the_chosen_metric():
    search = SVMSearchCV(SVC(), {"C": [0.01, 1]}, scoring=["f1", "roc_auc"], refit="roc_auc", cv=3).fit(X, y)
    for metric, asked in (("roc_auc", None), ("f1", "f1")):
        curve = search.plot(metric=asked).lines[0].get_ydata()
        np.testing.assert_array_equal(curve, search.cv_results_[f"mean_test_{metric}"])


def test_dropped_cells_are_marked():
    search = SVMSearchCV(SVC(), cv=3).fit(X, y)
    assert labels(search.plot().texts).count("dropped") == len(search.dropped_params_) > 0


def test_names_with_dollar_signs_stay_text():
    name = r"$\cost^$"
    search = SVMSearchCV(Pipeline([(name, SVC())]), scoring={name: "f1"}, refit=name, cv=3).fit(X, y)
    ax = search.plot()
    ax.figure.canvas.draw()  # As mathematics, the name would not parse.
    assert ax.get_ylabel() == f"{name}__C"


def test_what_is_missing_is_named(monkeypatch):
    search = SVMSearchCV(SVC(), {"C": [0.01, 1]}, cv=3)
    with pytest.raises(NotFittedError):
        search.plot()
    with pytest.raises(ValueError, match=r"no parameter 'nu'. Choose from \['C'\]"):
        search.fit(X, y).plot(x="nu")
    with pytest.raises(ValueError, match="no score named 'f1'"):
        search.plot(metric="f1")
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r'pip install "margrave\[plot\]"'):
        search.plot()
