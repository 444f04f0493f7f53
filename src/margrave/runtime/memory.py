"""How much memory kernel values may take, and the reuse of it."""

import sys
import threading
from contextlib import suppress
from functools import cache
from math import inf
from pathlib import Path

import numpy as np
import psutil
from numpy.typing import DTypeLike

from margrave.arrays import Array

MEGABYTE = 1 << 20
# A container's limit, under cgroups version 2 and version 1.
_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# The default takes this share of memory, so that a fit on each of several cores still leaves room.
_DEFAULT_SHARE = 1 / 16
# Nor does it take more than this share of the room under a cap on the process's own addresses.
_CAPPED_SHARE = 1 / 4


@cache
def _memory_limit() -> int:
    limit = int(psutil.virtual_memory().total)
    for name in _LIMIT_FILES:
        with suppress(OSError, ValueError):  # No such file, or the word "max".
            limit = min(limit, int(Path(name).read_text()))
    return limit


def address_room() -> float:
    """The bytes left under `ulimit -v`, through which batch systems cap a job's memory. Infinite with no such cap."""
    if sys.platform == "win32":
        return inf
    import resource

    cap, _ = resource.getrlimit(resource.RLIMIT_AS)
    return inf if cap == resource.RLIM_INFINITY else max(cap - psutil.Process().memory_info().vms, 0)


def free_bytes() -> int:
    """The memory that the process could still take, counting what the system would give up or swap out for it."""
    machine = psutil.virtual_memory()
    if _memory_limit() < machine.total:
        return int(min(machine.available, _memory_limit() - psutil.Process().memory_full_info().uss, address_room()))
    return int(min(machine.available + psutil.swap_memory().free, address_room()))


def cache_bytes(cache_size: float | None) -> int:
    """`cache_size` in bytes. None is a share of what the machine or the container has."""
    if cache_size is not None:
        return int(cache_size * MEGABYTE)
    return int(min(_DEFAULT_SHARE * _memory_limit(), _CAPPED_SHARE * address_room()))


class Scratch(threading.local):
    """Memory that each thread reuses from one problem to the next, as the first touch of a page is slow."""

    def __init__(self) -> None:
        self._held: dict[int, Array] = {}

    def matrix(self, use: int, shape: tuple[int, int], dtype: DTypeLike) -> Array:
        """An uninitialised matrix that starts on a cache line. It takes over the last one made for this `use`."""
        size = shape[0] * shape[1] * np.dtype(dtype).itemsize
        if len(self._held.get(use, ())) < size:
            self._held.pop(use, None)
            # Rounding up lets slightly larger problems fit, and pages that are never touched cost nothing.
            raw = np.empty(size + size // 8 + 64, np.uint8)
            self._held[use] = raw[-raw.ctypes.data % 64 :]
        return self._held[use][:size].view(dtype).reshape(shape)
