"""The linear estimators under scikit-learn's estimator checks."""

import pytest
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from margrave import LinearOneClassSVM, LinearSVC, LinearSVR, StreamingSVC, StreamingSVR

ESTIMATORS = [LinearSVC(), LinearSVR(), LinearOneClassSVM(), StreamingSVC(), StreamingSVR()]
VARIANTS = [
    LinearSVC(loss="hinge"),
    LinearSVC(penalty="l1"),
    LinearSVC(multi_class="crammer_singer"),
    LinearSVR(loss="squared_epsilon_insensitive"),
]
STREAMING_FAILURES = {
    f"check_sample_weight_equivalence_on_{form}_data": "a few stochastic passes depend on the order of the rows"
    for form in ("dense", "sparse")
}

pytestmark = pytest.mark.filterwarnings("ignore:The rows surround the origin")


def expected_failures(estimator):
    return STREAMING_FAILURES if hasattr(estimator, "partial_fit") else {}


@parametrize_with_checks(ESTIMATORS + VARIANTS, expected_failed_checks=expected_failures)
def test_scikit_learn_s_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_column_names_are_kept_and_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
