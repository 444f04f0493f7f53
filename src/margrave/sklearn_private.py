"""Every private name of scikit-learn's that Margrave uses. When one moves, this is the only module to change.

A class or function in `NAMES` is imported from here without its underscore, and is loaded when first asked for. The
functions below read and write the private attributes of scikit-learn's objects.
"""

from importlib import import_module
from typing import Any

NAMES = {
    "BaseSearchCV": "model_selection._search.BaseSearchCV",
    "CurveScorer": "metrics._scorer._CurveScorer",
    "GroupsConsumerMixin": "model_selection._split.GroupsConsumerMixin",
    "HasMethods": "utils._param_validation.HasMethods",
    "Interval": "utils._param_validation.Interval",
    "MultimetricScorer": "metrics._scorer._MultimetricScorer",
    "PassthroughScorer": "metrics._scorer._PassthroughScorer",
    "Scorer": "metrics._scorer._Scorer",
    "StrOptions": "utils._param_validation.StrOptions",
    "allclose_dense_sparse": "utils.validation._allclose_dense_sparse",
    "check_method_params": "utils.validation._check_method_params",
    "fit_context": "base._fit_context",
    "insert_error_scores": "model_selection._validation._insert_error_scores",
    "make_constraint": "utils._param_validation.make_constraint",
    "safe_indexing": "utils._safe_indexing",
    "safe_split": "utils.metaestimators._safe_split",
    "score": "model_selection._validation._score",
    # Where scikit-learn's own SVMs stay while `patch_sklearn` has replaced those of `sklearn.svm`.
    "svm_classes": "svm._classes",
    "validate_parameter_constraints": "utils._param_validation.validate_parameter_constraints",
    "warn_or_raise_about_fit_failures": "model_selection._validation._warn_or_raise_about_fit_failures",
}
# The protected methods of `BaseSearchCV` that `SVMSearchCV` calls.
SEARCH_METHODS = (
    "_check_refit_for_multimetric",
    "_format_results",
    "_get_routed_params_for_fit",
    "_get_scorers",
    "_select_best_index",
)


def __getattr__(name: str) -> Any:
    if name not in NAMES:
        raise AttributeError(name)
    module, _, member = f"sklearn.{NAMES[name]}".rpartition(".")
    try:
        globals()[name] = getattr(import_module(module), member)
    except (ModuleNotFoundError, AttributeError) as error:
        raise ImportError(
            f"This scikit-learn has no {module}.{member}, which Margrave uses. Upgrade Margrave, or install an "
            "earlier scikit-learn."
        ) from error
    return globals()[name]


def constraints_of(kind: Any) -> dict[str, list[Any]]:
    """The values that each parameter of an estimator's class may take."""
    return dict(kind._parameter_constraints)


def public_scorer(scorer: Any) -> Any:
    """A search's scorer as `scorer_` shows it: a dict, if it has several metrics."""
    return getattr(scorer, "_scorers", scorer)


def search_scorer(search: Any) -> Any:
    """The `scorer_` that follows from a search's parameters."""
    return public_scorer(search._get_scorers()[0])


def response_method(scorer: Any) -> Any:
    """The method, or the methods in order of preference, whose output a scorer judges."""
    return getattr(scorer, "_response_method", "predict")


def plain_metric(scorer: Any) -> tuple[Any, int] | None:
    """The function and the sign of a scorer that only applies a metric to `predict`."""
    plain = type(scorer) is __getattr__("Scorer") and scorer._response_method == "predict" and not scorer._kwargs
    return (scorer._score_func, scorer._sign) if plain else None


def tuned_label(classifier: Any) -> Any:
    """The class whose score a fitted `TunedThresholdClassifierCV` compares with its threshold. None is the second."""
    return classifier._curve_scorer._get_pos_label()


def set_tuned_label(classifier: Any, label: Any) -> None:
    """Its `predict` asks a scorer for the label, and for nothing else."""
    classifier._curve_scorer = __getattr__("CurveScorer")(None, 1, {"pos_label": label}, None, None)


def output_container(transformer: Any) -> str | None:
    """What `set_output` last asked of a transformer."""
    return vars(transformer).get("_sklearn_output_config", {}).get("transform")


def standardiser(power_transformer: Any) -> Any:
    return power_transformer._scaler


def set_standardiser(power_transformer: Any, scaler: Any) -> None:
    power_transformer._scaler = scaler


def fitted_gamma(svm: Any) -> float:
    """The γ that a kernel SVM was fitted with. Margrave and scikit-learn's accelerators have the same attribute."""
    return float(svm._gamma)


def training_input(svm: Any) -> Any:
    """The training rows that an SVM with a callable kernel keeps."""
    return svm._BaseLibSVM__Xfit


def sigmoids(svm: Any) -> tuple[Any, Any]:
    """LIBSVM's A and B of each pair of classes."""
    return svm._probA, svm._probB


def set_libsvm_state(
    svm: Any, gamma: float, counts: Any, coefficients: Any, intercepts: Any, pair_sigmoids: Any, rows: Any
) -> None:
    """Give a kernel SVM that has its public attributes the private ones that it predicts with, in LIBSVM's signs."""
    svm._gamma, svm._n_support, svm._sparse = gamma, counts.astype("int32"), hasattr(coefficients, "tocsr")
    svm._dual_coef_, svm._intercept_, (svm._probA, svm._probB) = coefficients, intercepts, pair_sigmoids
    svm._effective_probability = bool(len(svm._probA))
    if rows is not None:
        svm._BaseLibSVM__Xfit = rows


def input_positions(column_transformer: Any) -> dict[str, list[int]]:
    """By name, the positions of the columns that each part of a fitted `ColumnTransformer` takes."""
    return column_transformer._transformer_to_input_indices


def callback_context(search: Any, subtasks: int) -> Any:
    """The root of a fit's tasks, with its callbacks set up. None if it has none, as always before scikit-learn 1.9."""
    return search._init_callback_context(max_subtasks=subtasks) if vars(search).get("_skl_callbacks") else None
