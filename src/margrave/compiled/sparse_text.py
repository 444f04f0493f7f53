"""Parsing lines of the form `number … index:number …`.

Numbers are rounded correctly. One that is exact in float64 apart from its power of ten takes a single division or
product (Clinger). Any other is multiplied by the first 64 bits of that power, as Eisel and Lemire do, which brackets
it. The few whose bracket holds a rounding boundary are left for the caller.
"""

from math import ldexp, nan
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled, inner
from margrave.compiled.lanes import pointer

OK, BAD_LABEL, BAD_ENTRY, OUT_OF_RANGE, OUT_OF_ORDER = range(5)
TAB, FEED, RETURN, SPACE, HASH, PLUS, MINUS, POINT, ZERO, COLON, LOWER_E, Q, I, D = b"\t\n\r #+-.0:eqid"  # noqa: E741
# Powers of ten within ±this keep every product of 19 digits among the normal floats.
WIDEST = 280
# The largest power of ten, and the count of whole numbers, that float64 holds exactly.
EXACT_POWER, EXACT_DIGITS = 22, np.uint64(1 << 53)
# Digits are gathered while they are below this, so that they fit 64 bits.
ROOM = np.uint64(10**18)


def _leading_bits(power: int) -> tuple[int, float]:
    """The first 64 bits of 10^power, and what a unit of their product with 64 more is worth, cut to 62 bits."""
    numerator, denominator = 10 ** max(power, 0) << 1024, 10 ** max(-power, 0)
    whole = numerator // denominator
    dropped = whole.bit_length() - 64
    return whole >> dropped, ldexp(1.0, dropped - 1024 + 66)


_POWERS = [_leading_bits(power) for power in range(-WIDEST, WIDEST + 1)]
LEADING = np.array([bits for bits, _ in _POWERS], np.uint64)
UNITS = np.array([unit for _, unit in _POWERS])
TENS = np.array([float(10**power) for power in range(EXACT_POWER + 1)])


@inner
def _high_product(first: Any, second: Any) -> Any:
    """The upper half of the 128-bit product."""
    half, mask = np.uint64(32), np.uint64(0xFFFFFFFF)
    middle = (first >> half) * (second & mask) + (((first & mask) * (second & mask)) >> half)
    other = (first & mask) * (second >> half) + (middle & mask)
    return (first >> half) * (second >> half) + (middle >> half) + (other >> half)


@inner
def _rounded(digits: Any, power: int) -> float:
    """digits × 10^power, or NaN if that cannot be settled here. From `ROOM` up, `digits` may have been cut short."""
    if digits <= EXACT_DIGITS and abs(power) <= EXACT_POWER:
        return np.int64(digits) / TENS[-power] if power < 0 else np.int64(digits) * TENS[power]
    if abs(power) > WIDEST or not digits:
        return nan
    shift: Any = leading_zeros(digits)  # type: ignore[call-arg]
    least = np.int64(_high_product(digits << shift, LEADING[power + WIDEST]) >> np.uint64(2))
    # Cutting the power and the product loses under 2 units, and cutting the digits under 2^62 / ROOM more.
    if float(least) != float(least + (7 if digits >= ROOM else 2)):
        return nan
    return float(least) / float(1 << np.int64(shift)) * UNITS[power + WIDEST]


@inner
def _is_digit(byte: Any) -> bool:
    return ZERO <= byte <= ZERO + 9


@inner
def _ends_line(byte: Any) -> bool:
    return (byte == FEED) | (byte == RETURN) | (byte == HASH)


@inner
def _is_blank(byte: Any) -> bool:
    return (byte == SPACE) | (byte == TAB)


@inner
def _past_blanks(text: Any, at: int) -> int:
    while _is_blank(text[at]):
        at += 1
    return at


@inner
def _whole(text: Any, at: int) -> tuple[int, int]:
    """A whole number, which stops growing far short of overflow, and where it ends."""
    value = 0
    while _is_digit(text[at]):
        value = min(10 * value + (text[at] - ZERO), 1 << 40)
        at += 1
    return value, at


@inner
def _number(text: Any, at: int) -> tuple[float, int]:
    """A number, or NaN if `_rounded` gave up, and where it ends; −1 there if it is no number."""
    negative = text[at] == MINUS
    at += negative | (text[at] == PLUS)
    digits, power, start = np.uint64(0), 0, at
    while _is_digit(text[at]):
        if digits < ROOM:
            digits = np.uint64(10) * digits + np.uint64(text[at] - ZERO)
        else:
            power += 1
        at += 1
    if text[at] == POINT:
        at, start = at + 1, start + 1
        while _is_digit(text[at]):
            if digits < ROOM:
                digits, power = np.uint64(10) * digits + np.uint64(text[at] - ZERO), power - 1
            at += 1
    if at > start and text[at] | 32 == LOWER_E:
        sign = text[at + 1]
        start = at + 1 + ((sign == MINUS) | (sign == PLUS))
        exponent, at = _whole(text, start)
        power += -exponent if sign == MINUS else exponent
    if at == start or not (_is_blank(text[at]) or _ends_line(text[at])):
        return nan, -1
    value = _rounded(digits, power)
    return -value if negative else value, at


@inner
def _past_query(text: Any, at: int) -> int:
    """SVMlight's `qid:number` says which rows to rank together, and is no feature."""
    if text[at] == Q and text[at + 1] == I and text[at + 2] == D and text[at + 3] == COLON:
        return _past_blanks(text, _whole(text, at + 4)[1])
    return at


@compiled
def parse_lines(
    lines: Array,
    lead: int,
    lowest: int,
    highest: int,
    labels: Vector,
    ends: Indices,
    indices: Array,
    values: Vector,
    left: Indices,
) -> tuple[int, int, int, int, int]:
    """Parse bytes that end with a line feed, whose rows each have `lead` labels and then rising indices.

    `ends` gets the count of entries after each row. A number that is left for the caller gets three items of `left`:
    its place in `values`, or the complement of its place in `labels`, then its start and end in `lines`.
    Returns a status, the position reached, and the counts of lines, rows and items of `left`.
    """
    text, at, line, rows, entries, unsettled = pointer(lines), 0, 0, 0, 0, 0
    while at < len(lines):
        at, column, previous = _past_blanks(text, at), 0, -1
        while not _ends_line(text[at]):
            start = at
            if column >= lead:
                index, start = _whole(text, at)
                if start == at or text[start] != COLON:
                    return BAD_ENTRY, at, line, rows, unsettled
                if not lowest <= index <= highest or index <= previous:
                    return OUT_OF_ORDER if index <= previous else OUT_OF_RANGE, at, line, rows, unsettled
                pointer(indices)[entries], previous, start = index, index, start + 1
            value, end = _number(text, start)
            if end < 0:
                return BAD_LABEL if column < lead else BAD_ENTRY, at, line, rows, unsettled
            at = _past_blanks(text, end)
            if column < lead:
                place, column = ~(rows * lead + column), column + 1
                pointer(labels)[~place], at = value, _past_query(text, at)
            else:
                place, entries = entries, entries + 1
                pointer(values)[place] = value
            if value != value:
                left[unsettled], left[unsettled + 1], left[unsettled + 2] = place, start, end
                unsettled += 3
        if 0 < column < lead:
            return BAD_LABEL, at, line, rows, unsettled
        if column:
            ends[rows], rows = entries, rows + 1
        while text[at] != FEED and text[at] != RETURN:
            at += 1
        at, line = at + 1 + (text[at] == RETURN and text[at + 1] == FEED), line + 1
    return OK, at, line, rows, unsettled
