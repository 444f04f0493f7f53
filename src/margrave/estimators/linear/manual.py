"""The parts of the linear estimators' docstrings that differ from the kernel estimators'."""

EXACT_PARAMETERS = {
    "C": """float, default=1.0
        The cost of an error: larger values fit the training rows more closely.""",
    "penalty": """"l2" or "l1", default="l2"
        ½‖w‖², or ‖w‖₁, which sets weights to exactly zero and needs the squared hinge.""",
    "loss": """str
        "hinge" or "squared_hinge" for a classifier; "epsilon_insensitive" or "squared_epsilon_insensitive"
        for a regressor.""",
    "epsilon": """float, default=0.0
        Errors smaller than this cost nothing.""",
    "dual": """ignored
        The solver is picked from the shape of the data.""",
    "tol": """float, default=1e-4
        The largest duality gap that counts as converged, as a percentage of the objective.""",
    "multi_class": """"ovr" or "crammer_singer", default="ovr"
        Each class against the rest, or one joint problem, for which `loss` and `penalty` are ignored.""",
    "fit_intercept": """bool, default=True
        Whether the model has an intercept.""",
    "intercept_scaling": """float, optional
        By default the intercept is free. A number s gives LIBLINEAR's: b / s is penalised like a weight.""",
    "max_iter": """int, default=-1
        The most Newton steps and passes over the rows for each problem; -1 leaves it to the solver.""",
    "random_state": """ignored
        Fits repeat exactly.""",
}

EXACT_ATTRIBUTES = """
    coef_, intercept_, n_iter_
        As in scikit-learn.
    certificate_ : Certificate
        The primal objective and the duality gap in float64, and whether the fit converged.
    dual_coef_ : sparse array of shape (n_problems, n_samples)
        The signed dual coefficient of each training row, which `verify` and `warm_start` read.
    """

STREAMING_PARAMETERS = EXACT_PARAMETERS | {
    "n_samples": """int, optional
        The number of rows whose losses C multiplies. By default, the rows given so far, with the repeated
        passes of `fit` counted once. Set it when you pass the same rows to `partial_fit` more than once.""",
    "max_iter": """int, default=5
        The passes that `fit` makes. An iterator, which can be read only once, gets one.""",
    "random_state": """int, RandomState or None, default=0
        Seeds the order of the rows within each chunk.""",
}

STREAMING_ATTRIBUTES = """
    coef_, intercept_
        The averaged model.
    n_iter_ : int
        The passes that the last call made.
    n_samples_seen_ : int
        The rows given so far, with the repeated passes of `fit` counted once.
    """
