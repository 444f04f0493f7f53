"""Fast support vector machines with a certificate of optimality."""

from margrave.estimators.classifiers import SVC, NuSVC
from margrave.estimators.kernel_checks import ScalingWarning
from margrave.estimators.outliers import SVDD, OneClassSVM
from margrave.estimators.regressors import SVR, NuSVR
from margrave.operations.verify import verify
from margrave.solvers.certificate import Certificate

__all__ = ["SVC", "SVDD", "SVR", "Certificate", "NuSVC", "NuSVR", "OneClassSVM", "ScalingWarning", "verify"]
