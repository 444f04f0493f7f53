"""`slim`: a model without what only training needs."""

from sklearn.base import BaseEstimator

from margrave.estimators.svm import amended
from margrave.workflows.parts import Parts


def slim(model: BaseEstimator) -> BaseEstimator:
    """A copy of a fitted model that predicts the same bits, and makes a smaller pickle or file.

    It lacks the dual coefficient that a linear or landmark model keeps for each training row, a kernel model's warm
    start, and the reference for `drift`. To have fewer support vectors, use `compress`.

    Parameters
    ----------
    model : fitted model
        A kernel or linear estimator, alone or in a pipeline, a search or an Auto model.

    Examples
    --------
    >>> from margrave import LinearSVC, slim
    >>> model = slim(LinearSVC().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]))
    >>> model.predict([[4.5]]).tolist(), hasattr(model, "dual_coef_")
    (['b'], False)
    """
    parts = Parts.of(model, "slim")
    result = parts.with_svm(amended(parts.svm, row_coefficients=None, cost=None, start=None, drift_reference=None))
    if (workflow := Parts.of(result, "slim").workflow) is not None:
        workflow.drift_reference_ = None
    return result
