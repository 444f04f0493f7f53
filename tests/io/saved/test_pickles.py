"""A pickle holds plain data and the model's own class, and brings the whole model back."""

import copy
import io
import pickle
from functools import partial

import joblib
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline

import margrave as mg
from margrave.estimators.estimator import PLAIN_STATE, Estimator
from margrave.io.saved.container import VERSION
from tests.io.saved.sameness import assert_same
from tests.io.saved.samples import FILES, all_samples

SAMPLES = all_samples()
X = np.random.default_rng(0).normal(size=(3000, 3))
Y = X[:, 0] + X[:, 1] ** 2 > 1


class Watching(pickle.Unpickler):
    """Notes the names of Margrave's that a pickle asks for."""

    def __init__(self, content):
        super().__init__(io.BytesIO(content))
        self.asked = set()

    def find_class(self, module, name):
        self.asked |= {f"{module}.{name}"} if module.startswith("margrave") else set()
        return super().find_class(module, name)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_pickle_names_only_the_public_class(name):
    model = mg.load(min(FILES.rglob(f"{name}.margrave")), kernel=SAMPLES[name].kernel)
    reader = Watching(pickle.dumps(model))
    assert_same(model, reader.load())
    if isinstance(model, Estimator):
        assert reader.asked == {f"margrave.{type(model).__name__}"}


class Own(mg.SVC):
    def __init__(self, width=1.0):
        self.width = width
        super().__init__(kernel=partial(rbf_kernel, gamma=width))


def test_what_no_file_holds_comes_back_too():
    with sklearn.config_context(enable_metadata_routing=True):
        model = Own(0.5).set_fit_request(sample_weight=True).fit(X[:50], Y[:50])
        model.note_ = "kept"
        again = pickle.loads(pickle.dumps(model))
        assert again.get_metadata_routing().fit.requests == {"sample_weight": True}
    assert PLAIN_STATE in model.__getstate__()
    assert (type(again), again.width, again.note_) == (Own, 0.5, "kept")
    assert_array_equal(again.decision_function(X), model.decision_function(X))


def test_a_model_that_was_put_together_by_hand_is_pickled_as_it_is():
    model = mg.LinearSVR()
    model.coef_, model.intercept_, model.n_features_in_ = np.array([1, 2, 3]), 1.0, 3
    for again in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert_array_equal(again.coef_, [1, 2, 3])


def test_a_missing_parameter_takes_its_default_and_a_newer_state_is_refused():
    state = mg.SVR(tol=0.1).fit(X[:20], X[:20, 0]).__getstate__()
    del state["model"]["parameters"]["tol"]
    (model := object.__new__(mg.SVR)).__setstate__(state)
    assert model.tol == mg.SVR().tol
    with pytest.raises(ValueError, match="Upgrade Margrave"):
        model.__setstate__(state | {PLAIN_STATE: VERSION + 1})


@pytest.mark.parametrize("rows", [X[:99], sparse.csr_array(X[:99])], ids=["dense", "sparse"])
@pytest.mark.parametrize("model", [mg.SVC(probability=True), mg.LinearSVC(), mg.StreamingSVC()], ids=repr)
def test_joblib_may_map_the_arrays(model, rows, tmp_path):
    joblib.dump(model.fit(rows, Y[:99]), tmp_path / "model")
    again = joblib.load(tmp_path / "model", mmap_mode="r")
    assert_array_equal(again.decision_function(rows), model.decision_function(rows))


@pytest.mark.parametrize("svm", [mg.LinearSVC(probability=True), mg.SVC(n_landmarks=10)], ids=repr)
def test_slim_sheds_all_that_grows_with_the_rows(svm, tmp_path):
    model = make_pipeline(svm).fit(X, Y)
    small = mg.slim(model)
    assert len(pickle.dumps(small)) < 4000 < len(pickle.dumps(model))
    mg.save(small, tmp_path / "model")
    assert_array_equal(mg.load(tmp_path / "model").decision_function(X), model.decision_function(X))
    fresh = mg.forget(model, X, Y, [0]).decision_function(X)
    np.testing.assert_allclose(mg.forget(small, X, Y, [0]).decision_function(X), fresh, atol=0.01)
