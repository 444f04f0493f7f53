"""What the command does to a process that is all its own: quick starts, and sure stops."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from threading import Event, Timer
from typing import Any

INTERRUPTED = 130
# Seconds after which an interrupt that has not ended the command is raised again.
PATIENCE = 0.5

interrupted = Event()


@contextmanager
def owned() -> Iterator[None]:
    # The libraries' imports make some 200,000 objects that never die. Sweeping them, again and again and once more
    # at exit, is a quarter of a small job's time.
    gc.set_threshold(*gc.get_threshold()[:2], 200)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, TextIOWrapper):  # A label that the terminal's encoding lacks must not end the command.
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.unraisablehook = lambda lost: None if interrupted.is_set() else sys.__unraisablehook__(lost)
    for number in signal.SIGINT, signal.SIGTERM:  # Either unwinds the stack, so that temporary files go.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    try:
        yield
    finally:
        if interrupted.is_set():  # An interrupted compiler may keep its lock, and Python would wait for ever.
            os._exit(INTERRUPTED)


def _interrupt(number: int, frame: Any) -> None:
    """Destructors, and the compiler's callbacks, swallow exceptions or turn them into others."""
    interrupted.set()
    Timer(PATIENCE, os.kill, [os.getpid(), number]).start()
    raise KeyboardInterrupt
