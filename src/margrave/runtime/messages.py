"""Wording that messages in every layer share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

# Takes a parameter's name and perhaps a value. Returns what the user would type, or None to keep Python's spelling.
Naming = Callable[..., str | None]

# Not a context variable, since the threads of a fit must word their messages as its caller does.
_namings: list[Naming] = []


def listed(items: Sequence[Any], most: int = 5) -> str:
    """The first few items, for a message."""
    return ", ".join(map(repr, items[:most])) + (f" and {len(items) - most} more" if len(items) > most else "")


def parameter(name: str, value: Any = ...) -> str:
    """A parameter, and perhaps a value for it, as the user would type it. Call it when the message is made.

    Under the command, `time_limit` reads `--time-limit`, and `class_weight='balanced'` reads `--balanced`. The names
    X, y, AutoSVC and AutoSVR have their counterparts too.

    >>> f"Raise {parameter('time_limit')}, or pass {parameter('kernel', 'linear')}."
    "Raise time_limit, or pass kernel='linear'."
    """
    return (_namings and _namings[-1](name, value)) or (name if value is ... else f"{name}={value!r}")


@contextmanager
def parameters_named_by(naming: Naming) -> Iterator[None]:
    """Within the block, `parameter` uses the names of an interface other than Python's."""
    _namings.append(naming)
    try:
        yield
    finally:
        _namings.pop()
