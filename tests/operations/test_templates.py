"""No fitted estimator that is only a parameter keeps a row after `forget`, or reaches a file."""

import pickle

import numpy as np
import pytest
from sklearn.decomposition import KernelPCA
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline, make_pipeline

import margrave as mg
from margrave.operations.refit import held_rows

X = np.random.default_rng(0).normal(size=(60, 3))
Y = (X[:, 0] > 0) ^ (np.arange(60) == 7)  # The wrong label makes row 7 a support vector.
ROW = X[7].tobytes()


def fitted():
    return mg.SVC().fit(X, Y)


SEARCHES = {
    "estimator": lambda: mg.SVMSearchCV(fitted(), {"C": [1, 10]}, cv=2),
    "pipeline": lambda: GridSearchCV(make_pipeline(fitted()), {"svc__C": [1]}, cv=2),
    "in a pipeline": lambda: make_pipeline(mg.SVMSearchCV(fitted(), {"C": [1]}, cv=2)),
    "grid": lambda: mg.SVMSearchCV(Pipeline([("svm", mg.SVC())]), {"svm": [fitted(), mg.LinearSVC()]}, cv=2),
    "random": lambda: RandomizedSearchCV(Pipeline([("svm", mg.SVC())]), {"svm": [fitted()]}, n_iter=1, cv=2),
    "search": lambda: GridSearchCV(GridSearchCV(mg.SVC(), {}, cv=2).fit(X, Y), {}, cv=2),
}


@pytest.mark.parametrize("name", SEARCHES)
def test_a_forgotten_row_is_in_no_pickle_or_file(name, tmp_path):
    search = SEARCHES[name]().fit(X, Y)
    new = mg.forget(search, X, Y, [7])
    assert ROW in pickle.dumps(search)
    assert held_rows(search) is None
    assert ROW not in pickle.dumps(new)
    assert held_rows(new) is not None
    assert new.score(X, Y) > 0.9
    mg.save(new, tmp_path / "model")
    assert ROW not in (tmp_path / "model").read_bytes()


def test_a_file_holds_no_rows_but_those_that_inspect_lists(tmp_path):
    pipeline = Pipeline([("svm", fitted())])
    mg.save(GridSearchCV(pipeline, {"svm": [mg.LinearSVC()]}, cv=2).fit(X, Y), tmp_path / "model")
    assert ROW not in (tmp_path / "model").read_bytes()
    assert not len(held_rows(mg.load(tmp_path / "model")))


def test_a_frozen_step_is_kept_by_update_and_refused_by_forget():
    model = make_pipeline(FrozenEstimator(KernelPCA(2).fit(X)), mg.SVC()).fit(X[:50], Y[:50])
    assert mg.update(model, X, Y)[0] is model[0]
    with pytest.raises(TypeError, match="FrozenEstimator"):
        mg.forget(model, X[:50], Y[:50], [7])
