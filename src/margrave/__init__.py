"""Fast support vector machines with a certificate of optimality."""

from margrave.estimators.classifiers import SVC, NuSVC
from margrave.estimators.kernel_checks import ScalingWarning
from margrave.estimators.linear.classifier import LinearSVC, l1_min_c
from margrave.estimators.linear.outliers import LinearOneClassSVM
from margrave.estimators.linear.regressor import LinearSVR
from margrave.estimators.linear.streaming import StreamingSVC, StreamingSVR
from margrave.estimators.outliers import SVDD, OneClassSVM
from margrave.estimators.regressors import SVR, NuSVR
from margrave.operations.verify import verify
from margrave.solvers.certificate import Certificate
from margrave.tuning.search import SVMSearchCV

__all__ = [
    "SVC",
    "SVDD",
    "SVR",
    "Certificate",
    "LinearOneClassSVM",
    "LinearSVC",
    "LinearSVR",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "SVMSearchCV",
    "ScalingWarning",
    "StreamingSVC",
    "StreamingSVR",
    "l1_min_c",
    "verify",
]
