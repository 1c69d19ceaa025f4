"""Pointwise primitives and reductions. Most are an ATen operator under another name."""

import math
from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel, synonym
from inspector.runtime.kernels.arithmetic import divide
from inspector.runtime.kernels.elementwise import Formula, any_dtype, integral, pointwise, pointwise_kernel, promoted
from inspector.runtime.kernels.reductions import Dims, accumulated, reduce
from inspector.runtime.kernels.transfers import clone
from inspector.runtime.promotion import Operand, chosen_type, float_facts, floating, real_type, result_type
from inspector.runtime.shapes import broadcast, converted, reduced_sizes, same_shape_floating
from inspector.runtime.unknown import UNKNOWN

_SAME_NAMES = (
    "abs acos acosh add asin asinh atan atan2 atanh bitwise_and bitwise_not bitwise_or bitwise_xor ceil conj_physical "
    "cos cosh digamma eq erf erfc exp exp2 expm1 fill floor fmax fmin fmod frexp gcd ge gt hypot igamma igammac "
    "isfinite item le lgamma log log10 log1p log2 lt maximum minimum mul ne neg nextafter pow reciprocal remainder "
    "round rsqrt sign signbit sin sinh sqrt sub tan tanh trunc where"
)
_OTHER_NAMES = {
    **{name: f"special_{name}" for name in ("bessel_j0", "bessel_j1", "erfcx", "ndtri", "spherical_bessel_j0", "zeta")},
    **{f"bessel_{name}": f"special_{name}" for name in ("i0", "i0e", "i1", "i1e")},
    "erf_inv": "erfinv",
    "shift_left": "bitwise_left_shift",
    "shift_right_arithmetic": "bitwise_right_shift",
}
for _name, _aten in ({name: name for name in _SAME_NAMES.split()} | _OTHER_NAMES).items():
    synonym(f"prims::{_name}", f"aten::{_aten}")


@pointwise_kernel("prims::div", shape=broadcast)
def divide_or_truncate(a: Operand, b: Operand, /) -> Tensor:
    return divide(a, b, "trunc" if result_type(a).category < 2 else None)


@kernel("prims::cbrt", shape=same_shape_floating)
def cube_root(x: Tensor, /) -> Tensor:
    return pointwise(np.cbrt, x, dtype=floating(x.dtype))


@pointwise_kernel("prims::fma", shape=promoted)
def fused_multiply_add(a: Operand, b: Operand, c: Operand, /) -> Tensor:
    """The product is not rounded, as in the code that Inductor generates."""

    def fused(a: Array, b: Array, c: Array) -> Any:
        return np.multiply(a, b, dtype=np.float64 if a.dtype == np.float32 else None) + c

    return pointwise(fused, a, b, c)


@kernel("prims::convert_element_type", "quantized_decomposed::convert_element_type", shape=converted)
def convert(x: Tensor, /, dtype: int) -> Tensor:
    return clone(x, dtype=dtype)


def _extreme(code: int, largest: bool) -> bool | int | float:
    dtype = DType.from_code(code)
    if dtype is DType.BOOL:
        return largest
    bounds = np.iinfo(dtype.numpy) if dtype.category == 1 else float_facts(real_type(dtype))
    extreme: int | float = (int if dtype.category == 1 else float)(bounds.max if largest else bounds.min)
    return extreme


kernel("prims::maximum_value.default")(lambda code, /: _extreme(code, largest=True))
kernel("prims::minimum_value.default")(lambda code, /: _extreme(code, largest=False))


def _reduced(x: TensorType, dims: Dims, /, output_dtype: int | None) -> TensorType:
    keeps_dtype = output_dtype is None and x.dtype is not None and x.dtype.is_floating
    return TensorType(x.dtype if keeps_dtype else None, reduced_sizes(x.sizes, dims, False))


def _declare_reduction(name: str, formula: Formula, dtype_for: Formula) -> None:
    @kernel(f"prims::{name}", shape=_reduced)
    def reduction(x: Tensor, dims: Dims, /, output_dtype: int | None) -> Tensor:
        return reduce(formula, x, dims, False, chosen_type(output_dtype, dtype_for(x.dtype)))


_declare_reduction("sum", np.add.reduce, accumulated)
_declare_reduction("amax", np.max, any_dtype)
_declare_reduction("amin", np.min, any_dtype)
_declare_reduction("xor_sum", np.bitwise_xor.reduce, integral)


def _multiplied(x: TensorType, dims: Dims, /, output_dtype: int | None) -> TensorType:
    return TensorType() if dims is UNKNOWN or dims == [] else _reduced(x, dims, output_dtype)


@kernel("prims::prod", shape=_multiplied)
def product(x: Tensor, dims: Dims, /, output_dtype: int | None) -> Tensor:
    """Unlike the other reductions, this takes an empty list of dimensions for none of them."""
    if dims == []:
        return clone(x)
    return reduce(np.multiply.reduce, x, dims, False, chosen_type(output_dtype, accumulated(x.dtype)))


@kernel("prims::var", shape=_reduced)
def variance(x: Tensor, dims: Dims, /, correction: float | None, output_dtype: int | None) -> Tensor:
    def formula(array: Array, axis: tuple[int, ...], keepdims: bool) -> Any:
        count = math.prod(array.shape[dim] for dim in axis)
        squares = np.abs(array - array.sum(axis, keepdims=True) / count) ** 2
        return squares.sum(axis) / max(count - (1 if correction is None else correction), 0)

    return reduce(formula, x, dims, False, x.dtype, chosen_type(output_dtype, real_type(x.dtype)))
