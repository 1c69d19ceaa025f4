"""What all pointwise kernels do around their formula: promote, broadcast, compute wide and lay the result out."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.layouts import check_allocation, copy_strides, laid_out, pointwise_strides
from inspector.runtime.placement import POINTWISE, Shared
from inspector.runtime.promotion import (
    Operand,
    array_of,
    cast,
    compute_type,
    floating,
    inferred_type,
    result_type,
    widened,
)
from inspector.runtime.shapes import Rule, broadcast_sizes, common_sizes

Formula = Callable[..., Any]


def aten(names: str) -> list[str]:
    """Several names of one operator, with spaces between them."""
    return [name if "::" in name else f"aten::{name}" for name in names.split()]


pointwise_kernel = partial(kernel, device=POINTWISE)
"""For the operators on which a rank-0 CPU tensor may join tensors on any device, as a number would."""


def operand_array(x: Operand, dtype: DType) -> Array:
    """A number or a rank-0 tensor is not rounded to half precision on its way in."""
    return widened(x, dtype) if isinstance(x, Tensor) and x.sizes else array_of(x, compute_type(dtype))


def pointwise(
    formula: Formula,
    *operands: Operand,
    dtype: DType | None = None,
    result: DType | None = None,
    convert: Callable[[Operand, DType], Array] = operand_array,
    mask: Tensor | None = None,
) -> Tensor:
    """Apply a formula to the operands as arrays of `dtype`, by default the promoted one.

    `result` is the dtype to return, if it is another. A `mask` goes before the operands, as it is.
    """
    dtype = dtype or result_type(*operands)
    arrays = [convert(x, dtype) for x in operands]
    # PyTorch converts operands before it looks at their strides.
    layouts = [
        (x.sizes, x.strides if x.dtype is dtype else copy_strides(x)) if isinstance(x, Tensor) else ((), ())
        for x in operands
    ]
    if mask is not None:
        arrays, layouts = [mask.array, *arrays], [(mask.sizes, mask.strides), *layouts]
    sizes = arrays[0].shape
    if any(array.shape not in (sizes, ()) for array in arrays):
        sizes = broadcast_sizes(*(array.shape for array in arrays))
    check_allocation(sizes, result or dtype)
    return laid_out(cast(formula(*arrays), result or dtype), pointwise_strides(sizes, tuple(layouts)))


def promoted(*operands: Any) -> TensorType:
    """The rule of an operator whose arguments all take part in promotion and broadcasting."""
    operands = tuple(x for x in operands if x is not None)
    return TensorType(inferred_type(*operands), common_sizes(*operands))


def promoted_floating(a: Any, b: Any, /) -> TensorType:
    dtype = inferred_type(a, b)
    return TensorType(dtype and floating(dtype), common_sizes(a, b))


def predicate(a: Any, b: Any = None, /) -> TensorType:
    return TensorType(DType.BOOL, common_sizes(a, b))


def declare_binary(
    names: str, formula: Formula, rule: Rule, dtype_for: Callable[[DType], DType], device: Shared = POINTWISE
) -> None:
    """`dtype_for` gives the dtype to compute in from the promoted one, or raises if that is not supported."""

    @kernel(*aten(names), shape=rule, device=device)
    def binary(a: Operand, b: Operand, /) -> Tensor:
        return pointwise(formula, a, b, dtype=dtype_for(result_type(a, b)))


def any_dtype(dtype: DType) -> DType:
    return dtype


def numeric(dtype: DType) -> DType:
    if dtype is DType.BOOL:
        raise ValueError("bool tensors are not supported")
    return dtype


def integral(dtype: DType) -> DType:
    if dtype.category > 1:
        raise ValueError(f"integer or bool tensors are needed, not {dtype}")
    return dtype


def inexact(dtype: DType) -> DType:
    if dtype.category < 2:
        raise ValueError(f"a floating-point or complex tensor is needed, not {dtype}")
    return dtype


def each(function: Callable[..., float]) -> Formula:
    """A formula from a function on floats, for the rare operators that have no vectorised form."""
    return np.vectorize(function, otypes=[np.float64])
