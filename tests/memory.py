"""Measuring the memory that a call takes."""

import tracemalloc


def with_peak_memory(call):
    """What `call` returns, and the most bytes that it held at once. Compile first, or the compiler counts too."""
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
