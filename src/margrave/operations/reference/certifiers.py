"""Which plain statement of an SVM checks each kind of model."""

from collections.abc import Callable
from typing import Any

from sklearn.base import BaseEstimator

from margrave.operations.reference import kernel_models, linear_models
from margrave.operations.reference.training import Training
from margrave.solvers.certificate import Certificate

# By class name, since Margrave, scikit-learn and its accelerators share names and layouts but no base class.
_CERTIFIERS: dict[str, Callable[[Any, Training], Certificate]] = {
    "SVC": kernel_models.soft_margin,
    "NuSVC": kernel_models.nu_margin,
    "SVR": kernel_models.tube,
    "NuSVR": kernel_models.nu_tube,
    "OneClassSVM": kernel_models.one_class,
    "SVDD": kernel_models.sphere,
    "LinearSVC": linear_models.classifier,
    "StreamingSVC": linear_models.classifier,
    "LinearSVR": linear_models.regressor,
    "StreamingSVR": linear_models.regressor,
    "LinearOneClassSVM": linear_models.one_class,
}


def certificate_of(svm: BaseEstimator, training: Training) -> Certificate:
    for kind in type(svm).__mro__:
        if certify := _CERTIFIERS.get(kind.__name__):
            return certify(svm, training)
    raise TypeError(f"verify does not take this {type(svm).__name__}. It takes {', '.join(_CERTIFIERS)}.")
