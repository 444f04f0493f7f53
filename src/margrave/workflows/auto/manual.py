"""The parts of the docstrings that the Auto models share with the text and image classifiers."""

PARAMETERS = {
    "kernel": """"auto", "linear", "exponential", "rbf", "laplacian" or "poly", default="auto"
        "auto" tries a linear model and the exponential kernel on a learned metric. It tries the RBF kernel on up to
        500 rows, on thousands of columns, and beside text where the other columns call for it. A large sparse matrix
        gets the linear model.""",
    "C": """float, optional
        The cost of an error, if it is not to be chosen.""",
    "gamma": """float, optional
        The kernel's coefficient on the scaled columns, if it is not to be chosen. No metric is then learned.""",
    "costs": """dict, optional
        The cost of missing each class, which is 1 for a class that is not named. Costs change the decisions and leave
        the probabilities alone, so they can be set without fitting again.""",
    "scoring": """str or callable, optional
        The score to maximise and to report, as in scikit-learn. By default a classifier is chosen by log loss and
        reports accuracy, and a regressor uses R², or for a quantile the negated pinball loss.""",
    "cv": """int, splitter or iterable of splits, default=5
        A number means shuffled folds that are stratified by class, or later rows if the table runs in time. A small
        table's folds are repeated, and a large table's are scored only until enough rows have been held out.""",
    "time_limit": """float, optional
        Seconds for the whole fit. The search, and if need be the final fit, then use as many rows as there is
        time for. Reading the table and one fit of a few hundred rows take place in any case.""",
    "search_rows": """int or None, default=10000
        The most rows to search on. If the linear kernel wins there, it must win again on four times as many.
        The final model is fitted on all the rows.""",
    "drop": """list of names or positions, optional
        Columns to leave out.""",
    "kinds": """dict, optional
        "number", "date", "category" or "text" for any column whose kind is not to be guessed.""",
    "device": """"cpu" or "cuda", optional
        Where kernel models are searched and fitted. Linear ones, and prediction, stay on the CPU.""",
    "n_landmarks": """"auto", int or None, default="auto"
        For the final fit of a kernel model. "auto" takes landmarks where an exact fit would take too long, and None
        never does.""",
    "random_state": """int, default=0
        Seeds the folds, the sample and the metric.""",
}
ATTRIBUTES = """
    estimator_ : estimator
        The fitted SVM, which takes encoded rows. Its labels are positions in `classes_`; its target is standardised.
    schema_, encoding_
        What each column holds, and what was learned from the training rows.
    metric_learner_ : MetricLearner or None
        The learned metric, which comes between `encoding_` and `estimator_`.
    best_params_ : dict
        The kernel and its parameters; for a model of text, also the power of idf.
    best_score_ : float
        Their cross-validated score. Being the best of many, it is a little optimistic.
    cv_results_ : dict
        The chosen kernel's search over C and γ.
    target_name_ : str or None
        The name of `y`, if it had one.
    n_samples_fit_, fitted_rows_
        The number of training rows, and the positions of those that `estimator_` was fitted on.
    groups_ : ndarray or None
        If `groups` or a splitter was given, the number of each training row's group, which `forget` and `update` need.
    dropped_columns_ : dict
        The columns that were left out, each with the reason.
    """
CLASS_ATTRIBUTES = """
    classes_, class_weight_
        The labels as they were written, and the factor on each.
    cv_confusion_ : ndarray of shape (n_classes, n_classes) or None
        The number of held-out rows of each class that were predicted as each class.
    """
