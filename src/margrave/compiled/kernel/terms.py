"""A kernel value in two steps: a sum of terms over the features of two rows, and a transform of that sum."""

from typing import Any, NamedTuple

from numba.extending import overload

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import inner
from margrave.compiled.kernel.packed import add_common_bits, add_half_products, as_float
from margrave.compiled.support.lanes import absolute, exp2, fma, if_less, minimum, square_root

# What becomes of the sum s over features, given the norms r and c of the row and the column.
EXPONENTIAL = 0  # 2 ** (slope s + row_factor r + column_factor c)
POWER = 1  # (slope s + shift) ** degree
TANH = 2  # tanh(slope s + shift), with slope and shift in units of log(2) / 2
NORMALISED = 3  # s r c
ROOT_EXPONENTIAL = 4  # 2 ** (slope √s)
TANIMOTO = 5  # s / (r + c − s), and 1 between two rows of zeros

# An exponent is held under this. For zero itself, LLVM would use two instructions in place of one.
NEARLY_ZERO = 1e-30


class Transform(NamedTuple):
    kind: int
    degree: int
    slope: float
    shift: float
    row_factor: float
    column_factor: float


# What is summed over the features of two rows. Each is a type of its own, so that Numba compiles a loop with
# no branch for it; the length of `registers` likewise fixes the width of a panel.
class Product(NamedTuple):
    registers: tuple[int, ...]


class SquaredDifference(NamedTuple):
    registers: tuple[int, ...]


class AbsoluteDifference(NamedTuple):
    registers: tuple[int, ...]


class ChiSquared(NamedTuple):
    registers: tuple[int, ...]


# The product of rows of bits that are packed into words.
class CommonBits(NamedTuple):
    registers: tuple[int, ...]


# The product of rows of whole numbers that are packed two to a float32, times `unit`.
class WholeProduct(NamedTuple):
    registers: tuple[int, ...]
    unit: float


# Sums that have been computed already, with a line for each column that the loop is to visit.
class Given(NamedTuple):
    registers: tuple[int, ...]
    sums: Array


Pairing = Product | SquaredDifference | AbsoluteDifference | ChiSquared | CommonBits | WholeProduct | Given

_TERMS = {
    Product: lambda pairing, so_far, a, b: fma(a, b, so_far),
    SquaredDifference: lambda pairing, so_far, a, b: fma(a - b, a - b, so_far),
    AbsoluteDifference: lambda pairing, so_far, a, b: so_far + absolute(a - b),
    ChiSquared: lambda pairing, so_far, a, b: fma(a - b, if_less(0.0, a + b, (a - b) / (a + b), 0.0), so_far),
    CommonBits: lambda pairing, so_far, a, b: add_common_bits(so_far, a, b),
    WholeProduct: lambda pairing, so_far, a, b: add_half_products(so_far, a, b),
}
_UNPACKED = {
    CommonBits: lambda pairing, sums: as_float(sums),
    WholeProduct: lambda pairing, sums: as_float(sums) * pairing.unit,
}


class OnDemand(NamedTuple):
    """What it takes to compute any one row of a block's kernel matrix."""

    pairing: Pairing
    transform: Transform
    # The block's rows, with a line for each feature that starts `stride` after the last; their norms; and K(x, x).
    features: Vector
    stride: int
    norms: Vector
    diagonal: Vector
    # Where each row of the matrix has been put, or −1; and last, how many have been.
    slots: Indices


def add_term(pairing: Pairing, so_far: Any, a: float, b: Any) -> Any:
    """`so_far` plus the term of one feature, which is `a` in the column and `b` in the rows."""


def add_entry(pairing: Pairing, so_far: Any, a: float, b: Any) -> Any:
    """The same for a sparse column, less what the norms already hold. For squares that leaves the product."""


def unpacked(pairing: Pairing, sums: Any) -> Any:
    """The sums of `add_term` as floats."""


overload(add_term, strict=False)(lambda pairing, so_far, a, b: _TERMS[pairing.instance_class])
overload(unpacked, strict=False)(
    lambda pairing, sums: _UNPACKED.get(pairing.instance_class, lambda pairing, sums: sums)
)


@overload(add_entry, strict=False)
def _(pairing: Any, so_far: Any, a: Any, b: Any) -> Any:
    if pairing.instance_class in (Product, SquaredDifference):
        return _TERMS[Product]
    return lambda pairing, so_far, a, b: add_term(pairing, so_far, a, b) - absolute(b)


@inner
def finish(kind: int, transform: Transform, sums: Any, row_terms: Any, column_term: float) -> Any:
    """Kernel values from the sums over features. `kind` is the transform's, apart so that it can be a constant."""
    if kind == EXPONENTIAL:
        return exp2(minimum(NEARLY_ZERO, fma(sums, transform.slope, row_terms + column_term)))
    if kind == ROOT_EXPONENTIAL:
        return exp2(square_root(sums) * transform.slope)
    if kind == TANIMOTO:
        union = row_terms + column_term - sums
        return if_less(0.0, union, sums / union, 1.0)
    if kind == NORMALISED:
        return sums * row_terms * column_term
    base = fma(sums, transform.slope, transform.shift)
    if kind == TANH:
        decay = exp2(0.0 - absolute(base))
        return if_less(base, 0.0, decay - 1.0, 1.0 - decay) / (1.0 + decay)
    power = fma(sums, 0.0, 1.0)
    for _ in range(transform.degree):
        power = power * base
    return power
