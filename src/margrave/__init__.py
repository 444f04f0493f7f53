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
from margrave.workflows.auto_classifier import AutoSVC
from margrave.workflows.auto_regressor import AutoSVR
from margrave.workflows.comparison import compare
from margrave.workflows.tables.notes import TableWarning

__all__ = [
    "SVC",
    "SVDD",
    "SVR",
    "AutoSVC",
    "AutoSVR",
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
    "TableWarning",
    "compare",
    "l1_min_c",
    "verify",
]
