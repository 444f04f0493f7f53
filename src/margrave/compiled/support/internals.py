"""Every name that Margrave takes from outside the public interfaces of Numba and llvmlite.

`tests/compiled/test_internals.py` says which one has moved when a new release breaks this module.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding
from numba.core import cgutils, event, serialize
from numba.core.caching import NullCache
from numba.core.codegen import get_host_cpu_features
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.cpython.unsafe.numbers import leading_zeros
from numba.misc.appdirs import AppDirs

__all__ = ["CPUDispatcher", "NullCache", "cgutils", "event", "get_host_cpu_features", "leading_zeros", "serialize"]

# The locks that a thread holds while it compiles or loads code, in the order in which it takes them.
COMPILER_LOCKS = (global_compiler_lock, binding.ffi.lib._lock)
# The place in a reduced `CompileResult` of the listing of inferred types, which is only for debugging.
_LISTING = 6
# The place of the callees' Python globals. Our code never reads them, and unpickling them imports their modules.
_ENVIRONMENTS = 8


def user_cache_folder() -> str:
    return str(AppDirs(appname="numba", appauthor=False).user_cache_dir)


def use_cache(dispatcher: Any, cache: NullCache) -> None:
    dispatcher._cache = cache


def frozen(result: Any) -> tuple[Any, ...] | None:
    """A compiled function in a form that pickles. None if it holds addresses that are valid only in this process."""
    if result.library.has_dynamic_globals:
        return None
    module, state = result.library._final_module, list(result._reduce())
    state[_LISTING], state[_ENVIRONMENTS] = "", ()
    declared = (value.name for value in (*module.functions, *module.global_variables) if value.is_declaration)
    return [name for name in declared if not name.startswith("llvm.")], state


def thawed(code: tuple[Any, ...], context: Any) -> Any:
    """The function that `frozen` stored, or None if it calls something that this process lacks.

    Numba's own cache first imports all of the compiler's library, which takes longer than the rest of a first fit.
    """
    symbols, state = code
    rtsys.initialize(context)
    if not all(map(binding.address_of_symbol, symbols)):
        context.refresh()
        if not all(map(binding.address_of_symbol, symbols)):
            return None
    return CompileResult._rebuild(context, *state)


def raise_in_compiled_code(context: Any, builder: Any, kind: Callable[..., Exception], message: str) -> None:
    context.call_conv.return_user_exc(builder, kind, (message,))
