"""The memory that a fit cannot do without, and the refusal of one that has no room for it."""

from math import prod
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from margrave.estimators.validation.kernels import stays_in_bytes
from margrave.matrices.kernels.kernel import KERNELS_WITH_GAMMA
from margrave.runtime.memory import free_bytes
from margrave.runtime.messages import parameter

# The bytes that a fit holds for each row of a problem.
ROW_BYTES = 120
# The matrices of landmarks by landmarks that are alive at once.
LANDMARK_MATRICES = 6
# A fit that needs fewer bytes than this does not ask the system how many are free, since asking takes time.
WORTH_ASKING = 1 << 28


def entries_in(X: Any) -> int:
    """The numbers that are stored."""
    return int(X.nnz) if sparse.issparse(X) else prod(X.shape)


def required_bytes(svm: BaseEstimator, X: Any) -> dict[str, int]:
    """What a fit needs besides `X`, by the advice that would save it."""
    count, kernel, landmarks = X.shape[0], getattr(svm, "kernel", None), getattr(svm, "n_landmarks", None)
    needs = {"Use fewer rows, or StreamingSVC or StreamingSVR": ROW_BYTES * int(count)}
    if isinstance(X, np.ndarray) and not (X.dtype in (np.float32, np.float64) and X.flags.c_contiguous):
        advice = "Pass X in C order as float32 or float64, which is not copied"
        needs[advice] = (
            0
            if kernel == "precomputed" or stays_in_bytes(kernel, X)
            else (4 if X.dtype == np.float32 else 8) * entries_in(X)
        )
    if landmarks is not None:
        needs[f"Lower {parameter('n_landmarks')}"] = 8 * LANDMARK_MATRICES * min(int(landmarks), count) ** 2
    elif str(kernel) in KERNELS_WITH_GAMMA and (isinstance(X, np.ndarray) or sparse.issparse(X)):
        needs[f"Pass {parameter('n_landmarks')}, which reads the rows where they lie"] = 4 * entries_in(X)
    return needs


def check_memory(svm: BaseEstimator, X: Any) -> None:
    """Raise `MemoryError` now, rather than be killed after minutes."""
    shape: Any = getattr(X, "shape", ())
    if len(shape) != 2 or not isinstance(shape[0], int):
        return
    needs = required_bytes(svm, X)
    if (total := sum(needs.values())) > WORTH_ASKING and total > (free := free_bytes()):
        raise MemoryError(
            f"Fitting {type(svm).__name__} on {shape[0]:,} rows of {shape[1]:,} columns needs at least "
            f"{total / 1e9:,.1f} GB besides the data, and {free / 1e9:,.1f} GB is free. "
            f"{max(needs, key=needs.__getitem__)}."
        )
