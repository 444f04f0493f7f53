"""Suppresses warnings for one piece of work, and for no other thread.

`warnings.catch_warnings` swaps the filters of the whole process. Two threads that overlap in it put back each
other's, which silences the user's warnings for good.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_suppressed: ContextVar[tuple[type[Warning], ...]] = ContextVar("suppressed", default=())


class _ByContext(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return issubclass(category, _suppressed.get())


class _Suppressed(Warning, metaclass=_ByContext):
    """Stands for the categories that the current context suppresses. Anywhere else, its filter matches nothing."""


@contextmanager
def quietly(*categories: type[Warning]) -> Iterator[None]:
    """Ignore these categories, or all if none is named, here and in the tasks that `run_all` is given from here."""
    if not warnings.filters or warnings.filters[0][2] is not _Suppressed:
        warnings.simplefilter("ignore", _Suppressed)
    token = _suppressed.set(_suppressed.get() + (categories or (Warning,)))
    try:
        yield
    finally:
        _suppressed.reset(token)
