"""A model's size and speed, measured here and now."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from sklearn.base import BaseEstimator

from margrave.io.saved.files import save
from margrave.runtime.quiet import quietly

# The most times that a call is timed.
MOST_CALLS = 200
# Timing stops sooner once it has taken MOST_SECONDS.
MOST_SECONDS = 0.15


def saved_bytes(model: BaseEstimator) -> int | None:
    """The size of the model's file, or None if no file can hold it."""
    with suppress(TypeError, ValueError), TemporaryDirectory() as folder:
        save(model, path := Path(folder, "model"))
        return path.stat().st_size
    return None


def latency(call: Callable[[], Any]) -> float:
    """The median seconds of a call, after a first one that may have code to load."""
    times: list[float] = []
    with quietly():
        call()
        while len(times) < 3 or (len(times) < MOST_CALLS and sum(times) < MOST_SECONDS):
            start = perf_counter()
            call()
            times.append(perf_counter() - start)
    return median(times)


def duration(seconds: float) -> str:
    unit, size = ("s", 1) if seconds >= 0.9995 else ("ms", 1e-3) if seconds >= 0.9995e-3 else ("µs", 1e-6)
    return f"{seconds / size:.3g} {unit}"
