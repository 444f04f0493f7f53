"""A pytest plugin that points scikit-learn's own SVM tests at Margrave's classes.

python -m pytest -c /dev/null -p tests.estimators.sklearn_plugin --pyargs sklearn.svm.tests
"""

import pytest
import sklearn.svm

import margrave

REBOUND = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR")

# The tests that Margrave fails on purpose, by reason. A name without parameters stands for all its cases,
# and need not be in every version of scikit-learn.
DELIBERATE_FAILURES = {
    "probability=True is kept, not deprecated": [
        "test_svm::test_probability_raises_futurewarning",
        "test_svm::test_svc_nusvc_probA_probB_deprecated",
    ],
    "a negative sample weight is an error, not a zero": [
        "test_svm::test_negative_weights_svc_leave_just_one_label",
        "test_svm::test_negative_weights_svc_leave_two_labels[partial-mask-label-1-SVC]",
        "test_svm::test_negative_weights_svc_leave_two_labels[partial-mask-label-1-NuSVC]",
        "test_svm::test_negative_weight_equal_coeffs[partial-mask-label-1-SVC]",
        "test_svm::test_negative_weight_equal_coeffs[partial-mask-label-1-NuSVC]",
        "test_svm::test_negative_weight_equal_coeffs[partial-mask-label-1-NuSVR]",
    ],
    "a model fitted on dense rows predicts sparse ones": ["test_svm::test_bad_input"],
    "break_ties works with decision_function_shape='ovo'": ["test_svm::test_svc_invalid_break_ties_param"],
    "a decision value of exactly zero votes the same way in predict and in decision_function": [
        "test_svm::test_svc_ovr_tie_breaking"
    ],
    "a fit that reaches the optimum within max_iter does not warn": [
        "test_svm::test_libsvm_convergence_warnings",
        "test_svm::test_linear_svm_convergence_warnings",
        "test_sparse::test_timeout",
    ],
    "a kernel function that returns the wrong shape is refused at fit": ["test_svm::test_svr_errors"],
    "a kernel function gets the support rows alone, and this test's is right only for all rows": [
        "test_svm::test_custom_kernel_not_array_input[SVC]"
    ],
    "a nu too small for the overlap of the classes is an error, not a model of no margin": [
        "test_svm::test_n_iter_libsvm[42-4-NuSVC-ndarray]"
    ],
    "the intercept is free by default, so intercept_scaling defaults to None": [
        "test_svm::test_dense_liblinear_intercept_handling",
        "test_sparse::test_sparse_liblinear_intercept_handling",
    ],
    "dual is accepted with every loss and penalty": [
        "test_svm::test_linearsvc_parameters[42-False-l2-hinge]",
        "test_svm::test_linearsvc_parameters[42-True-l1-squared_hinge]",
    ],
    "it edits scikit-learn's private attributes": [
        "test_svm::test_tweak_params",
        "test_svm::test_svc_raises_error_internal_representation",
    ],
}
# Tests that ask for the same last bit from two orders of summation, and so pass on some processors only.
LAST_BIT = ["test_svm::test_custom_kernel_not_array_input[SVR]"]


def pytest_configure():
    for name in REBOUND:
        setattr(sklearn.svm, name, getattr(margrave, name))


def pytest_collection_modifyitems(items):
    for item in items:
        names = {f"{item.path.stem}::{name}" for name in (item.name, item.originalname)}
        if names.intersection(LAST_BIT):
            item.add_marker(pytest.mark.xfail(reason="it compares last bits", strict=False))
        for reason, failures in DELIBERATE_FAILURES.items():
            if names.intersection(failures):
                item.add_marker(pytest.mark.xfail(reason=reason, strict=True))
