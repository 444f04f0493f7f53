"""Parsing and writing lines of the form `number … index:number …`."""

from math import copysign, nan
from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled, inner
from margrave.compiled.support.lanes import pointer
from margrave.compiled.text.decimals import EXACT, ROOM, rounded

OK, BAD_LABEL, BAD_ENTRY, OUT_OF_RANGE, OUT_OF_ORDER = range(5)
TAB, FEED, RETURN, SPACE, HASH, PLUS, MINUS, POINT, ZERO, COLON, LOWER_E, Q, I, D = b"\t\n\r #+-.0:eqid"  # noqa: E741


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
    """A number, or NaN if `rounded` gave up, and where it ends; −1 there if it is no number."""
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
    value = rounded(digits, power)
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


@inner
def _length(whole: int) -> int:
    length = 1
    while whole >= 10:
        whole, length = whole // 10, length + 1
    return length


@inner
def _put_digits(text: Any, at: int, whole: int, length: int, point: int) -> int:
    """`length` digits, with zeros in front as needed, and a point before the last `point` of them."""
    end = place = at + length + (point > 0)
    rest = np.uint64(whole)
    for written in range(length):
        if written == point > 0:
            place -= 1
            text[place] = POINT
        place -= 1
        text[place], rest = np.uint64(ZERO) + rest % np.uint64(10), rest // np.uint64(10)
    return end


@inner
def _put_number(text: Any, at: int, value: float, digits: int, power: int, precision: int) -> int:
    """±digits × 10^power, laid out as C's %g does at this precision."""
    text[at] = MINUS
    at, length = at + (copysign(1.0, value) < 0), _length(digits)
    exponent = power + length - 1
    if not -4 <= exponent < precision:
        at = _put_digits(text, at, digits, length, length - 1)
        text[at], text[at + 1] = LOWER_E, MINUS if exponent < 0 else PLUS
        return _put_digits(text, at + 2, abs(exponent), max(_length(abs(exponent)), 2), 0)
    at = _put_digits(text, at, digits, max(length, 1 - power), max(-power, 0))
    return _put_digits(text, at, 0, max(power, 0), 0)


@compiled
def write_lines(
    numbers: Vector,
    digits: Array,
    powers: Array,
    lead: int,
    starts: Indices,
    indices: Indices,
    precision: int,
    spaced: bool,
    lines: Array,
) -> int:
    """Write rows, and return the count of bytes. `numbers` are the entries, and then the `lead` labels of each row.

    `precision` is that of the entries. With `spaced`, each line ends with a space, as LIBSVM's do.
    """
    text, at = pointer(lines), 0
    for row in range(len(starts) - 1):
        for column in range(lead + starts[row + 1] - starts[row]):
            place = len(indices) + row * lead + column if column < lead else starts[row] + column - lead
            if column >= lead:
                at = _put_digits(text, at, indices[place], _length(indices[place]), 0) + 1
                text[at - 1] = COLON
            own = EXACT if column < lead else precision
            at = _put_number(text, at, numbers[place], digits[place], powers[place], own) + 1
            text[at - 1] = SPACE
        at += spaced
        text[at - 1] = FEED
    return at
