"""From characters to counted terms.

Texts are first rewritten as one `stream` of code points, " like this ", with a space on each side of every word.
A word, a pair of words and a character n-gram are then each a span of it, known by a 64-bit hash.
"""

from typing import Any

import numpy as np
from llvmlite import ir

from margrave.arrays import Array, Indices
from margrave.compiled.jit import compiled, inner
from margrave.compiled.support.interrupts import returns_arrays
from margrave.compiled.support.lanes import intrinsic

# What a character does: it parts words, is part of one, is a word by itself, joins what it follows, or nothing.
BREAK, LETTER, ALONE, MARK, IGNORED = range(1, 6)
SPACE = 32
# The bit that is set in the keys of n-grams and in no others, so that they sort last.
GRAM = np.uint64(1 << 63)


@returns_arrays
@compiled
def split(codes: Array, ends: Indices, roles: Array) -> tuple[Array, Indices, Indices]:
    """The stream; where each word starts in it, and one more; and each text's first word, and one more."""
    stream, starts = np.empty(2 * len(codes) + 1, np.uint32), np.empty(len(codes) + 1, np.intp)
    firsts, at, length, count = np.zeros(len(ends) + 1, np.intp), 0, 0, 0
    for text, end in enumerate(ends):
        last = BREAK
        for code in codes[at:end]:
            role = roles[code]
            if role == ALONE or (role == LETTER and last != LETTER):
                stream[length], starts[count] = SPACE, length + 1
                length, count = length + 1, count + 1
            last = role if role < MARK else last
            if role != IGNORED and last != BREAK:
                stream[length] = code
                length += 1
        at, firsts[text + 1] = end, count
    stream[length], starts[count] = SPACE, length + 1
    return stream[: length + 1], starts[: count + 1], firsts


@compiled
def hashed(stream: Array, starts: Indices, stops: Indices, grams: Array) -> Array:
    """A key for each span. Among ten million terms, the odds that any two share one are 1 in 200,000."""
    keys = np.empty(len(starts), np.uint64)
    for span in range(len(starts)):
        key = np.uint64(0)
        for at in range(starts[span], stops[span]):
            key = (key ^ np.uint64(stream[np.uintp(at)])) * np.uint64(0x9E3779B97F4A7C15)
            key ^= key >> np.uint64(32)
        keys[span] = key | GRAM if grams[span] else key & ~GRAM
    return keys


@returns_arrays
@compiled
def numbered(keys: Array) -> tuple[Array, Indices]:
    """Each key's number in order of first appearance, and where each number first appears."""
    size = 2
    while size < 1.5 * len(keys):
        size *= 2
    table, mask, count = np.zeros(size, np.int32), np.uint64(size - 1), 0
    numbers, first, seen = np.empty(len(keys), np.int32), np.empty(len(keys), np.intp), np.empty_like(keys)
    for at, key in enumerate(keys):
        slot = key & mask
        while table[slot] and seen[table[slot] - 1] != key:
            slot = (slot + np.uint64(1)) & mask
        if not table[slot]:
            seen[count], first[count], table[slot] = key, at, count + 1
            count += 1
        numbers[at] = table[slot] - 1
    return numbers, first[:count]


@returns_arrays
@compiled
def spans_of(starts: Indices, distinct: Indices, sizes: tuple[int, ...]) -> tuple[Indices, Array, Indices]:
    """The spans of all terms, whether each is an n-gram, and where each of the `distinct` words' own spans begin.

    First comes each word of the stream with the next. Then comes each distinct word, followed by its n-grams of
    these `sizes`, which take in the spaces around it.
    """
    words = len(starts) - 1
    offsets = np.full(len(distinct) + 1, words)
    for number, word in enumerate(distinct):
        offsets[number + 1] = offsets[number] + 1
        for size in sizes:
            offsets[number + 1] += max(starts[word + 1] - starts[word] + 2 - size, 0)
    spans, grams = np.empty((2, offsets[-1]), np.intp), np.zeros(offsets[-1], np.bool_)
    for word in range(words):
        spans[0, word], spans[1, word] = starts[word], starts[min(word + 2, words)] - 1
    for number, word in enumerate(distinct):
        at = offsets[number]
        spans[0, at], spans[1, at] = starts[word], starts[word + 1] - 1
        for size in sizes:
            for start in range(starts[word] - 1, starts[word + 1] + 1 - size):
                at += 1
                spans[0, at], spans[1, at], grams[at] = start, start + size, True
    return spans, grams, offsets


