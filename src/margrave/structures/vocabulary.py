"""The columns of feature dicts."""

from collections.abc import Mapping, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from margrave.arrays import Array, Vector
from margrave.compiled.structured import dicts as compiled
from margrave.runtime.threads import checkpoint

DICTS = 1000  # Looked up together: enough to hide the calls, and few enough to stay in the cache.


class Vocabulary:
    """Column `j` is for the name `names[j]` with the value `texts[j]`; or, if that is None, for the name's numbers."""

    def __init__(self, names: Sequence[str] = (), texts: Sequence[str | None] = ()) -> None:
        self.names: list[str] = []
        self.texts: list[str | None] = []
        self._table = np.zeros((1, 2), np.int64)
        for at in range(0, len(names), 20 * DICTS):
            pairs = zip(names[at : at + 20 * DICTS], texts[at : at + 20 * DICTS], strict=True)
            self.rows([{name: 1 if text is None else text} for name, text in pairs], learn=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, (self.names, self.texts)  # The table's keys mean nothing to another process.

    def rows(self, dicts: list[Any], learn: bool) -> tuple[Array, Array, Vector]:
        """The number of entries in each row, their columns and their values. New features are learned or left out."""
        checkpoint()
        for kind in set(map(type, dicts)):
            if not issubclass(kind, Mapping):
                raise TypeError(f"The examples are lists of feature dicts, but one has a {kind.__name__} for a row.")
        dicts = list(map(dict, dicts))  # Copies, which no other thread can change under the compiled code.
        counts = np.fromiter(map(len, dicts), np.intp, len(dicts))
        size, width = int(counts.sum()), len(self.names)
        keys, values, objects = np.empty(size, np.int64), np.empty(size), np.empty((size + 1, 2), np.intp)
        if (bad := compiled.read(id(dicts), id(str), id(None), counts, keys, values, objects)) >= 0:
            raise _bad_feature_error(*next(islice(chain.from_iterable(map(dict.items, dicts)), bad, None)))
        if learn and 2 * (width + size) > len(self._table):
            self._table = compiled.enlarged(self._table, 2 << (width + size).bit_length())
        columns, new = np.empty(size, np.int32), np.empty(size if learn else 0, np.intp)
        kept, wider = compiled.look_up(self._table, width, keys, counts, values, columns, new)
        if learn:
            compiled.collect(objects, new[: wider - width], id(self.names), id(self.texts))
        return counts, columns[:kept], values[:kept]


def _bad_feature_error(name: Any, value: Any) -> ValueError:
    if not isinstance(name, str):
        return ValueError(f"A feature is named {name!r}. Names must be texts.")
    return ValueError(f"The feature {name!r} is {value!r:.40}. Give a text or a finite number, or leave it out.")
