"""The values that each parameter may take, so that a name means the same in every estimator."""

from collections.abc import Mapping
from functools import cache
from inspect import signature
from numbers import Integral, Real
from typing import Any

from sklearn.base import BaseEstimator

from margrave.matrices.kernels.kernel import KERNEL_NAMES
from margrave.sklearn_private import Interval, StrOptions, make_constraint, validate_parameter_constraints

Constraints = Mapping[str, list[Any]]

CONSTRAINTS: Constraints = {
    "C": [Interval(Real, 0, None, closed="right")],
    "break_ties": ["boolean"],
    "cache_size": [Interval(Real, 0, None, closed="neither"), None],
    "class_weight": [StrOptions({"balanced"}), dict, None],
    "coef0": [Interval(Real, None, None, closed="neither")],
    "decision_function_shape": [StrOptions({"ovr", "ovo"})],
    "degree": [Interval(Integral, 0, None, closed="left")],
    "device": [StrOptions({"cpu", "cuda"}), None],
    "epsilon": [Interval(Real, 0, None, closed="left")],
    "gamma": [StrOptions({"scale", "auto"}), Interval(Real, 0, None, closed="left")],
    "kernel": [StrOptions(set(KERNEL_NAMES)), callable],
    "max_iter": [Interval(Integral, -1, None, closed="left")],
    "multi_class": [StrOptions({"ovo", "ovr"})],
    "n_jobs": [
        Interval(Integral, 1, None, closed="left"),
        Interval(Integral, None, -1, closed="right"),
        None,
    ],
    "n_landmarks": [Interval(Integral, 1, None, closed="left"), None],
    "nu": [Interval(Real, 0, 1, closed="right")],
    "probability": ["boolean", StrOptions({"deprecated"})],
    "quantile": [Interval(Real, 0, 1, closed="neither"), None],
    "random_state": ["random_state"],
    "shrinking": ["boolean"],
    "tol": [Interval(Real, 0, None, closed="neither")],
    "verbose": ["verbose"],
    "warm_start": ["boolean"],
}

LINEAR_CONSTRAINTS: Constraints = {
    **CONSTRAINTS,
    "C": [Interval(Real, 0, None, closed="neither")],
    "dual": ["boolean", StrOptions({"auto"})],
    "fit_intercept": ["boolean"],
    "intercept_scaling": [Interval(Real, 0, None, closed="neither"), None],
    "multi_class": [StrOptions({"ovr", "crammer_singer"})],
    "n_samples": [Interval(Integral, 1, None, closed="left"), None],
    "penalty": [StrOptions({"l1", "l2"})],
}


@cache
def _tests(kind: Any) -> list[tuple[str, Any, list[Any]]]:
    """Each constrained parameter, with its default and its tests."""
    allowed, parameters = kind._parameter_constraints, signature(kind.__init__).parameters
    return [
        (name, parameters[name].default, list(map(make_constraint, allowed[name])))
        for name in parameters
        if name in allowed
    ]


def check_parameters(estimator: BaseEstimator) -> None:
    """Raise scikit-learn's error for a parameter outside the class's `_parameter_constraints`.

    Its own method reads the signature and rebuilds the tests at each call, which outweighs a small fit.
    """
    for name, default, tests in _tests(estimator.__class__):
        value = getattr(estimator, name)
        if value is not default and not any(test.is_satisfied_by(value) for test in tests):
            validate_parameter_constraints(estimator._parameter_constraints, {name: value}, type(estimator).__name__)
