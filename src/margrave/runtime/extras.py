"""Libraries that only some jobs need."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(extra: str, job: str) -> Iterator[None]:
    """Put around the imports of an optional library, so that its absence names the remedy."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f'{job} needs {error.name}: pip install "margrave[{extra}]"') from error
