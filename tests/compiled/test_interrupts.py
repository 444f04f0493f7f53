import signal

import numpy as np
import pytest

from margrave.compiled import tokens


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
