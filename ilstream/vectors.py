"""Short vectors of float32 for numba kernels: `load` them, do arithmetic, `store` them.

The compiler vectorizes only an innermost loop, so a filter's state goes through
memory at every step. A vector is a plain value, and stays in registers. LLVM splits it across the
CPU's registers, efficiently if its width is a power of 2. Arithmetic runs
in the order written, and a scalar right operand is broadcast. Indices are not bounds-checked.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable


def _has_avx512() -> bool:
    """Return whether numba's target CPU, which also keys its cache, has AVX-512."""
    configured_features = numba.config.CPU_FEATURES  # type: ignore[attr-defined]  # from NUMBA_CPU_FEATURES
    if configured_features is not None:
        return "+avx512f" in configured_features
    try:
        return binding.get_host_cpu_features().get("avx512f", False)
    except RuntimeError:  # LLVM cannot list the features of every ARM system
        return False


# The widest vector of which at least 16 fit in registers. Results are the same at either width.
WIDTH = 16 if _has_avx512() else 8


class Vector(types.Type):
    """numba's type for `width` float32 values."""

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector({width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.FloatType(), vector.width))


def _define_intrinsic(define: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that kernels call with all but the first argument of `define`.

    `define` receives the argument types, and returns the signature and an LLVM code generator.
    """
    return intrinsic(prefer_literal=True)(define)


def _get_element_pointer(
    context: Any, builder: Any, signature: Any, args: Any, vector: Vector
) -> Any:
    """Return a vector pointer to `args[0][args[1]]`: an array and a tuple of indices."""
    array_type, index_types = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    indices = zip(cgutils.unpack_tuple(builder, args[1]), index_types, strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in indices]
    element = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(element, ir.VectorType(element.type.pointee, vector.width).as_pointer())


def _is_vector_array(array: Any, index: Any, *dtypes: Any) -> bool:
    return array.dtype in dtypes and array.layout == "C" and array.ndim == len(index)


def _shuffle(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    order = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
    return builder.shuffle_vector(first, second, order)


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    """Return `value` as a vector, broadcasting a scalar."""
    if kind == vector:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(context.get_constant_null(vector), number, ir.IntType(32)(0))
    return _shuffle(builder, first, first, [0] * vector.width)


@_define_intrinsic
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    """Return `width` values starting at `array[index]`. `index` is a tuple; `width` is a constant.

    An int16 array is converted to float32.
    """
    vector = Vector(width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = builder.load(
            _get_element_pointer(context, builder, signature, args, vector), align=2
        )
        is_float = array.dtype == types.float32
        return values if is_float else builder.sitofp(values, context.get_value_type(vector))

    is_supported = _is_vector_array(array, index, types.float32, types.int16)
    return (vector(array, index, width), generate) if is_supported else None


@_define_intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write `vector` starting at `array[index]`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(
            args[2], _get_element_pointer(context, builder, signature, args, vector), align=4
        )

    is_supported = _is_vector_array(array, index, types.float32)
    return (types.void(array, index, vector), generate) if is_supported else None


@_define_intrinsic
def zeros(_: Any, width: Any) -> Any:
    """Return a vector of zeros. `width` is a constant."""
    vector = Vector(width.literal_value)
    return vector(width), lambda context, *_: context.get_constant_null(vector)


@_define_intrinsic
def get_even_lanes(_: Any, vector: Any) -> Any:
    """Return `vector[::2]`."""
    lanes = range(0, vector.width, 2)
    return Vector(len(lanes))(vector), lambda _, builder, __, args: _shuffle(
        builder, args[0], args[0], lanes
    )


@_define_intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    """Return each lane's square root."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(args[0].type, [args[0].type])
        name = f"llvm.sqrt.v{vector.width}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return vector(vector), generate


@_define_intrinsic
def sum_lanes(_: Any, vector: Any) -> Any:
    """Return the sum of the lanes. Their count must be a power of 2."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0]
        while half := value.type.count // 2:
            low, high = (_shuffle(builder, value, value, range(n, n + half)) for n in (0, half))
            value = builder.fadd(low, high)
        return builder.extract_element(value, ir.IntType(32)(0))

    return types.float32(vector), generate


@_define_intrinsic
def rectify(_: Any, vector: Any) -> Any:
    """Return `vector` with negative lanes set to 0."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zero = context.get_constant_null(vector)
        return builder.select(builder.fcmp_ordered(">", args[0], zero), args[0], zero)

    return vector(vector), generate


def _define_operator(operation: Callable[..., Any], instruction: str) -> None:
    """Define `operation` for a vector and either a vector of the same width or a scalar."""

    def infer_result_type(left: Any, right: Any) -> Vector | None:
        is_supported = isinstance(left, Vector) and (
            right == left or isinstance(right, types.Float)
        )
        return left if is_supported else None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        right = _broadcast(context, builder, args[1], signature.args[1], signature.return_type)
        # A product may fuse with a sum. Without a flag, numba would also let LLVM reorder sums.
        return getattr(builder, instruction)(args[0], right, flags=["contract"])

    type_callable(operation)(lambda _: infer_result_type)
    lower_builtin(operation, Vector, types.Any)(generate)


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
