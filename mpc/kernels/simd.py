"""Vectors of eight numbers for kernels, where LLVM does not vectorise a loop by itself.

They are LLVM's own vector types, which it lowers to whatever the processor has. Indices count elements
from the start of a C-contiguous array of any shape, and are not checked.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 8
_WORDS = ir.VectorType(ir.IntType(64), LANES)


class Vector(types.Type):
    """The Numba type of LANES integers or doubles."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


def address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    """For an intrinsic whose arguments start with (array, index): that element, as a pointer to `pointee`."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), pointee.as_pointer())


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """array.flat[index : index + LANES]"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(address(context, builder, signature, args, vector), align=1)

    return Vector(array.dtype)(array, types.int64), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """array.flat[index : index + LANES] = vector, or the vector's bytes to an array of bytes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], address(context, builder, signature, args, args[2].type), align=1)

    return types.void(array, types.int64, vector), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring array.flat[index] into the cache."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        place, number = address(context, builder, signature, args, ir.IntType(8)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [place.type, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [place, number(0), number(3), number(1)])  # to read, at every level, as data

    return types.void(array, types.int64), emit


@intrinsic
def load_words(typing: Any, octets: Any, index: Any) -> Any:
    """LANES words from an array of bytes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(address(context, builder, signature, args, _WORDS), align=1)

    return Vector(types.uint64)(octets, types.int64), emit


@intrinsic
def blocks(typing: Any, low: Any, high: Any) -> Any:
    """Four copies of a block of two words."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.Constant(_WORDS, None)
        for lane in range(LANES):
            vector = builder.insert_element(vector, args[lane % 2], ir.IntType(32)(lane))
        return vector

    return Vector(types.uint64)(types.uint64, types.uint64), emit


@intrinsic
def swap_bytes(typing: Any, vector: Any) -> Any:
    """Each word with its bytes in the other order."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        octets = builder.bitcast(args[0], ir.VectorType(ir.IntType(8), 8 * LANES))
        order = ir.Constant(ir.VectorType(ir.IntType(32), 8 * LANES), [k ^ 7 for k in range(8 * LANES)])
        return builder.bitcast(builder.shuffle_vector(octets, octets, order), _WORDS)

    return vector(vector), emit


@intrinsic
def swap_pairs(typing: Any, vector: Any) -> Any:
    """Each block with its two words exchanged."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        order = ir.Constant(ir.VectorType(ir.IntType(32), LANES), [k ^ 1 for k in range(LANES)])
        return builder.shuffle_vector(args[0], args[0], order)

    return vector(vector), emit


@intrinsic
def lowest_bits(typing: Any, vector: Any) -> Any:
    """The byte whose bit k is the lowest of lane k."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.trunc(args[0], ir.VectorType(ir.IntType(1), LANES)), ir.IntType(LANES))

    return types.uint8(vector), emit


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """The value in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        blank = ir.Constant(context.get_value_type(signature.return_type), None)
        first = builder.insert_element(blank, args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))

    return Vector(value)(value), emit


@intrinsic
def lane_numbers(typing: Any) -> Any:
    """0, 1, ..., LANES - 1, as uint64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), list(range(LANES)))

    return Vector(types.uint64)(), emit


@intrinsic
def unzip(typing: Any, x: Any, y: Any) -> Any:
    """The even lanes of x then y, and their odd lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = ir.VectorType(ir.IntType(32), LANES)
        picks = [ir.Constant(lanes, list(range(first, 2 * LANES, 2))) for first in (0, 1)]
        halves = [builder.shuffle_vector(*args, pick) for pick in picks]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(x, 2)(x, x), emit


@intrinsic
def as_words(typing: Any, vector: Any) -> Any:
    """The bits of a vector of doubles, as uint64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(signature.return_type))

    return Vector(types.uint64)(Vector(types.float64)), emit


@intrinsic
def count_ones(typing: Any, word: Any) -> Any:
    """The number of set bits in one uint64. LLVM vectorises a loop over it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.uint64(types.uint64), emit


@intrinsic
def trailing_zeros(typing: Any, word: Any) -> Any:
    """The number of clear bits below the lowest set bit of one uint64, or 64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.uint64(types.uint64), emit


@intrinsic
def keep_lanes(typing: Any, vector: Any, byte: Any) -> Any:
    """Lane k where bit k of the byte is set, and zero elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = builder.bitcast(args[1], ir.VectorType(ir.IntType(1), LANES))
        return builder.select(flags, args[0], ir.Constant(args[0].type, None))

    return vector(vector, types.uint8), emit


@intrinsic
def xor_lanes(typing: Any, vector: Any) -> Any:
    """The XOR of a vector's words."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_WORDS.element, [_WORDS])
        reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.xor.v{LANES}i64")
        return builder.call(reduce, args)

    return types.uint64(vector), emit


@intrinsic
def add_lanes(typing: Any, vector: Any) -> Any:
    """The sum of a vector's integers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = args[0].type.element
        name, kind = f"llvm.vector.reduce.add.v{LANES}i{element.width}", ir.FunctionType(element, [args[0].type])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return vector.dtype(vector), emit


def _define(operation: Any, on_integers: str, on_doubles: str = "") -> None:
    @intrinsic
    def apply(typing: Any, x: Any, y: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            if isinstance(x.dtype, types.Float):
                return getattr(builder, on_doubles)(*args, flags=["contract"])
            return getattr(builder, on_integers)(*args)

        return x(x, y), emit

    @overload(operation, jit_options={"forceinline": True})
    def _(x, y):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202  (Numba compares the two signatures)
        if isinstance(x, Vector) and x == y:
            return lambda x, y: apply(x, y)
        return None


_define(operator.add, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.xor, "xor")
_define(operator.and_, "and_")
_define(operator.lshift, "shl")
_define(operator.rshift, "lshr")
