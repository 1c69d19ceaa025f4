"""Pointwise arithmetic on two or three operands."""

from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.elementwise import (
    Formula,
    any_dtype,
    aten,
    declare_binary,
    inexact,
    integral,
    numeric,
    operand_array,
    pointwise,
    pointwise_kernel,
    promoted,
    promoted_floating,
)
from inspector.runtime.layouts import check_no_partial_overlap
from inspector.runtime.placement import Shared
from inspector.runtime.promotion import Operand, array_of, compute_type, floating, result_type
from inspector.runtime.shapes import broadcast, common_sizes
from inspector.runtime.storing import check_writable
from inspector.runtime.unknown import UNKNOWN


def _scaled(combine: Formula, alpha: complex, dtype: DType) -> Formula:
    """`combine(a, alpha * b)`."""
    if dtype.category < 2 and not isinstance(alpha, int):
        raise ValueError(f"alpha must be an integer for {dtype} tensors")
    if alpha == 1:
        return combine
    return lambda a, b: combine(a, b * operand_array(alpha, dtype))


def _updated(ufunc: np.ufunc, x: Tensor, other: Operand) -> bool:
    """Residual connections and gates are hot, so their usual case makes no temporary."""
    dtype = result_type(x, other)
    if not x.sizes or compute_type(dtype) is not x.dtype or dtype.is_quantized:
        return False
    check_writable(x)
    check_no_partial_overlap(x, [other])
    target = x.writable()
    ufunc(target, array_of(other, dtype), out=target)
    return True


def _added_to(x: Tensor, other: Operand, /, alpha: complex = 1) -> bool:
    return type(alpha) is int and alpha == 1 and _updated(np.add, x, other)


@pointwise_kernel("aten::add", shape=broadcast, in_place=_added_to)
def add(a: Operand, b: Operand, /, alpha: complex = 1) -> Tensor:
    dtype = result_type(a, b)
    return pointwise(_scaled(np.add, alpha, dtype), a, b, dtype=dtype)


@pointwise_kernel("aten::sub", "aten::subtract", shape=broadcast)
def subtract(a: Operand, b: Operand, /, alpha: complex = 1) -> Tensor:
    if DType.BOOL in (result_type(a), result_type(b)):
        raise ValueError("subtraction with a bool tensor is not supported; use ^ or ~")
    dtype = result_type(a, b)
    return pointwise(_scaled(np.subtract, alpha, dtype), a, b, dtype=dtype)


@pointwise_kernel("aten::rsub", shape=broadcast)
def subtract_from(a: Operand, b: Operand, /, alpha: complex = 1) -> Tensor:
    return subtract(b, a, alpha)


@pointwise_kernel("aten::mul", "aten::multiply", shape=broadcast, in_place=lambda x, y, /: _updated(np.multiply, x, y))
def multiply(a: Operand, b: Operand, /) -> Tensor:
    return pointwise(np.multiply, a, b)


def _guarded(divide: Formula) -> Formula:
    def checked(a: Array, b: Array) -> Any:
        if b.dtype.kind in "iu" and a.size and not b.all():
            raise ZeroDivisionError("integer division by zero")
        return divide(a, b)

    return checked


