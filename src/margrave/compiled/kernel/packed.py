"""Rows of bits or of small whole numbers in the fused loop. Each float is only a container for them, or for a sum."""

from typing import Any

import numpy as np
from llvmlite import ir

from margrave.arrays import Array, Vector
from margrave.compiled.jit import compiled_sums
from margrave.compiled.support.lanes import intrinsic, lanewise, llvm_call, pointer

# The largest number that 16 bits hold.
MOST_STEPS = 32767.0


def _integers(builder: Any, vector: Any, parts: int = 1) -> Any:
    """The same bits, as this many whole numbers in each lane."""
    bits = 64 if vector.type.element == ir.DoubleType() else 32
    return builder.bitcast(vector, ir.VectorType(ir.IntType(bits // parts), vector.type.count * parts))


@intrinsic
def add_common_bits(typing: Any, count: Any, a: Any, b: Any) -> Any:
    """`count` plus the number of bits that are set in both `a` and `b`."""

    def build(builder: Any, *vectors: Any) -> Any:
        so_far, first, second = (_integers(builder, vector) for vector in vectors)
        common = llvm_call(builder, "ctpop", so_far.type, builder.and_(first, second))
        return builder.bitcast(builder.add(so_far, common), vectors[0].type)

    return count(count, a, b), lanewise(build)


@intrinsic
def add_half_products(typing: Any, total: Any, a: Any, b: Any) -> Any:
    """`total` plus the products of the halves of `a` with those of `b`, which x86 has as one instruction."""

    def build(builder: Any, *vectors: Any) -> Any:
        so_far, lanes = _integers(builder, vectors[0]), total.count
        wide = ir.VectorType(so_far.type.element, 2 * lanes)
        products = builder.mul(*(builder.sext(_integers(builder, vector, 2), wide) for vector in vectors[1:]))
        places = (ir.VectorType(ir.IntType(32), lanes)(list(range(half, 2 * lanes, 2))) for half in (0, 1))
        both = builder.add(*(builder.shuffle_vector(products, products, place) for place in places))
        return builder.bitcast(builder.add(so_far, both), vectors[0].type)

    return total(total, a, b), lanewise(build)


@intrinsic
def as_float(typing: Any, total: Any) -> Any:
    """The whole number that each lane holds."""
    return total(total), lanewise(lambda builder, vector: builder.sitofp(_integers(builder, vector), vector.type))


@compiled_sums
def fill_steps(matrix: Array, centre: Vector, step: float, steps: Array, norms: Vector, errors: Vector) -> None:
    """Round `(matrix - centre) / step` into `steps`. Each row also gets their sum of squares, and their errors'."""
    origin, rate = pointer(centre), 1 / step
    for row in range(len(matrix)):
        value, whole, norm, error = pointer(matrix[row]), pointer(steps[row]), 0.0, 0.0
        for feature in range(len(centre)):
            exact = (value[feature] - origin[feature]) * rate
            rounded = np.rint(min(max(exact, -MOST_STEPS), MOST_STEPS))
            whole[feature] = np.int32(rounded)
            norm, error = norm + rounded * rounded, error + (exact - rounded) * (exact - rounded)
        norms[row], errors[row] = norm, error
