"""How much memory kernel values may take."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

MEGABYTE = 1 << 20
# A container's limit, under cgroups version 2 and version 1.
_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# The default takes this share of memory, so that a fit on each of several cores still leaves room.
_DEFAULT_SHARE = 1 / 16


@cache
def _memory_limit() -> int:
    limit = int(psutil.virtual_memory().total)
    for name in _LIMIT_FILES:
        with suppress(OSError, ValueError):  # No such file, or the word "max".
            limit = min(limit, int(Path(name).read_text()))
    return limit


def cache_bytes(cache_size: float | None) -> int:
    """`cache_size` in bytes. None is a share of what the machine or the container has."""
    return int(_DEFAULT_SHARE * _memory_limit() if cache_size is None else cache_size * MEGABYTE)
