"""Ctrl-C while Numba compiles a function, or loads one from the cache.

LLVM calls back into Python, where an exception is lost, and Numba then fails for want of the code. So what a signal's
handler raises is deferred until the compiler's present pass is over.
"""

import signal
import threading
from functools import partial
from typing import Any

from margrave.compiled.support.internals import event


class _SignalDeferrer(event.Listener):
    """Numba takes its lock around a whole compilation, and again around each pass."""

    def __init__(self) -> None:
        self._depth = 0
        self._handlers: dict[int, Any] = {}
        self._raised: list[BaseException] = []

    def on_start(self, _: event.Event) -> None:
        if threading.current_thread() is not threading.main_thread():
            return
        for number in () if self._depth else (signal.SIGINT, signal.SIGTERM):
            if callable(handler := signal.getsignal(number)):
                self._handlers[number] = signal.signal(number, partial(self._defer, handler))
        self._depth += 1

    def on_end(self, _: event.Event) -> None:
        if threading.current_thread() is not threading.main_thread() or not self._depth:
            return
        self._depth -= 1
        while self._handlers and not self._depth:
            signal.signal(*self._handlers.popitem())
        if raised := self._raised:
            self._raised = []
            raise raised[0]

    def _defer(self, handler: Any, number: int, frame: Any) -> None:
        try:
            handler(number, frame)
        except BaseException as error:
            self._raised.append(error)


def defer_while_compiling() -> None:
    event.register("numba:compiler_lock", _SignalDeferrer())
