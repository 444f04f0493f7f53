"""How much memory kernel values may take, and the reuse of it."""

import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from math import inf
from pathlib import Path, PurePosixPath

import numpy as np
import psutil
from numpy.typing import DTypeLike

from margrave.arrays import Array

MEGABYTE = 1 << 20
# The list of the process's control groups, and the folder where their settings are mounted.
_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
# The default cache takes this share of memory, so that a fit on each of several cores still leaves room.
_DEFAULT_SHARE = 1 / 16
# Under a cap on the address space, it takes at most this share of the room that is left.
_CAPPED_SHARE = 1 / 4


def _limit_files() -> Iterator[Path]:
    """The files that may limit the process's control group or one above it, under cgroups version 2 and version 1."""
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            group = PurePosixPath(path.lstrip("/"))
            for folder in (group, *group.parents):
                if not controllers:
                    yield _CGROUPS / folder / "memory.max"
                elif "memory" in controllers.split(","):
                    yield _CGROUPS / "memory" / folder / "memory.limit_in_bytes"


@cache
def _memory_limit() -> int:
    """The memory of the machine, or of the container or batch job if that is less."""
    limit = int(psutil.virtual_memory().total)
    for file in _limit_files():
        with suppress(OSError, ValueError):  # No such file, or the word "max".
            limit = min(limit, int(file.read_text()))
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
    try:
        swap = psutil.swap_memory().free
    except (OSError, RuntimeError):  # Windows, with its performance counters turned off.
        swap = 0
    return int(min(machine.available + swap, address_room()))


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
        if use not in self._held or len(self._held[use]) < size:
            self._held.pop(use, None)
            # Rounding up lets slightly larger problems fit, and pages that are never touched cost nothing.
            raw = np.empty(size + size // 8 + 64, np.uint8)
            self._held[use] = raw[-raw.ctypes.data % 64 :]
        return self._held[use][:size].view(dtype).reshape(shape)
