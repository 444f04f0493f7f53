"""scikit-learn's threshold wrappers."""

from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

import margrave as mg
from tests.io.saved.samples.estimators import TWO, fitted

SAMPLES = {
    "fixed-threshold": fitted(FixedThresholdClassifier(mg.SVC(probability=True), threshold=0.2), y=TWO),
    "tuned-threshold": fitted(TunedThresholdClassifierCV(mg.LinearSVC(), cv=2, store_cv_results=True), y=TWO),
}
