"""Between float64 and decimal digits, exactly.

Digits that are exact in float64 take a single division or product by their power of ten (Clinger). Any others are
multiplied by the first 64 bits of that power, as Eisel and Lemire do, which brackets the answer. The few numbers whose
bracket holds a rounding boundary are left for Python.
"""

from math import floor, frexp, log10, nan
from typing import Any

import numpy as np

from margrave.arrays import Array, Vector
from margrave.compiled.jit import compiled, inner
from margrave.compiled.support.internals import leading_zeros

# This number of significant digits tells any two floats apart.
EXACT = 17
# Powers of ten within ±this keep every product of 19 digits among the normal floats.
WIDEST = 280
# The largest power of ten, and the count of whole numbers, that float64 holds exactly.
EXACT_POWER = 22
EXACT_DIGITS = np.uint64(1 << 53)
# Digits are gathered while they are below this, so that they fit 64 bits.
ROOM = np.uint64(10**18)


def _leading_bits(power: int) -> tuple[int, int]:
    """The first 64 bits of 10^power, and the power of two that their last is worth."""
    numerator, denominator = 10 ** max(power, 0) << 1024, 10 ** max(-power, 0)
    whole = numerator // denominator
    dropped = whole.bit_length() - 64
    return whole >> dropped, dropped - 1024


_POWERS = [_leading_bits(power) for power in range(-WIDEST, WIDEST + 1)]
LEADING = np.array([bits for bits, _ in _POWERS], np.uint64)
SHIFTS = np.array([shift for _, shift in _POWERS])
# What a unit is worth in the first 62 bits of their product with 64 more.
UNITS = np.ldexp(1.0, SHIFTS + 66)
TENS = np.array([float(f"1e{power}") for power in range(-WIDEST, WIDEST + 1)])


@inner
def _high_product(first: Any, second: Any) -> Any:
    """The upper half of the 128-bit product."""
    half, mask = np.uint64(32), np.uint64(0xFFFFFFFF)
    middle = (first >> half) * (second & mask) + (((first & mask) * (second & mask)) >> half)
    other = (first & mask) * (second >> half) + (middle & mask)
    return (first >> half) * (second >> half) + (middle >> half) + (other >> half)


@inner
def rounded(digits: Any, power: int) -> float:
    """digits × 10^power, or NaN if that cannot be settled here. From `ROOM` up, `digits` may have been cut short."""
    if digits <= EXACT_DIGITS and abs(power) <= EXACT_POWER:
        return np.int64(digits) / TENS[WIDEST - power] if power < 0 else np.int64(digits) * TENS[WIDEST + power]
    if abs(power) > WIDEST or not digits:
        return nan
    shift: Any = leading_zeros(digits)  # type: ignore[call-arg]
    least = np.int64(_high_product(digits << shift, LEADING[power + WIDEST]) >> np.uint64(2))
    # Cutting the power and the product loses under 2 units, and cutting the digits under 2^62 / ROOM more.
    if float(least) != float(least + (7 if digits >= ROOM else 2)):
        return nan
    return float(least) / float(np.uint64(1) << shift) * UNITS[power + WIDEST]


@inner
def _nearest(size: float, count: int) -> tuple[int, int, bool]:
    """A positive number to `count` digits: those, their power of ten, and whether the last is surely right."""
    fraction, exponent = frexp(size)
    power = floor((exponent - 1) * log10(2.0))
    power += (size >= TENS[WIDEST + power + 1]) + 1 - count
    product = _high_product(np.uint64(np.int64(fraction * 2.0**53)) << np.uint64(11), LEADING[WIDEST - power])
    least, halves = np.int64(product >> np.uint64(2)), -exponent - SHIFTS[WIDEST - power] - 3
    digits = (((least + 1) >> halves) + 1) >> 1
    return digits, power, (((least - 1) >> halves) + 1) >> 1 == (((least + 2) >> halves) + 1) >> 1


@inner
def _decimal(size: float, precision: int) -> tuple[int, int]:
    if size < 1e6 and size == int(size):
        return int(size), 0
    if not TENS[2 * EXACT] < size < TENS[-2 * EXACT]:
        return -1, 0
    for count in range(min(precision, EXACT - 2), precision + 1):
        digits, power, sure = _nearest(size, count)
        if sure if precision < EXACT else rounded(np.uint64(digits), power) == size:
            while digits % 10 == 0:
                digits, power = digits // 10, power + 1
            return digits, power
    return -1, 0


@compiled
def fill_decimals(numbers: Vector, precision: int, digits: Array, powers: Array) -> None:
    """Each number's size as digits × 10^power, or −1 for digits that cannot be settled here.

    The `precision` is at least 6. If it is `EXACT`, fewer digits are given where they read back as the same float.
    """
    for at in range(len(numbers)):
        digits[at], powers[at] = _decimal(abs(numbers[at]), precision)
