"""The parts of the estimators' docstrings that they share, each written once."""

from collections.abc import Callable
from inspect import cleandoc, signature
from typing import TypeVar

Class = TypeVar("Class", bound=type)

PARAMETERS = {
    "C": """float, default=1.0
        The cost of an error: larger values fit the training rows more closely. `np.inf` allows none.""",
    "loss": """str
        How an error is charged. By default in proportion to its size: "hinge", or "epsilon_insensitive" for a
        regressor. "squared_hinge" and "squared_epsilon_insensitive" charge its square. "least_squares" charges the
        square of any distance from the target or from the label, ±1, and so makes every row a support vector.""",
    "nu": """float in (0, 1], default=0.5
        An upper bound on the share of rows that are errors, and a lower bound on the share of support vectors.""",
    "epsilon": """float, optional
        Errors smaller than this cost nothing. By default 0.1, or 0 with a `quantile`.""",
    "quantile": """float in (0, 1), optional
        Predict this quantile of the target: errors above the fit cost 2Cτ, and those below it 2C(1 − τ).""",
    "kernel": """str or callable, default="rbf"
        "linear", "poly", "rbf", "sigmoid", "exponential", "laplacian", "chi2", "cosine", "tanimoto" or
        "precomputed"; or a function that takes two sets of rows and returns their kernel matrix.""",
    "degree": """int, default=3
        The degree of the "poly" kernel.""",
    "gamma": """"scale", "auto" or float, default="scale"
        The kernel's coefficient. "scale" is 1 / (n_features × the variance of X); "auto" is 1 / n_features.
        For "exponential", "scale" is 1 / √(the sum of the columns' variances).""",
    "coef0": """float, default=0.0
        The constant term of the "poly" and "sigmoid" kernels.""",
    "tol": """float, default=1e-3
        The largest KKT violation that counts as converged.""",
    "shrinking": """bool, default=True
        Whether rows that are firmly at a bound are set aside for a time.""",
    "probability": """bool, default=False
        Whether to fit `predict_proba`, by Platt scaling on out-of-fold decision values. It changes neither
        `predict` nor `decision_function`.""",
    "cache_size": """float, optional
        The most memory for kernel values, in MB. By default a sixteenth of the machine's or container's.""",
    "class_weight": """dict or "balanced", optional
        A factor on the weights of each class. "balanced" gives every class the same total weight.""",
    "verbose": """bool, default=False
        Whether to show a progress bar.""",
    "max_iter": """int, default=-1
        The most SMO steps for each binary problem; -1 leaves it to the solver. If they run out, the model is the
        optimum of as large a sample of the rows as that many of LIBSVM's iterations would pay for.""",
    "decision_function_shape": """"ovr" or "ovo", default="ovr"
        Whether one-vs-one `decision_function` has a column for each class, or for each pair of classes.""",
    "break_ties": """bool, default=True
        Whether tied votes go to the class with the highest score, or else to the first class.""",
    "multi_class": """"ovo" or "ovr", default="ovo"
        Whether to fit a binary problem for each pair of classes, or for each class against the rest.""",
    "random_state": """ignored
        Fits always repeat.""",
    "warm_start": """bool, default=False
        Whether to start from the last solution, after a change of parameters or with rows appended.""",
    "device": """"cpu" or "cuda", optional
        Where to fit. By default, where the rows are: on the GPU for CuPy arrays and CUDA tensors.""",
    "n_landmarks": """int, optional
        Approximate the kernel through at most this many training rows. A fit then takes time in proportion to
        the rows, and a prediction in proportion to `n_landmarks`. By default the kernel is exact.""",
    "n_jobs": """int, optional
        The number of threads. By default all the cores that the process may use. Results do not depend on it.""",
}

ATTRIBUTES = """
    certificate_ : Certificate
        The KKT violation, duality gap and objective in float64, and whether the fit converged.
    support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_, n_iter_, fit_status_, shape_fit_
        As in scikit-learn. With `n_landmarks`, the vectors are the landmarks, and `dual_coef_` has a row for each
        binary problem.
    row_coef_ : sparse matrix of shape (n_problems, n_samples)
        Only with `n_landmarks`: each training row's dual coefficient in the approximate problem.
    gamma_ : float
        The value that `gamma` came to.
    """


def documented(
    attributes: str, own_parameters: dict[str, str] | None = None, shared_attributes: str = ATTRIBUTES
) -> Callable[[Class], Class]:
    """Put a class's parameters and attributes, the given ones among them, before its docstring's examples."""

    def decorate(kind: Class) -> Class:
        summary, heading, examples = cleandoc(kind.__doc__ or "").partition("Examples\n")
        described = PARAMETERS | (own_parameters or {})
        parameters = "\n".join(f"{name} : {described[name]}" for name in signature(kind).parameters)
        parameters = parameters.replace("\n        ", "\n    ")
        kind.__doc__ = (
            f"{summary}Parameters\n----------\n{parameters}\n\nAttributes\n----------\n"
            f"{cleandoc(shared_attributes)}\n{cleandoc(attributes)}\n\n{heading}{examples}"
        )
        return kind

    return decorate
