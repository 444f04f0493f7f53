"""The one way that Margrave compiles a function: lazily, without the GIL, and cached on disk."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from inspect import getfile
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar, cast
from zlib import crc32

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import register_jitable

njit: Any = numba.njit  # Its stubs lack the options that leave out unused wrappers.
Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _stamp(path: Path) -> int:
    """A checksum of a module and, in turn, of the modules of this layer that it imports from.

    Numba itself notices a change only in the file that defines a function, not in those that it calls.
    """
    source = path.read_bytes()
    imported = re.findall(rb"^from margrave\.compiled\.([\w.]+) import", source, re.MULTILINE)
    files = [Path(__file__).parent.joinpath(*name.decode().split(".")).with_suffix(".py") for name in imported]
    return crc32(source + repr([_stamp(file) for file in files]).encode())


class _Files(IndexDataCacheFile):
    """A file for each signature, named after it.

    Numba numbers its files through an index with no lock, so two processes that compile at once can leave
    one signature pointing at the other's code.
    """

    def save(self, key: Any, data: Any) -> None:
        self._save_data(self._name(key), (self._source_stamp, data))

    def load(self, key: Any) -> Any:
        try:
            stamp, data = self._load_data(self._name(key))
        except (OSError, EOFError, UnpicklingError, AttributeError, ImportError):
            # Absent, cut short by a crash, or written by a version whose types have since moved.
            return None
        return data if stamp == self._source_stamp else None

    def _name(self, key: Any) -> str:
        digest = sha256(repr((numba.__version__, key)).encode()).hexdigest()[:20]
        return self._index_name.replace(".nbi", f".{digest}.nbc")


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Files(self._cache_path, self._impl.filename_base, _stamp(Path(getfile(function))))

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        return [str(kind) for kind in sig], codegen.magic_tuple()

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
