"""Settings for a process that runs only the command: a quick exit, and signals that always end it."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import TextIOWrapper
from threading import Event, Timer
from typing import Any

INTERRUPTED = 130
# Seconds after which an interrupt that has not ended the command is raised again.
RETRY_SECONDS = 0.5

interrupted = Event()


@contextmanager
def own_process() -> Iterator[None]:
    status = None

    @atexit.register  # The first to be registered runs last.
    def leave() -> None:
        """Python's own ending would free every object, and try again to write what a full disk has refused."""
        if isinstance(status, int):
            with suppress(OSError, AttributeError):
                sys.stdout.flush()
            os._exit(status)

    # The libraries' imports make some 200,000 objects that never die, which are not worth sweeping again and again.
    gc.set_threshold(*gc.get_threshold()[:2], 200)
    if isinstance(sys.stdout, TextIOWrapper):  # A label that the terminal's encoding lacks must not end the command.
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.unraisablehook = lambda lost: None if interrupted.is_set() else sys.__unraisablehook__(lost)
    for number in signal.Signals:  # These unwind the stack, so that temporary files go.
        if number.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    try:
        yield
    except SystemExit as end:
        status = end.code
        raise
    finally:
        if interrupted.is_set():  # Python would wait for every thread, and one may be compiling.
            os._exit(INTERRUPTED)


def _interrupt(number: int, frame: Any) -> None:
    """Destructors swallow exceptions, and libraries turn them into others."""
    interrupted.set()
    # On Windows, `os.kill` ends the process at once. Elsewhere, only it wakes the main thread from a system call.
    send = signal.raise_signal if sys.platform == "win32" else partial(os.kill, os.getpid())
    Timer(RETRY_SECONDS, send, [number]).start()
    raise KeyboardInterrupt
