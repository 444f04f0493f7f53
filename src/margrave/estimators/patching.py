"""`patch_sklearn`: our estimators in the place of scikit-learn's, for code whose imports you cannot change."""

from collections.abc import Callable
from typing import Any

import sklearn.svm
from joblib import register_parallel_backend
from joblib.parallel import BACKENDS

from margrave.estimators.kernel.classifiers import SVC, NuSVC
from margrave.estimators.kernel.outliers import OneClassSVM
from margrave.estimators.kernel.regressors import SVR, NuSVR
from margrave.estimators.linear.classifier import LinearSVC, l1_min_c
from margrave.estimators.linear.regressor import LinearSVR

REPLACEMENTS: tuple[Any, ...] = SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC, LinearSVR, l1_min_c
# joblib's backends that start processes.
PROCESS_BACKENDS = "loky", "multiprocessing"

# What the patch has replaced, by name. They are empty while there is no patch.
_estimators: dict[str, Any] = {}
_backends: dict[str, Any] = {}


def patch_sklearn() -> None:
    """Replace every name in `sklearn.svm` with Margrave's, in this process and in joblib's workers.

    Call it before you import the libraries that should use them: a module that has already imported an SVM keeps
    scikit-learn's. `python -m margrave.patch script.py` runs a whole script this way.

    Examples
    --------
    >>> import margrave
    >>> margrave.patch_sklearn()
    >>> from sklearn.svm import SVC
    >>> SVC is margrave.SVC
    True
    >>> margrave.unpatch_sklearn()
    """
    for ours in REPLACEMENTS:
        _estimators.setdefault(ours.__name__, getattr(sklearn.svm, ours.__name__))
        setattr(sklearn.svm, ours.__name__, ours)
    for name in BACKENDS.keys() & PROCESS_BACKENDS:
        register_parallel_backend(name, _patching(_backends.setdefault(name, BACKENDS[name])))


def unpatch_sklearn() -> None:
    """Undo `patch_sklearn`. Modules that imported an SVM in the meantime keep Margrave's."""
    while _estimators:
        setattr(sklearn.svm, *_estimators.popitem())
    while _backends:
        register_parallel_backend(*_backends.popitem())


def _patching(backend: Any) -> type:
    """The backend, with workers that patch themselves first. joblib replaces idle workers that started otherwise."""

    class Patching(backend):
        def configure(self, *arguments: Any, **options: Any) -> Any:
            given = getattr(self, "backend_kwargs", {}) | options
            start = {"initializer": _start_worker, "initargs": (given.get("initializer"), given.get("initargs", ()))}
            return super().configure(*arguments, **options | start)

    Patching.__name__ = backend.__name__  # joblib prints it.
    return Patching


def _start_worker(initializer: Callable[..., Any] | None, arguments: tuple[Any, ...]) -> None:
    patch_sklearn()
    if initializer is not None:
        initializer(*arguments)
