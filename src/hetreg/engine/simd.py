"""A SIMD vector of float32 that compiled code uses with scalar syntax.

LLVM's auto-vectorizer handles short loops at half width or not at all. This type makes the
vectorization explicit, and LLVM maps it to the registers of the target processor.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from hetreg.engine.jit import PROCESSOR, jit_inline
from hetreg.utils.typing import Float32Array

LANE_COUNT = 32 if "+avx512f" in PROCESSOR[2] else 16  # two registers, to hide the FMA latency
Float32Vector = Any  # the annotation of a VECTOR_TYPE value, which exists only in compiled code

_LLVM_VECTOR = ir.VectorType(ir.FloatType(), LANE_COUNT)
_FMA_FLAGS = ("contract",)


class _VectorType(types.Type):
    pass


VECTOR_TYPE = _VectorType("Float32Vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LLVM_VECTOR)


def round_up_to_lanes(size: int) -> int:
    """Return the smallest multiple of LANE_COUNT that is at least `size`."""
    return -(-size // LANE_COUNT) * LANE_COUNT


def allocate_aligned(n_rows: int, n_columns: int) -> Float32Array:
    """Return zeros of shape (n_rows, n_columns), aligned to a 64-byte cache line."""
    buffer = np.zeros(n_rows * n_columns + 16, np.float32)
    start = -buffer.__array_interface__["data"][0] % 64 // 4
    return buffer[start : start + n_rows * n_columns].reshape(n_rows, n_columns)


def _emit_shuffle(builder: Any, first: Any, second: Any, indices: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(indices)), indices)
    return builder.shuffle_vector(first, second, mask)


def _emit_broadcast(builder: Any, scalar: Any) -> Any:
    vector = builder.insert_element(_LLVM_VECTOR(ir.Undefined), scalar, ir.IntType(32)(0))
    return _emit_shuffle(builder, vector, vector, [0] * LANE_COUNT)


def _overload_elementwise(function: Any, emit_code: Callable[..., Any], arity: int = 2) -> None:
    """Overload `function` for vectors. Scalar arguments are broadcast to every lane."""

    def infer_type(*arguments: Any) -> Any:
        return VECTOR_TYPE if VECTOR_TYPE in arguments else None

    typers = {1: lambda a: infer_type(a), 2: lambda a, b: infer_type(a, b)}
    type_callable(function)(lambda _: typers[arity])

    def lower_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = [
            value
            if argument_type == VECTOR_TYPE
            else _emit_broadcast(
                builder, context.cast(builder, value, argument_type, types.float32)
            )
            for value, argument_type in zip(arguments, signature.args, strict=True)
        ]
        return emit_code(builder, *vectors)

    pairs = [(VECTOR_TYPE, VECTOR_TYPE), (VECTOR_TYPE, types.Number), (types.Number, VECTOR_TYPE)]
    for argument_types in pairs if arity == 2 else [(VECTOR_TYPE,)]:
        lower_builtin(function, *argument_types)(lower_call)


def _make_arithmetic_emitter(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FMA_FLAGS)


def _make_select_emitter(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _emit_greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.uitofp(builder.fcmp_ordered(">", a, b), _LLVM_VECTOR)


def _emit_sqrt(builder: Any, a: Any) -> Any:
    function_type = ir.FunctionType(_LLVM_VECTOR, [_LLVM_VECTOR])
    return builder.call(
        cgutils.get_or_insert_function(
            builder.module, function_type, f"llvm.sqrt.v{LANE_COUNT}f32"
        ),
        [a],
    )


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _overload_elementwise(getattr(operator, _name), _make_arithmetic_emitter(_instruction))
    _overload_elementwise(getattr(operator, f"i{_name}"), _make_arithmetic_emitter(_instruction))
_overload_elementwise(np.minimum, _make_select_emitter("<"))
_overload_elementwise(np.maximum, _make_select_emitter(">"))
_overload_elementwise(operator.gt, _emit_greater)  # 1 or 0 in each lane
_overload_elementwise(operator.neg, lambda builder, a: builder.fneg(a), arity=1)
_overload_elementwise(np.sqrt, _emit_sqrt, arity=1)


def _emit_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Return a pointer to array[index], the first two arguments, without a bounds check."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    is_tuple = isinstance(index_type, types.BaseTuple)
    index = cgutils.unpack_tuple(builder, arguments[1]) if is_tuple else [arguments[1]]
    return cgutils.get_item_pointer(context, builder, array_type, array, index)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Load LANE_COUNT consecutive elements, starting at array[index]."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _emit_address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, _LLVM_VECTOR.as_pointer()), align=4)

    return VECTOR_TYPE(array, index), emit_code


@intrinsic
def load_halves(_: Any, array: Any, low_index: Any, high_index: Any) -> Any:
    """Load half a vector from array[low_index], and the other half from array[high_index]."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer_type = ir.VectorType(ir.FloatType(), LANE_COUNT // 2).as_pointer()
        addresses = (
            _emit_address(context, builder, signature, (arguments[0], index))
            for index in arguments[1:]
        )
        low, high = (builder.load(builder.bitcast(a, pointer_type), align=4) for a in addresses)
        return _emit_shuffle(builder, low, high, list(range(LANE_COUNT)))

    return VECTOR_TYPE(array, low_index, high_index), emit_code


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Store the vector `value`, starting at array[index]."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _emit_address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, _LLVM_VECTOR.as_pointer()), align=4)

    return types.void(array, index, VECTOR_TYPE), emit_code


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Request the cache line of array[index], which may be out of bounds, for the L2 cache."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, int32 = _emit_address(context, builder, signature, arguments), ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [address, int32(0), int32(2), int32(1)])  # read, locality, data

    return types.void(array, index), emit_code