def _truncating_divide(a: Array, b: Array) -> Any:
    return (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else np.trunc(a / b)


_ROUNDED_DIVISIONS = {"floor": _guarded(np.floor_divide), "trunc": _guarded(_truncating_divide)}


def _quotient(a: Any, b: Any, /, rounding_mode: str | None = None) -> TensorType:
    if rounding_mode is UNKNOWN:
        return TensorType(None, common_sizes(a, b))
    return promoted_floating(a, b) if rounding_mode is None else broadcast(a, b)


@pointwise_kernel(*aten("div divide true_divide"), shape=_quotient)
def divide(a: Operand, b: Operand, /, rounding_mode: str | None = None) -> Tensor:
    if rounding_mode is None:
        return pointwise(np.divide, a, b, dtype=floating(result_type(a, b)))
    if rounding_mode not in _ROUNDED_DIVISIONS:
        raise ValueError(f"the rounding mode must be None, 'trunc' or 'floor', not {rounding_mode!r}")
    return pointwise(_ROUNDED_DIVISIONS[rounding_mode], a, b, dtype=numeric(result_type(a, b)))


def _power(base: Array, exponent: Array) -> Any:
    if base.dtype.kind == "b":
        return base | ~exponent
    if base.dtype.kind not in "iu":
        return np.power(base, exponent)
    # A negative power of an integer rounds to 0, unless the base is 1 or -1.
    return np.where(exponent < 0, (np.abs(base) == 1) * np.power(base, exponent & 1), np.power(base, np.abs(exponent)))


_QUICK_POWERS: dict[complex, Formula] = {
    2: np.square,
    3: lambda x: x * x * x,
    0.5: np.sqrt,
    -0.5: lambda x: 1 / np.sqrt(x),
    -1: np.reciprocal,
    -2: lambda x: 1 / (x * x),
}


@pointwise_kernel("aten::pow", shape=broadcast)
def power(base: Operand, exponent: Operand, /) -> Tensor:
    dtype = result_type(base, exponent)
    if not isinstance(exponent, Tensor):
        if dtype.category < 2 and exponent.real < 0:
            raise ValueError("integers cannot be raised to a negative integer power")
        if exponent in _QUICK_POWERS:
            return pointwise(_QUICK_POWERS[exponent], base, dtype=dtype)
    return pointwise(_power, base, exponent, dtype=dtype)


def _widest(dtype: DType) -> DType:
    return DType.COMPLEX128 if dtype.is_complex else DType.FLOAT64


def _widest_rule(a: Any, b: Any, /) -> TensorType:
    result = broadcast(a, b)
    return TensorType(result.dtype and _widest(result.dtype), result.sizes)


def _times_log(log: Formula) -> Formula:
    return lambda x, y: np.where((x == 0) & ~np.isnan(y), 0, x * log(y))


declare_binary("floor_divide", _ROUNDED_DIVISIONS["floor"], broadcast, numeric)
declare_binary("remainder", _guarded(np.remainder), broadcast, numeric)
declare_binary("fmod", _guarded(np.fmod), broadcast, numeric)
declare_binary("float_power", np.power, _widest_rule, _widest)
declare_binary("maximum max.other", np.maximum, broadcast, any_dtype)
declare_binary("minimum min.other", np.minimum, broadcast, any_dtype)
declare_binary("fmax", np.fmax, broadcast, any_dtype)
declare_binary("fmin", np.fmin, broadcast, any_dtype)
declare_binary("clamp_min", np.maximum, broadcast, any_dtype)
declare_binary("clamp_max", np.minimum, broadcast, any_dtype)
declare_binary("heaviside", lambda x, at_zero: np.where(x == 0, at_zero, x > 0), broadcast, any_dtype)
declare_binary("gcd", np.gcd, broadcast, integral)
declare_binary("lcm", np.lcm, broadcast, integral)
declare_binary("bitwise_and __and__", np.bitwise_and, broadcast, integral)
declare_binary("bitwise_or __or__", np.bitwise_or, broadcast, integral)
declare_binary("bitwise_xor __xor__", np.bitwise_xor, broadcast, integral)
declare_binary("bitwise_left_shift __lshift__", np.left_shift, broadcast, integral)
declare_binary("bitwise_right_shift __rshift__", np.right_shift, broadcast, integral)
declare_binary("ldexp", lambda x, n: x * np.exp2(n), lambda a, b, /: TensorType(None, common_sizes(a, b)), floating)
declare_binary("hypot", np.hypot, broadcast, inexact)
declare_binary("logaddexp", np.logaddexp, broadcast, inexact)
declare_binary("logaddexp2", np.logaddexp2, broadcast, inexact)
declare_binary("atan2 arctan2", np.arctan2, promoted_floating, floating)
declare_binary("copysign", np.copysign, promoted_floating, floating)
declare_binary("xlogy special_xlogy", _times_log(np.log), promoted_floating, floating)
declare_binary("special_xlog1py", _times_log(np.log1p), promoted_floating, floating)


@kernel("aten::clamp", "aten::clip", shape=promoted)
def clamp(x: Tensor, low: Operand | None, high: Operand | None, /) -> Tensor:
    if low is not None and high is not None:
        return pointwise(np.clip, x, low, high)
    if low is not None:
        return pointwise(np.maximum, x, low)
    if high is not None:
        return pointwise(np.minimum, x, high)
    raise ValueError("at least one of min and max must be given")


def _of_three(a: Any, b: Any, c: Any, /) -> TensorType:
    return promoted(a, b, c)


@kernel("aten::addcmul", shape=_of_three, device=Shared(scalars="tensor2"))
def add_product(x: Tensor, a: Tensor, b: Tensor, /, value: complex) -> Tensor:
    return pointwise(lambda x, a, b: x + np.asarray(value).astype(x.dtype) * a * b, x, a, b)


@kernel("aten::addcdiv", shape=_of_three)
def add_quotient(x: Tensor, a: Tensor, b: Tensor, /, value: complex) -> Tensor:
    inexact(result_type(a, b))
    return pointwise(lambda x, a, b: x + value * a / b, x, a, b)


@kernel(
    "aten::lerp",
    shape=lambda start, end, weight, /: TensorType(start.dtype, common_sizes(start, end, weight)),
    device=Shared(scalars="weight"),
)
def interpolate(start: Tensor, end: Tensor, weight: Operand, /) -> Tensor:
    def from_nearer_end(start: Array, end: Array, weight: Array) -> Any:
        gap = end - start
        return np.where(np.abs(weight) < 0.5, start + weight * gap, end - gap * (1 - weight))

    if start.dtype is not end.dtype:
        raise ValueError(f"expected {start.dtype} for the end but found {end.dtype}")
    return pointwise(from_nearer_end, start, end, weight, dtype=inexact(start.dtype))


@pointwise_kernel("aten::nextafter", shape=broadcast)
def next_after(x: Tensor, towards: Tensor, /) -> Tensor:
    """This depends on the precision, so half precision is not widened."""
    return pointwise(np.nextafter, x, towards, dtype=inexact(result_type(x, towards)), convert=array_of)


def _complex_type(dtype: DType) -> DType:
    if dtype not in (DType.FLOAT32, DType.FLOAT64):
        raise ValueError(f"the parts of a complex tensor must be float32 or float64, not {dtype}")
    return DType.COMPLEX64 if dtype is DType.FLOAT32 else DType.COMPLEX128


def _complex_rule(a: TensorType, b: TensorType, /) -> TensorType:
    return TensorType(a.dtype and _complex_type(a.dtype), common_sizes(a, b))


def _from_parts(real: Array, imaginary: Array) -> Array:
    result: Array = np.empty(
        np.broadcast_shapes(real.shape, imaginary.shape), np.promote_types(real.dtype, np.complex64)
    )
    result.real, result.imag = real, imaginary
    return result


@pointwise_kernel("aten::complex", shape=_complex_rule)
def make_complex(real: Tensor, imaginary: Tensor, /) -> Tensor:
    if real.dtype is not imaginary.dtype:
        raise ValueError(f"the parts must have one dtype, not {real.dtype} and {imaginary.dtype}")
    return pointwise(_from_parts, real, imaginary, result=_complex_type(real.dtype))


@pointwise_kernel("aten::polar", shape=_complex_rule)
def polar(length: Tensor, angle: Tensor, /) -> Tensor:
    result = _complex_type(length.dtype)
    return pointwise(lambda r, t: _from_parts(r * np.cos(t), r * np.sin(t)), length, angle, result=result)
