"""Comparisons, logic, and choosing between values by a mask."""

from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import Function, kernel
from inspector.runtime.kernels.elementwise import Formula, aten, pointwise, pointwise_kernel, predicate
from inspector.runtime.layouts import allocated, laid_out
from inspector.runtime.placement import Shared
from inspector.runtime.promotion import (
    Operand,
    array_of,
    cast,
    compute_type,
    element,
    floating,
    inferred_type,
    result_type,
    rounded_element,
)
from inspector.runtime.shapes import broadcast_sizes, common_sizes


def _rounded(x: Operand, dtype: DType) -> Array:
    """In a comparison a number is rounded like the tensor, so that a half tensor of 0.1 equals 0.1."""
    return cast(array_of(x, dtype), compute_type(dtype))


def _declare_comparison(names: str, formula: Formula) -> Function:
    @pointwise_kernel(*aten(names), shape=predicate)
    def compare(a: Operand, b: Operand, /) -> Tensor:
        return pointwise(formula, a, b, result=DType.BOOL, convert=_rounded)

    return compare


def _declare_test(names: str, formula: Formula, dtype: DType | None = None) -> None:
    pointwise_kernel(*aten(names), shape=predicate)(
        lambda *operands: pointwise(formula, *operands, dtype=dtype, result=DType.BOOL)
    )


equals = _declare_comparison("eq", np.equal)
_declare_comparison("ne not_equal", np.not_equal)
_declare_comparison("lt less", np.less)
_declare_comparison("le less_equal", np.less_equal)
_declare_comparison("gt greater", np.greater)
_declare_comparison("ge greater_equal", np.greater_equal)
for _name in ("logical_and", "logical_or", "logical_xor", "logical_not"):
    _declare_test(_name, getattr(np, _name), DType.BOOL)
for _name in ("isnan", "isinf", "isposinf", "isneginf", "isfinite", "isreal", "signbit"):
    _declare_test(_name, getattr(np, _name))


@pointwise_kernel("aten::isclose", shape=predicate)
def is_close(a: Tensor, b: Tensor, /, rtol: float, atol: float, equal_nan: bool) -> Tensor:
    if a.dtype is not b.dtype:
        raise ValueError(f"{a.dtype} cannot be compared with {b.dtype}")
    if min(rtol, atol) < 0:
        raise ValueError("tolerances must not be negative")
    return pointwise(
        lambda a, b: np.isclose(a, b, rtol, atol, equal_nan), a, b, dtype=floating(a.dtype), result=DType.BOOL
    )


@pointwise_kernel("aten::allclose")
def all_close(a: Tensor, b: Tensor, /, rtol: float, atol: float, equal_nan: bool) -> bool:
    return bool(is_close(a, b, rtol, atol, equal_nan).array.all())


@kernel("aten::equal")
def all_equal(a: Tensor, b: Tensor, /) -> bool:
    return a.sizes == b.sizes and bool((a.to_numpy() == b.to_numpy()).all())


@kernel("aten::isin", shape=lambda elements, /: predicate(elements))
def is_in(elements: Operand, among: Operand, /, assume_unique: bool, invert: bool) -> Tensor:
    dtype = compute_type(result_type(elements, among))
    return laid_out(np.isin(array_of(elements, dtype), array_of(among, dtype), invert=invert))


def mask_of(mask: Tensor) -> Array:
    if mask.dtype is not DType.BOOL:
        raise ValueError(f"a mask must be a bool tensor, not {mask.dtype}")
    return mask.array


def _chosen(condition: Any, a: Any, b: Any, /) -> TensorType:
    return TensorType(inferred_type(a, b), common_sizes(condition, a, b))


@pointwise_kernel("aten::where", shape=_chosen)
def where(condition: Tensor, a: Operand, b: Operand, /) -> Tensor:
    if condition.dtype is not DType.UINT8:
        mask_of(condition)
    return pointwise(np.where, a, b, convert=rounded_element, mask=condition)


@kernel(
    "aten::masked_fill",
    shape=lambda x, mask, /: TensorType(x.dtype, common_sizes(x, mask)),
    device=Shared(scalars="value"),
)
def masked_fill(x: Tensor, mask: Tensor, value: Operand, /) -> Tensor:
    if isinstance(value, Tensor) and value.sizes:
        raise ValueError(f"the value must have rank 0, not {value.rank}")
    result = allocated(broadcast_sizes(x.sizes, mask.sizes), x.dtype)
    np.copyto(result.writable(), array_of(x, x.dtype))
    np.copyto(result.writable(), element(value, x.dtype), where=mask_of(mask))
    return result