@intrinsic
def broadcast_load(_: Any, array: Any, index: Any) -> Any:
    """Return a vector with array[index] in every lane."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _emit_broadcast(
            builder, builder.load(_emit_address(context, builder, signature, arguments))
        )

    return VECTOR_TYPE(array, index), emit_code


@intrinsic
def broadcast(_: Any, scalar: Any) -> Any:
    """Return a vector with `scalar` in every lane."""
    return VECTOR_TYPE(types.float32), lambda _, builder, __, values: _emit_broadcast(
        builder, values[0]
    )


def _emit_horizontal_sums(builder: Any, vectors: list[Any], n_parts: int = 1) -> list[Any]:
    """Return the sums of `n_parts` equal parts of each vector. One add serves two vectors."""
    n_sums, run_length = len(vectors) * n_parts, LANE_COUNT // n_parts  # runs of partial sums
    while run_length > 1:
        pairs = zip(vectors[::2], vectors[1::2] or vectors, strict=True)
        lane_count = vectors[0].type.count * min(len(vectors), 2)
        run_length //= 2
        low = [lane for lane in range(lane_count) if lane // run_length % 2 == 0]
        high = [lane + run_length for lane in low]
        vectors = [
            builder.fadd(_emit_shuffle(builder, a, b, low), _emit_shuffle(builder, a, b, high))
            for a, b in pairs
        ]
    return [builder.extract_element(vectors[0], ir.IntType(32)(i)) for i in range(n_sums)]


@intrinsic
def reduce_sum(_: Any, value: Any) -> Any:
    """Return the sum of the lanes of `value`."""
    return types.float32(VECTOR_TYPE), lambda _, builder, __, values: _emit_horizontal_sums(
        builder, list(values)
    )[0]


@intrinsic
def reduce_halves(_: Any, a: Any, b: Any) -> Any:
    """Return the sums of the low and the high half of `a`, and then of `b`."""

    def emit_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = _emit_horizontal_sums(builder, list(values), 2)
        return context.make_tuple(builder, signature.return_type, sums)

    return types.UniTuple(types.float32, 4)(VECTOR_TYPE, VECTOR_TYPE), emit_code


@intrinsic
def _shift_into_exponent(_: Any, value: Any) -> Any:
    """Shift the low bits of each lane into the exponent field of a float32."""

    def emit_code(_: Any, builder: Any, __: Any, values: Any) -> Any:
        integers = ir.VectorType(ir.IntType(32), LANE_COUNT)
        shifted = builder.shl(builder.bitcast(values[0], integers), integers([23] * LANE_COUNT))
        return builder.bitcast(shifted, _LLVM_VECTOR)

    return VECTOR_TYPE(VECTOR_TYPE), emit_code


_ROUNDING_OFFSET = 1.5 * 2**23 + 127  # the sum has round(x) + 127 in its low bits
_C1, _C2, _C3, _C4, _C5 = np.polynomial.polynomial.polyfit(
    _nodes := np.cos(np.pi * (np.arange(16) + 0.5) / 16) / 2, (2**_nodes - 1) / _nodes, 4
)
LOG2_E = 1 / np.log(2)


@jit_inline
def exp2(x: Float32Vector) -> Float32Vector:
    """Return 2ˣ as 2^round(x) times a polynomial, to a relative 3e-7. x is clipped to ±40."""
    x = np.minimum(np.maximum(x, -40.0), 40.0)
    rounded = x + _ROUNDING_OFFSET
    f = x - (rounded - _ROUNDING_OFFSET)
    return _shift_into_exponent(rounded) * (
        1.0 + f * (_C1 + f * (_C2 + f * (_C3 + f * (_C4 + f * _C5))))
    )


@jit_inline
def compute_exp_2x(x: Float32Vector) -> Float32Vector:
    """Return exp(2x)."""
    return exp2(x * (2 * LOG2_E))


@jit_inline
def compute_tanh_from_exp(exp_2x: Float32Vector) -> Float32Vector:
    """Return tanh(x), given exp(2x)."""
    return 1.0 - 2.0 / (exp_2x + 1.0)
