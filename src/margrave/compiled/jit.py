"""The one way that Margrave compiles a function: lazily, without the GIL, and cached on disk."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

import numba
from numba.core.caching import FunctionCache

njit: Any = numba.njit  # Its stubs lack the options that leave out unused wrappers.
Function = TypeVar("Function", bound=Callable[..., Any])

# Numba notices a change only in the file that defines a function. Compiled code may therefore call only
# its own file and these, whose contents are part of every cache key.
_SHARED_FILES = ("jit.py", "lanes.py")
_SHARED_STAMP = crc32(b"".join(Path(__file__).with_name(name).read_bytes() for name in _SHARED_FILES))


class _Cache(FunctionCache):
    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        return (*super()._index_key(sig, codegen), _SHARED_STAMP)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # A full disk costs the next process a compilation, and this fit nothing.
            super().save_overload(sig, data)


def _compiler(**options: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        dispatcher = njit(error_model="numpy", no_cfunc_wrapper=True, **options)(function)
        with suppress(RuntimeError):  # Raised where no folder is writable; each process then compiles.
            dispatcher._cache = _Cache(function)
        return cast(Function, dispatcher)

    return decorate


# Arithmetic exactly as written.
compiled = _compiler(nogil=True)
# For calls so short that handing the GIL to another thread and back would take longer.
compiled_brief = _compiler()
# Sums may be reordered and fused, which lets plain reductions vectorise. The order is still fixed at
# compile time, so results repeat.
compiled_sums = _compiler(nogil=True, fastmath={"reassoc", "contract", "nsz"})


def inner(function: Function) -> Function:
    """A helper that only compiled code calls. With no Python entry point it compiles sooner."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Function, njit(error_model="numpy", **options)(function))