@intrinsic
def _lowest_bit(typing: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, signature, values: builder.cttz(values[0], ir.IntType(1)(1))


@inner
def _damped(count: int) -> float:
    return float(1 + np.log(np.float32(max(count, 1))))


@compiled
def tally(
    terms: Array, offsets: Indices, words: Array, firsts: Indices, width: int, out: tuple[Array, Array, Indices]
) -> None:
    """Fill a CSR matrix with 1 + log(count) of each term in each text. `terms` numbers the spans of `spans_of`.

    A bit marks each term that a text holds, and another each 64 such bits that are not all clear. Reading them back
    gives the terms in order, with no sorting.
    """
    (data, indices, indptr), filled = out, 0
    one, six, low = np.uint64(1), np.uint64(6), np.uint64(63)
    counts, logs = np.zeros(width, np.uint32), np.array([_damped(count) for count in range(32)])
    fine, coarse = np.zeros((width >> 6) + 1, np.uint64), np.zeros((width >> 12) + 1, np.uint64)
    for text in range(len(firsts) - 1):
        for word in range(firsts[text], firsts[text + 1]):
            start, stop = offsets[words[word]], offsets[words[word] + 1]
            for span in range(start, stop + (word + 1 < firsts[text + 1])):
                term = np.uint64(terms[span if span < stop else word])
                counts[term] += 1
                fine[term >> six] |= one << (term & low)
                coarse[term >> six >> six] |= one << (term >> six & low)
        for top in range(len(coarse)):
            while coarse[top]:
                block = np.uint64(top) << six | _lowest_bit(coarse[top])
                coarse[top] &= coarse[top] - one
                while fine[block]:
                    term = block << six | _lowest_bit(fine[block])
                    fine[block] &= fine[block] - one
                    data[filled] = logs[counts[term]] if counts[term] < len(logs) else _damped(counts[term])
                    indices[filled], counts[term] = term, 0
                    filled += 1
        indptr[text + 1] = filled


@compiled
def holders(indices: Array, indptr: Indices, rows: Indices, width: int) -> Array:
    """How many of `rows` have an entry in each column."""
    found = np.zeros(width, np.int32)
    for row in rows:
        for column in indices[indptr[row] : indptr[row + 1]]:
            found[np.uintp(column)] += 1
    return found


@compiled
def places(keys: Array, known: Array) -> Array:
    """Where each key is among those `known`, or −1. Both are in rising order, and the last known is past every key."""
    found, at = np.empty(len(keys), np.int32), 0
    for number, key in enumerate(keys):
        stride = 1
        while known[min(at + stride, len(known) - 1)] < key:  # Short strides suit many keys, and long ones few.
            at, stride = at + stride, 2 * stride
        at += np.searchsorted(known[at : at + stride], key)
        found[number] = at if known[at] == key else -1
    return found


@compiled
def weigh(
    matrix: tuple[Array, Array, Indices],
    rows: Indices,
    columns: Array,
    rarity: Array,
    first_gram: int,
    out: tuple[Array, Array, Indices],
) -> None:
    """Fill a CSR matrix with the tf-idf of `rows`. Each term goes to its place in `columns`, unless that is negative.

    A row that has any entry has length 1, shared equally between its words and its n-grams.
    """
    (frequencies, terms, starts), (data, indices, indptr), filled = matrix, out, out[2][0]
    for number, row in enumerate(rows):
        start = filled
        for entry in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            column = columns[np.uintp(terms[entry])]
            indices[filled], data[filled] = column, frequencies[entry]
            filled += column >= 0
        middle = start + np.searchsorted(indices[start:filled], first_gram)
        for first, last in (start, middle), (middle, filled):
            square = 0.0
            for entry in range(np.uintp(first), np.uintp(last)):
                data[entry] *= rarity[np.uintp(indices[entry])]
                square += data[entry] * data[entry]
            factor = np.float32(1 / np.sqrt(square * (1 + (start < middle < filled))))
            for entry in range(np.uintp(first), np.uintp(last)):
                data[entry] *= factor
        indptr[number + 1] = filled
