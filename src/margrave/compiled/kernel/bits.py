"""Rows of bits in the fused loop. Each float64 is only a container for 64 of them, or for a count."""

from typing import Any

from llvmlite import ir

from margrave.compiled.support.lanes import intrinsic, lanewise, llvm_call


def _integers(builder: Any, vector: Any) -> Any:
    return builder.bitcast(vector, ir.VectorType(ir.IntType(64), vector.type.count))


@intrinsic
def add_common_bits(typing: Any, count: Any, a: Any, b: Any) -> Any:
    """`count` plus the number of bits that are set in both `a` and `b`."""

    def build(builder: Any, *vectors: Any) -> Any:
        so_far, first, second = (_integers(builder, vector) for vector in vectors)
        common = llvm_call(builder, "ctpop", so_far.type, builder.and_(first, second))
        return builder.bitcast(builder.add(so_far, common), vectors[0].type)

    return count(count, a, b), lanewise(build)


@intrinsic
def count_as_float(typing: Any, count: Any) -> Any:
    return count(count), lanewise(lambda builder, vector: builder.sitofp(_integers(builder, vector), vector.type))
