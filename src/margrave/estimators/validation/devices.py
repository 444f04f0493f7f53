"""The `device` parameter, and arrays of libraries other than NumPy."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator

from margrave.estimators.validation.cluster import map_row_blocks, on_cluster
from margrave.estimators.validation.kernels import is_supplied
from margrave.models.expansion import Expansion
from margrave.models.on_device import DeviceExpansion
from margrave.runtime.cluster import is_dask
from margrave.runtime.device import Device, device_holding, is_foreign, like, to_host

Method = TypeVar("Method", bound=Callable[..., Any])


def device_for(estimator: BaseEstimator, X: Any) -> Device | None:
    """Where a fit on `X` runs: where `device` says, or else where `X` is. None is the CPU."""
    supplied = is_supplied(getattr(estimator, "kernel", None))
    if estimator.device == "cuda" and supplied:
        raise ValueError(
            "device='cuda' computes the built-in kernels. A callable or precomputed kernel leaves it nothing to "
            "do: leave device unset."
        )
    if estimator.device == "cuda" and on_cluster(X):
        raise ValueError("A Dask array is fitted on the workers' processors. Leave device unset, or pass X.compute().")
    if estimator.device == "cpu" or supplied:
        return None
    return device_holding(X) or (Device.cuda() if estimator.device == "cuda" else None)


def array_dispatch(method: Method) -> Method:
    """Make a method that takes rows run on their device or their cluster, and answer in their kind of array."""

    @wraps(method)
    def run(self: Any, X: Any, *others: Any, **named: Any) -> Any:
        if is_dask(X) and not others and not named:
            return map_row_blocks(method.__name__, self, X)
        if type(X) is np.ndarray or not is_foreign(X):
            return method(self, X, *others, **named)
        device, model = device_holding(X), self.fitted_.decision if hasattr(self, "with_decision") else None
        if type(model) is Expansion and device is not None:
            moved = DeviceExpansion(model.kernel, model.vectors, model.coefficients, model.intercepts, device)
            self = self.with_decision(moved)
        result = method(self, to_host(X), *map(to_host, others), **{key: to_host(one) for key, one in named.items()})
        numeric = isinstance(result, np.ndarray) and result.dtype.kind in "biuf"
        return like(np.ascontiguousarray(result), X) if numeric else result

    return cast(Method, run)
