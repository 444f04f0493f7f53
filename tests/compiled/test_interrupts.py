import signal
import time
from _thread import interrupt_main
from threading import Event, Thread

import numba
import numpy as np
import pytest
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from margrave.compiled.jit import compiled
from margrave.compiled.text import tokens


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="This system has no such timer.")
def test_ctrl_c_during_a_function_that_returns_several_arrays_is_a_keyboard_interrupt():
    keys = np.arange(500_000, dtype=np.uint64)
    tokens.numbered(keys)

    def work():
        signal.setitimer(signal.ITIMER_PROF, 0.002)
        while True:
            tokens.numbered(keys)

    previous = signal.signal(signal.SIGPROF, signal.default_int_handler)
    try:
        for _ in range(5):
            with pytest.raises(KeyboardInterrupt):
                work()
    finally:
        signal.signal(signal.SIGPROF, previous)


def test_ctrl_c_while_waiting_for_the_compiler_leaves_it_free_for_other_threads(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    doubled, held, waiting = compiled(lambda value: 2 * value), Event(), Event()

    class Waiter(event.Listener):
        def on_start(self, _):
            if held.is_set():
                waiting.set()

        def on_end(self, _):
            pass

    def hold_then_interrupt():
        with global_compiler_lock:
            held.set()
            waiting.wait()
            time.sleep(0.05)
            interrupt_main()

    with event.install_listener("numba:compiler_lock", Waiter()):
        Thread(target=hold_then_interrupt).start()
        held.wait()
        with pytest.raises(KeyboardInterrupt):
            doubled(1)
    assert not global_compiler_lock.is_locked()
    assert doubled(2) == 4
