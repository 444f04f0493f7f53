"""What Polars does to a process: it takes over Ctrl-C, reserves much memory, and has threads that a fork loses."""

import multiprocessing
import os
import signal
import sys
import threading

from margrave.runtime.memory import MEGABYTE, address_room

# With less room than this under `ulimit -v`, Polars may import only in part, or abort the process.
MIN_ADDRESS_ROOM = 1024 * MEGABYTE

# Whether Polars came through a fork, after which its next query would wait for ever. One from before this module was
# imported can be told only if `multiprocessing` made it.
_inherited = (
    "polars" in sys.modules
    and multiprocessing.parent_process() is not None
    and multiprocessing.get_start_method(allow_none=True) == "fork"
)


def _note_fork() -> None:
    global _inherited
    _inherited = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def polars_is_safe() -> bool:
    """Whether Polars can run here, and `restore_ctrl_c` can undo its import. If not, cells are read one by one."""
    if address_room() < MIN_ADDRESS_ROOM:
        return False
    if "polars" in sys.modules:
        return not _inherited
    return _on_main_thread() or signal.getsignal(signal.SIGINT) is signal.default_int_handler


def restore_ctrl_c() -> None:
    """Call once Polars is imported.

    Its handler turns Ctrl-C into `KeyboardInterrupt` whatever the program had chosen, so any other choice is put
    back. It also has the system resume a wait that Ctrl-C breaks, so that Python would not hear it until the end.
    """
    chosen = signal.getsignal(signal.SIGINT)
    if chosen not in (None, signal.default_int_handler) and _on_main_thread():
        signal.signal(signal.SIGINT, chosen)
    elif hasattr(signal, "siginterrupt"):
        signal.siginterrupt(signal.SIGINT, True)


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
