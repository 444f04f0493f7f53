"""The one way that Margrave compiles a function: lazily, without the GIL, and cached on disk."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

# Imported as modules, which keeps them out of the checksum that decides when code is out of date.
from margrave.compiled.support import cache, internals

njit: Any = numba.njit  # Its stubs lack the options that leave out unused wrappers.
Function = TypeVar("Function", bound=Callable[..., Any])


def _compiler(**options: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        dispatcher = njit(error_model="numpy", no_cfunc_wrapper=True, **options)(function)
        internals.use_cache(dispatcher, cache.Cache(function))
        return cast(Function, dispatcher)

    return decorate


# Arithmetic exactly as written. Left unsaid, `fastmath` would be taken from whichever caller is compiled first.
compiled = _compiler(nogil=True, fastmath=False)
# For calls so short that handing the GIL to another thread and back would take longer.
compiled_brief = _compiler(fastmath=False)
# Sums may be reordered and fused, which lets plain reductions vectorise. The order is still fixed at
# compile time, so results repeat.
compiled_sums = _compiler(nogil=True, fastmath={"reassoc", "contract", "nsz"})


def inner(function: Function) -> Function:
    """A helper that only compiled code calls. It has the arithmetic of each caller, and no Python entry point."""
    return cast(Function, register_jitable(error_model="numpy", no_cfunc_wrapper=True, forceinline=True)(function))
