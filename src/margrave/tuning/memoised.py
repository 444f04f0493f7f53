"""A search over a user's kernel function, which is the costly part, calls it for each pair of rows once."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import ParameterGrid

from margrave.arrays import row_count
from margrave.estimators.kernel.base import KernelSVM
from margrave.matrices.gram.build import fits_whole
from margrave.matrices.gram.memo import Memo
from margrave.matrices.gram.supplied import call_symmetric
from margrave.runtime.memory import cache_bytes
from margrave.tuning.folds import Data
from margrave.tuning.scoring import Scoring


def memoised(estimator: BaseEstimator, grid: Any, data: Data, scoring: Scoring) -> tuple[Any, Data, Memo | None]:
    """The estimator and data to cross-validate. Where it can, a `Memo` is the kernel, and positions are the rows."""
    exact = isinstance(estimator, KernelSVM) and callable(estimator.kernel) and estimator.n_landmarks is None
    if not exact or not scoring.sees_responses_only:
        return estimator, data, None
    count, varies = row_count(data.X), grid is not None and any("kernel" in one for one in ParameterGrid(grid))
    if varies or not fits_whole(count, cache_bytes(estimator.cache_size)):
        return estimator, data, None
    memo = Memo(estimator.kernel, data.X, call_symmetric(estimator.kernel, data.X, count))
    return clone(estimator).set_params(kernel=memo), replace(data, X=np.arange(count)), memo
