"""Keeps a forked child from waiting for a lock that another thread held in its parent."""

import os
import sys
from collections.abc import Callable
from functools import cached_property
from threading import RLock
from typing import Any


def after_fork(reset: Callable[[], None]) -> None:
    """Call `reset` in every forked child."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)


def hold_during_fork(lock: Any) -> None:
    """Make every fork wait for this reentrant lock, so that the child finds it free and what it guards whole."""
    if hasattr(os, "register_at_fork"):
        release = lambda: lock.__exit__(None, None, None)  # noqa: E731
        os.register_at_fork(before=lock.__enter__, after_in_parent=release, after_in_child=release)


def _renew_property_locks() -> None:
    """Python 3.11 holds a lock, shared by all instances, while it computes a `cached_property`."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("margrave.")]
    for kind in {value for module in modules for value in vars(module).values() if issubclass(type(value), type)}:
        for member in vars(kind).values():
            if isinstance(member, cached_property):
                vars(member)["lock"] = RLock()


if sys.version_info < (3, 12):
    after_fork(_renew_property_locks)
