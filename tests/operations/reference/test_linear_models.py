"""`verify` must reject a linear model that is wrong."""

import numpy as np
import pytest
from sklearn import svm

from margrave import verify
from tests.cases import WEIGHTS, X
from tests.linear_cases import EXACT, SUPERVISED, each_of

ROWS = X + 2


@each_of(EXACT)
@pytest.mark.parametrize("attribute", ["coef_", "intercept_", "dual_coef_"])
def test_a_changed_model_fails(case, attribute):
    model = case.fit(ROWS)
    setattr(model, attribute, 0.9 * getattr(model, attribute))
    certificate = verify(model, ROWS, case.y)
    assert not certificate.converged
    assert certificate.objective - certificate.duality_gap <= model.certificate_.objective + 1e-9


@each_of(EXACT)
def test_other_weights_fail_and_other_rows_are_refused(case):
    model = case.fit(ROWS)
    assert not verify(model, ROWS, case.y, WEIGHTS).converged
    with pytest.raises(ValueError, match="fitted on 60"):
        verify(model, ROWS[:50], case.on(slice(50)).y)


@each_of(SUPERVISED)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_scikit_learn_s_models_get_a_true_gap(case):
    params = {"class_weight": "balanced"} if case.name == "LinearSVC" else {}
    certificate = verify(case.of(svm).fit(X, WEIGHTS, max_iter=3, random_state=0, **params), X, case.y, WEIGHTS)
    best = case.fit(X, WEIGHTS, intercept_scaling=1.0, **params).certificate_.objective
    assert -np.inf < certificate.objective - certificate.duality_gap <= best <= certificate.objective
