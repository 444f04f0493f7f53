"""One count, over all the chunks of a file, of the cells that a model does not know."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.base import BaseEstimator

from margrave.workflows.tables.notes import UNKNOWN_CELLS, unknown_note

# The values that are remembered for each column, so that memory does not grow with the file.
MOST_VALUES = 1000


class UnknownCells:
    """Gathers the warnings of a model about unknown cells, and gives one at the end."""

    def __init__(self, model: BaseEstimator) -> None:
        self._model = model
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)

    @contextmanager
    def counting(self, X: Any) -> Iterator[None]:
        """Put around a prediction, to hold back its warning about unknown cells."""
        with warnings.catch_warnings(record=True) as caught:
            yield
        others = [one for one in caught if not str(one.message).startswith(UNKNOWN_CELLS)]
        for one in others:
            warnings.warn(one.message, stacklevel=2)
        for name, found in self._model.unknown_values(X).items() if len(others) < len(caught) else ():
            counts = self._counts[name] + found
            self._counts[name] = kept = Counter(dict(counts.most_common(MOST_VALUES)))
            kept[next(iter(kept))] += counts.total() - kept.total()

    def warn(self) -> None:
        if self._counts:
            warnings.warn(unknown_note(self._counts), stacklevel=2)
