"""Each finding is raised by a model with its fault, and not by one without."""

import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn.svm
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from margrave import SVC, SVR, AutoSVC, LinearSVC, MetricLearner, NoveltyDetector, SVMSearchCV, from_sklearn
from margrave.operations.evaluation import Evaluation
from margrave.operations.report.findings import findings_of

random = np.random.default_rng(0)
X = random.normal(size=(1600, 4))
TARGET = X[:, 0] + X[:, 1] + 0.7 * random.normal(size=len(X))
y, RARE = TARGET > 0, np.where(TARGET + 1.5 * random.normal(size=len(X)) > 3.3, "fraud", "fine")
WIDE = pd.DataFrame(X * [1, 1, 1000, 1], columns=["a", "b", "income", "d"])
RING = (X[:, :2] ** 2).sum(axis=1) + random.normal(size=len(X)) > 1.4
FLAGS = np.column_stack([X, random.random((len(X), 6)) < 0.002])


def found(model, X, y, fresh_y=None, rows=slice(800, None)):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = clone(model).fit(X[:800], y[:800])
    findings = findings_of(Evaluation.of(model, X[rows], (y if fresh_y is None else fresh_y)[rows], "report"))
    assert all(one.problem.endswith(".") and one.remedy.endswith(".") for one in findings)
    return " ".join(map(str, findings))


def grid(kind, gammas):
    return kind(make_pipeline(StandardScaler(), SVC()), {"svc__gamma": gammas}, cv=2)


CASES = {
    "unscaled: the spread of 'income'": [(SVC(), WIDE, y), (make_pipeline(StandardScaler(), SVC()), WIDE, y)],
    "unscaled: the spread of 'x2'": [(LinearSVC(), sparse.csr_array(WIDE.to_numpy()), y), (LinearSVC(), FLAGS, y)],
    "unscaled": [(LinearSVC(), WIDE, y), (make_pipeline(MinMaxScaler(), LinearSVC()), WIDE, y)],
    "Nearly every row is a support vector": [(SVC(gamma=50), X, y), (SVC(), X, y)],
    "wider epsilon": [(SVR(epsilon=0.001), X, TARGET), (SVR(epsilon=0.5), X, TARGET)],
    "rows of the rare class 'fraud'": [(SVC(), X, RARE), (LinearSVC(class_weight="balanced"), X, RARE)],
    "gamma=0.01 is the largest": [
        (grid(SVMSearchCV, [1e-4, 1e-3, 0.01]).set_params(scoring="roc_auc", estimator__svc__C=100), X, RING),
        (grid(SVMSearchCV, [1e-4, 0.3, 100]), X, RING),
    ],
    "the smallest that was tried": [(grid(GridSearchCV, [1, 10, 100]), X, RING), (grid(GridSearchCV, [1]), X, RING)],
    "Calibration is poor": [(SVC(probability=True), X, y, TARGET > 1.2), (SVC(probability=True), X, y)],
    "did not converge": [(SVC(max_iter=5), X, y), (SVC(), X, y)],
    "no better than a constant": [(SVR(), X, TARGET, -TARGET), (SVR(), X, TARGET)],
    "They are left out": [(SVC(), X, y * 1, y * 1 + (X[:, 0] > 2)), (SVC(), X, y * 1)],
    "Over half of the cells are gaps": [
        (AutoSVC(kernel="linear", C=1, cv=2), WIDE.assign(d=WIDE["d"].where(X[:, 3] > 1)), y),
        (AutoSVC(kernel="linear", C=1, cv=2), WIDE, y),
    ],
}


@pytest.mark.parametrize("words", CASES)
def test_a_fault_is_found(words):
    assert words in found(*CASES[words][0])


@pytest.mark.parametrize("words", CASES)
def test_a_sound_model_has_no_finding(words):
    assert found(*CASES[words][1]) == ""


def test_a_model_is_not_miscalibrated_for_knowing_its_training_rows():
    model = SVC(C=1000, gamma=1, probability=True)
    assert found(model, X, y, rows=slice(800)) == ""
    assert "Calibration is poor" in found(model, X, y, ~y, rows=slice(800))


def test_a_model_that_ranks_well_is_not_called_a_constant_for_never_predicting_the_rare_class():
    said = found(LinearSVC(C=0.01), X, RARE)
    assert "finds 0 of the" in said
    assert "constant" not in said


def test_the_scales_that_a_metric_learned_are_no_fault():
    assert "unscaled" not in found(make_pipeline(MetricLearner(), SVC(kernel="exponential")), X, X[:, 0] > 0)


def test_a_tie_with_an_inner_cell_is_no_edge():
    apart = X + 10 * y[:, None]
    assert found(SVMSearchCV(SVC(), {"C": [1, 10, 100]}, cv=2), apart, y) == ""


def test_an_imported_model_is_not_said_to_be_unconverged():
    model = from_sklearn(sklearn.svm.SVC().fit(X[:800], y[:800]))
    assert findings_of(Evaluation.of(model, X[800:], y[800:], "report")) == []


def test_a_detector_s_alerts_are_a_finding_only_when_well_over_its_rate():
    shifted = X + 20 * (np.arange(len(X)) >= 1400)[:, None]
    assert found(NoveltyDetector(), X, y) == ""
    assert "100.0% of the rows are alerts, against 1.0%" in found(NoveltyDetector(), shifted, y, rows=slice(1400, None))
