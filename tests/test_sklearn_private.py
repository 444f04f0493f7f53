"""scikit-learn's private names are where Margrave expects them. A failure here means that a release has moved one."""

from pathlib import Path

import numpy as np
import pytest
from sklearn import svm
from sklearn.metrics import get_scorer, mean_absolute_error
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import PowerTransformer, StandardScaler

from margrave import sklearn_private as private

X, Y = np.arange(20.0)[:, None], np.arange(20) > 9


@pytest.mark.parametrize("name", private.NAMES)
def test_a_private_name_has_not_moved(name):
    assert getattr(private, name) is not None


@pytest.mark.parametrize("name", private.SEARCH_METHODS)
def test_searches_still_have_the_protected_method(name):
    assert callable(getattr(private.BaseSearchCV, name))


def test_a_name_that_has_moved_is_named(monkeypatch):
    monkeypatch.setitem(private.NAMES, "gone", "utils._gone.Gone")
    with pytest.raises(ImportError, match=r"no sklearn\.utils\._gone\.Gone"):
        _ = private.gone


def test_scorers_keep_their_private_attributes():
    search = GridSearchCV(svm.SVC(), {}, scoring=["accuracy", "roc_auc"], refit=False)
    assert list(private.search_scorer(search)) == ["accuracy", "roc_auc"]
    assert "decision_function" in private.response_method(get_scorer("roc_auc"))
    assert private.plain_metric(get_scorer("neg_mean_absolute_error")) == (mean_absolute_error, -1)
    assert private.plain_metric(get_scorer("f1_macro")) is None


def test_transformers_keep_their_private_attributes():
    assert private.output_container(StandardScaler().set_output(transform="pandas")) == "pandas"
    assert isinstance(private.standardiser(PowerTransformer().fit(X)), StandardScaler)


def test_svms_keep_their_private_attributes():
    assert private.fitted_gamma(model := svm.SVC().fit(X, Y)) == pytest.approx(1 / X.var())
    assert [len(one) for one in private.sigmoids(model)] == [0, 0]
    assert private.training_input(svm.SVC(kernel=np.inner).fit(X, Y)) is X
    assert "C" in private.constraints_of(svm.SVC)


def test_no_other_module_imports_a_private_name():
    found = []
    for path in Path(private.__file__).parent.rglob("*.py"):
        lines = [line.strip() for line in path.read_text("utf-8").splitlines() if "sklearn" in line]
        for line in (line for line in lines if line.startswith(("from sklearn", "import sklearn"))):
            if "._" in line or " _" in line:
                found.append(f"{path.name}: {line}")
    assert found == []
