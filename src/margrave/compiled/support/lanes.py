"""Vector registers as a Numba type, for loops whose values must stay in registers.

A `Lanes` value is a short row of floats. It takes the four arithmetic operators, with scalars broadcast
across the lanes, and LLVM turns it into whatever vector instructions the processor has. Memory is reached
through `pointer`, which checks nothing: callers pad their arrays to whole vectors.
"""

import operator
from collections.abc import Callable
from math import factorial, log
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

from margrave.compiled.support import internals, targets

# The bytes in a vector register.
REGISTER_BYTES = targets.TARGET.register_bytes
REGISTERS = targets.TARGET.registers
# Under `NUMBA_BOUNDSCHECK=1`, a pointer is a flat array, so that every access through it is checked.
_CHECKED = bool(targets.config.BOUNDSCHECK)
# Padding a length to this many elements makes it a whole number of vectors of any shape in use.
PADDING = 64
# The registers that a panel of rows fills. Six dense columns of them leave a quarter of the registers free.
PANEL = (0,) * (REGISTERS // 8)
# Sparse rows meet one column at a time, so there is room for more, which share each entry's look-ups.
# The items differ from PANEL's so that the list of signatures never takes one for the other.
SPARSE_PANEL = (False,) * min(4 * PADDING // REGISTER_BYTES, 8)

_INT32 = ir.IntType(32)
# An intrinsic is called without its first parameter, which a type checker cannot follow.
intrinsic: Any = extending.intrinsic


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _widest(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Lanes)), None)


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    """`value` as a vector of type `lanes`."""
    if isinstance(kind, Lanes):
        return value
    blank = context.get_value_type(lanes)(ir.Undefined)
    first = builder.insert_element(blank, context.cast(builder, value, kind, lanes.dtype), _INT32(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(_INT32, lanes.count)(None))


def lanewise(build: Callable[..., Any]) -> Callable[..., Any]:
    """A code generator that broadcasts scalar arguments, then calls `build(builder, *vectors)`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _widest(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        return build(builder, *(_broadcast(context, builder, value, kind, lanes) for value, kind in pairs))

    return generate


def llvm_call(builder: Any, name: str, result: Any, *vectors: Any) -> Any:
    vector = vectors[-1].type
    suffix = f"v{vector.count}{vector.element.intrinsic_name}"
    kind = ir.FunctionType(result, [value.type for value in vectors])
    return builder.call(
        internals.cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}"), vectors
    )


def _fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return llvm_call(builder, "fmuladd", a.type, a, b, c)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _define(operation: Any, build: Callable[..., Any]) -> None:
    type_callable(operation)(lambda context: lambda a, b: _widest(a, b))
    for kinds in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        lower_builtin(operation, *kinds)(lanewise(build))


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a × b + c."""
    return _widest(a, b, c)(a, b, c), lanewise(_fma)


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    return _widest(a, b)(a, b), lanewise(_smaller)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    return _widest(a, b)(a, b), lanewise(_larger)


@intrinsic
def absolute(typing: Any, a: Any) -> Any:
    return a(a), lanewise(lambda builder, x: llvm_call(builder, "fabs", x.type, x))


@intrinsic
def square_root(typing: Any, a: Any) -> Any:
    return a(a), lanewise(lambda builder, x: llvm_call(builder, "sqrt", x.type, x))


@intrinsic
def if_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`np.where(a < b, then, otherwise)`."""
    generate = lanewise(lambda builder, x, y, u, v: builder.select(builder.fcmp_ordered("<", x, y), u, v))
    return _widest(a, b, then, otherwise)(a, b, then, otherwise), generate


def _reduction(combine: Callable[..., Any]) -> Any:
    """A function from lanes to one number, which folds the vector in half until one lane is left."""

    def build(builder: Any, vector: Any) -> Any:
        while (half := vector.type.count // 2) > 0:
            parts = (ir.VectorType(_INT32, half)(list(range(at, at + half))) for at in (0, half))
            vector = combine(builder, *(builder.shuffle_vector(vector, vector, part) for part in parts))
        return builder.extract_element(vector, _INT32(0))

    def reduce(typing: Any, a: Any) -> Any:
        return a.dtype(a), lanewise(build)

    return intrinsic(reduce)


least, greatest, total = _reduction(_smaller), _reduction(_larger), _reduction(ir.IRBuilder.fadd)


def _exp2_series(terms: int) -> list[float]:
    """The coefficients of a polynomial for 2 ** x on ±½ that is exact at 0.

    It is Taylor's, with the terms beyond these folded into them by Chebyshev's economisation.
    """
    tail = [0.0] * (terms - 1) + [log(2) ** power / factorial(power) / 2 ** (power - 1) for power in range(terms, 20)]
    folded = np.polynomial.chebyshev.cheb2poly(np.polynomial.chebyshev.poly2cheb(tail)[: terms - 1])
    return [
        1.0,
        *(
            log(2) ** power / factorial(power) + float(folded[power - 1]) * 2 ** (power - 1)
            for power in range(1, terms)
        ),
    ]


@intrinsic
def exp2(typing: Any, a: Any) -> Any:
    """2 ** a for a ≤ 0, to the last bit or two. Tiny results stop short of the subnormals, which are slow."""
    digits, terms, floor = (23, 6, -60.0) if a.dtype.bitwidth == 32 else (52, 12, -500.0)

    def build(builder: Any, x: Any) -> Any:
        number = x.type
        integer = ir.VectorType(ir.IntType(a.dtype.bitwidth), a.count)
        x = _larger(builder, x, number(floor))  # NaN, from a distance that overflowed, goes there too.
        # Adding this leaves the nearest whole number in the low bits, ready to shift into the exponent.
        rounder = number(1.5 * 2.0**digits)
        whole = builder.fadd(x, rounder)
        fraction = builder.fsub(x, builder.fsub(whole, rounder))
        highest, *others = reversed(_exp2_series(terms))
        series = number(highest)
        for coefficient in others:
            series = _fma(builder, series, fraction, number(coefficient))
        exponent = builder.shl(builder.bitcast(whole, integer), integer(digits))
        return builder.bitcast(builder.add(builder.bitcast(series, integer), exponent), number)

    return a(a), lanewise(build)


@intrinsic
def zeros(typing: Any, memory: Any, registers: Any) -> Any:
    """Zeros of the element type of `memory`, filling as many registers as the tuple `registers` has items."""
    lanes = Lanes(memory.dtype, len(registers) * REGISTER_BYTES * 8 // memory.dtype.bitwidth)
    return lanes(memory, registers), lambda context, *_: context.get_value_type(lanes)(None)


@intrinsic
def zeros_for(typing: Any, items: Any) -> Any:
    """A float64 zero for each item of a tuple."""
    lanes = Lanes(types.float64, len(items))
    return lanes(items), lambda context, *_: context.get_value_type(lanes)(None)


@intrinsic
def positions(typing: Any, like: Any) -> Any:
    """0, 1, 2 and so on."""
    return like(like), lanewise(lambda builder, x: x.type([float(lane) for lane in range(like.count)]))


@intrinsic
def width(typing: Any, like: Any) -> Any:
    """The number of lanes."""
    return types.intp(like), lambda context, *_: context.get_constant(types.intp, like.count)


def _pointer_type(dtype: Any) -> Any:
    return types.Array(dtype, 1, "C") if _CHECKED else types.CPointer(dtype)


def _pointer_value(context: Any, builder: Any, dtype: Any, data: Any, length: Any) -> Any:
    """A value of `_pointer_type` for the `length` elements at the address `data`."""
    if not _CHECKED:
        return data
    flat = context.make_array(_pointer_type(dtype))(context, builder)
    size = length.type(context.get_abi_sizeof(context.get_data_type(dtype)))
    context.populate_array(flat, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None)
    return flat._getvalue()


@intrinsic
def pointer(typing: Any, array: Any) -> Any:
    """The first element of a contiguous array, indexed with no checks. None stays None."""
    if isinstance(array, types.NoneType):
        return array(array), lambda context, *_: context.get_dummy_value()
    if array.layout != "C":
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = context.make_array(array)(context, builder, values[0])
        return _pointer_value(context, builder, array.dtype, whole.data, whole.nitems)

    return _pointer_type(array.dtype)(array), generate


def _vector_at(context: Any, builder: Any, memory: Any, at: Any, lanes: Lanes) -> Any:
    if _CHECKED:
        flat = context.make_array(_pointer_type(lanes.dtype))(context, builder, memory)
        beyond = builder.icmp_signed(">", builder.add(at, at.type(lanes.count)), flat.nitems)
        with builder.if_then(builder.or_(beyond, builder.icmp_signed("<", at, at.type(0)))):
            internals.raise_in_compiled_code(context, builder, IndexError, "a vector is out of bounds")
        memory = flat.data
    return builder.bitcast(builder.gep(memory, [at]), context.get_value_type(lanes).as_pointer())


def _convert(builder: Any, vector: Any, kind: Any) -> Any:
    if vector.type == kind:
        return vector
    return (builder.fpext if kind.element == ir.DoubleType() else builder.fptrunc)(vector, kind)


@intrinsic
def load(typing: Any, memory: Any, at: Any, like: Any) -> Any:
    """`memory[at : at + width(like)]`, as the type of `like`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _vector_at(context, builder, values[0], values[1], Lanes(memory.dtype, like.count))
        return _convert(builder, builder.load(address, align=1), context.get_value_type(like))

    return like(memory, types.intp, like), generate


@intrinsic
def store(typing: Any, memory: Any, at: Any, vector: Any) -> Any:
    """`memory[at : at + width(vector)] = vector`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = Lanes(memory.dtype, vector.count)
        value = _convert(builder, values[2], context.get_value_type(stored))
        builder.store(value, _vector_at(context, builder, values[0], values[1], stored), align=1)
        return context.get_dummy_value()

    return types.none(memory, types.intp, vector), generate


@intrinsic
def widened(typing: Any, vector: Any) -> Any:
    """The same lanes in float64."""
    lanes = Lanes(types.float64, vector.count)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _convert(builder, values[0], context.get_value_type(lanes))

    return lanes(vector), generate


@intrinsic
def stack(typing: Any, like: Any) -> Any:
    """Room on the stack for eight vectors like `like`, until the calling function returns."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        room = internals.cgutils.alloca_once(builder, context.get_value_type(like.dtype), size=8 * like.count)
        room.align = REGISTER_BYTES
        return _pointer_value(context, builder, like.dtype, room, context.get_constant(types.intp, 8 * like.count))

    return _pointer_type(like.dtype)(like), generate


@intrinsic
def aligned(typing: Any, array: Any) -> Any:
    """Like `pointer`, but moved up to a register boundary: the array needs `PADDING` elements to spare."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole, word = context.make_array(array)(context, builder, values[0]), context.get_value_type(types.uintp)
        start = builder.ptrtoint(whole.data, word)
        address = builder.and_(builder.add(start, word(REGISTER_BYTES - 1)), word(-REGISTER_BYTES))
        length = builder.sub(whole.nitems, builder.udiv(builder.sub(address, start), whole.itemsize))
        return _pointer_value(context, builder, array.dtype, builder.inttoptr(address, whole.data.type), length)

    return _pointer_type(array.dtype)(array), generate


def padded(length: int, multiple: int = PADDING) -> int:
    """`length`, rounded up to whole vectors."""
    return -(-length // multiple) * multiple


def lane_count(dtype: Any, registers: int) -> int:
    """How many numbers of this type fill this number of `registers`."""
    return registers * REGISTER_BYTES // np.dtype(dtype).itemsize
