"""The features of every candidate arc of a sentence, hashed to columns."""

import numpy as np

from margrave.arrays import Array
from margrave.compiled.jit import compiled, inner
from margrave.compiled.support.interrupts import returns_arrays


@inner
def _mix(state: np.uint64, value: np.uint64) -> np.uint64:
    state = (state ^ value) * np.uint64(0x9E3779B97F4A7C15)
    return state ^ (state >> np.uint64(29))


@inner
def _span(head: int, word: int) -> int:
    """The arc's direction and rough length, or zero for an arc from the root."""
    length = abs(head - word)
    band = min(length, 6) + (length > 10) + (length > 20)
    return 0 if head == 0 else 2 * band + (head < word)


@returns_arrays
@compiled
def hash_arcs(sides: Array, tags: Array, kinds: Array, bits: int) -> tuple[Array, Array]:
    """The row starts and columns of a CSR matrix, in `Tree`'s order.

    `sides[0, t]` and `sides[1, t]` hash what template `t` reads around each head and each dependent. Every template
    counts with the arc's direction, and again with its span. Each of the `kinds` of tag between counts once.
    """
    n, templates, shift = len(tags) - 1, sides.shape[1], np.uint64(64 - bits)
    starts, met = np.zeros(n * (n + 1) + 1, np.int32), np.full(n + 1, -1)
    columns, at = np.empty(n * n * (2 * templates + kinds.max() + 1), np.int32), 0
    for word in range(1, n + 1):
        for head in range(n + 1):
            row = (word - 1) * (n + 1) + head
            if head != word:
                span = np.uint64(_span(head, word) + 3)
                way = np.uint64(0 if head == 0 else 1 + (head < word))
                for t in range(templates):
                    both = _mix(_mix(sides[0, t, head], np.uint64(t)), sides[1, t, word])
                    columns[at], columns[at + 1], at = _mix(both, way) >> shift, _mix(both, span) >> shift, at + 2
                ends = _mix(_mix(_mix(way, tags[head]), way), tags[word])
                for between in range(min(head, word) + 1, max(head, word)):
                    if met[kinds[between]] != row:
                        met[kinds[between]] = row
                        columns[at], at = _mix(ends, tags[between]) >> shift, at + 1
            starts[row + 1] = at
    return starts, columns[:at].copy()
