import numpy as np
import pytest
import sklearn.svm
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from margrave import SVC, AutoSVC, LinearSVC, SVMSearchCV
from margrave.workflows.parts import Parts

X, y = load_iris(return_X_y=True)
MODELS = [
    LinearSVC(),
    make_pipeline(StandardScaler(), "passthrough", SVC()),
    GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [1, 2]}, cv=2),
    make_pipeline(StandardScaler(), SVMSearchCV(SVC(), {"C": [1, 2]}, cv=2)),
    AutoSVC(kernel="rbf", C=1, gamma=0.2, cv=2),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_a_changed_svm_goes_back_into_a_new_model(model):
    model = clone(model).fit(X, y)
    parts, before = Parts.of(model, "test"), model.predict(X)
    assert np.mean(parts.svm.predict(parts.encode(X)) == before) > 0.97
    changed = parts.with_svm(clone(parts.svm).fit(parts.encode(X), (y + 1) % 3))
    assert type(changed) is type(model)
    assert np.mean(changed.predict(X) == (y + 1) % 3) > 0.9
    np.testing.assert_array_equal(model.predict(X), before)


def test_other_models_are_refused_by_name():
    with pytest.raises(TypeError, match=r"drift does not take a SVC inside a Pipeline.*from_sklearn"):
        Parts.of(make_pipeline(sklearn.svm.SVC()).fit(X, y), "drift")
    with pytest.raises(TypeError, match="does not take a str"):
        Parts.of("model.svm", "drift")
    with pytest.raises(ValueError, match="refit=False"):
        Parts.of(SVMSearchCV(SVC(), {"C": [1]}, cv=2, refit=False).fit(X, y), "drift")


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_an_unfitted_model_is_refused(model):
    with pytest.raises(NotFittedError):
        Parts.of(model, "test")
