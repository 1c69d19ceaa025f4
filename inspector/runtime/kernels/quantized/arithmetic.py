"""Adding, multiplying and joining quantized tensors."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from inspector.ir.tensor import Array, PerTensor, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.context import Context
from inspector.runtime.declare import kernel, on_quantized
from inspector.runtime.kernels.nn.products import multiply
from inspector.runtime.kernels.quantized.conversion import number
from inspector.runtime.kernels.quantized.rounding import (
    bounds,
    by_qnnpack,
    centred,
    fused_dequantize,
    inverse,
    per_tensor,
    plain_dequantize,
    plain_quantize,
    quantize,
    quantized,
    requantize,
    saturated,
)
from inspector.runtime.kernels.reshaping import unsqueeze
from inspector.runtime.layouts import CHANNELS_LAST, CONTIGUOUS, has_format, suggested_format
from inspector.runtime.shapes import axis, blurred, broadcast_sizes, common_sizes, same_shape

_VECTOR_RUN = 64
"""fbgemm's `add` takes this many elements at a time, and those left over with a formula that rounds otherwise."""

_QNNPACK_BITS = 21
"""The precision of the fixed-point factors in qnnpack's `add`."""


def _add_fbgemm(a: Tensor, b: Tensor, output: PerTensor, relu: bool) -> Array:
    run, sizes = _shared_run(a, b), broadcast_sizes(a.sizes, b.sizes)
    # With the axes in storage order, the left-over elements end each row of `run` elements.
    order = np.argsort(a.strides)[::-1] if a.sizes == b.sizes else np.arange(len(sizes))
    x, y = (np.broadcast_to(each.array, sizes).transpose(order).reshape(-1, run) for each in (a, b))
    left, right, whole = per_tensor(a), per_tensor(b), run - run % _VECTOR_RUN
    by_vectors = fused_dequantize(x[:, :whole], left) + fused_dequantize(y[:, :whole], right)
    left_over = plain_dequantize(x[:, whole:], left) + plain_dequantize(y[:, whole:], right)
    result = np.hstack([requantize(by_vectors, output, a.dtype), plain_quantize(left_over, output, a.dtype)])
    result = result.reshape([sizes[dim] for dim in order]).transpose(np.argsort(order))
    return np.maximum(result, output.zero_point) if relu else result


def _shared_run(a: Tensor, b: Tensor) -> int:
    """How many elements at a time lie side by side in both."""
    run = 1
    for stride, size, other in sorted(zip(a.strides, a.sizes, b.strides, strict=True)) if a.sizes == b.sizes else ():
        if size != 1 and not stride == other == run:
            break
        run *= size
    return run or 1


def _add_qnnpack(a: Tensor, b: Tensor, output: PerTensor, relu: bool) -> Array:
    ratios = [float(np.float32(per_tensor(each).scale) / np.float32(output.scale)) for each in (a, b)]
    unit = 2.0 ** (_QNNPACK_BITS - math.floor(math.log2(max(ratios))))
    total = centred(a).astype(np.float64) * round(ratios[0] * unit) + centred(b).astype(np.float64) * round(
        ratios[1] * unit
    )
    return saturated(np.trunc(total / unit + np.copysign(0.5, total)), a.dtype, output.zero_point, relu)


def _add(a: Tensor, b: Tensor, output: PerTensor, relu: bool, context: Context) -> Array:
    return (_add_qnnpack if by_qnnpack(a, context) and a.sizes == b.sizes else _add_fbgemm)(a, b, output, relu)


def _product_step(a: Tensor, b: Tensor, output: PerTensor) -> Array:
    return np.float32(per_tensor(a).scale) * np.float32(per_tensor(b).scale) * inverse(output.scale)


def _mul(a: Tensor, b: Tensor, output: PerTensor, relu: bool, context: Context) -> Array:
    return saturated(centred(a) * centred(b) * _product_step(a, b, output), a.dtype, output.zero_point, relu)


def _add_number(x: Tensor, addend: float) -> tuple[Array, PerTensor]:
    """Adding moves the zero point. If that leaves the dtype's range, the scale grows to bring it back."""
    params, (low, high) = per_tensor(x), bounds(x.dtype)
    shift = round(addend / params.scale)
    moved = params.zero_point - shift
    if low <= moved <= high:
        return x.array, PerTensor(params.scale, moved)
    output = PerTensor((max(high, moved) - min(low, moved)) / (high - low) * params.scale, low if moved < low else high)
    steps = (centred(x) + shift) * (np.float32(params.scale) * inverse(output.scale))
    return saturated(steps, x.dtype, output.zero_point), output


def _mul_number(x: Tensor, factor: float) -> tuple[Array, PerTensor]:
    """Multiplying changes the scale, and a negative factor also mirrors the integers."""
    params, ends = per_tensor(x), sum(bounds(x.dtype))
    if factor == 0:
        return np.zeros_like(x.array), PerTensor(1.0, 0)
    if factor > 0:
        return x.array, PerTensor(params.scale * factor, params.zero_point)
    return ends - x.array, PerTensor(params.scale * -factor, ends - params.zero_point)


def _declare(
    name: str,
    of_tensors: Callable[[Tensor, Tensor, PerTensor, bool, Context], Array],
    of_number: Callable[[Tensor, float], tuple[Array, PerTensor]],
    relu: bool,
) -> None:
    fused = "_relu" * relu

    @kernel(
        f"quantized::{name}{fused}.default",
        f"_quantized::{name}{fused}",
        shape=lambda a, b, /: TensorType(a.dtype or b.dtype, common_sizes(a, b)),
    )
    def binary(a: Tensor, b: Tensor, scale: float, zero_point: int, /, context: Context) -> Tensor:
        if a.dtype is not b.dtype:
            raise ValueError(f"the tensors must have one dtype, but are {a.dtype} and {b.dtype}")
        output, same_rank = PerTensor(scale, zero_point), len(broadcast_sizes(a.sizes, b.sizes)) == a.rank
        layout = suggested_format(a) if same_rank else CONTIGUOUS
        return quantized(of_tensors(a, b, output, relu, context), a.dtype, output, layout)

    @kernel(f"quantized::{name}{fused}.Scalar", f"quantized::{name}_scalar{fused}", shape=same_shape)
    def with_number(x: Tensor, other: Tensor | float, /) -> Tensor:
        integers, output = of_number(x, number(other))
        integers = np.maximum(integers, output.zero_point) if relu else integers
        return quantized(integers, x.dtype, output, suggested_format(x))

    kernel(f"quantized::{name}{fused}.Scalar2", shape=lambda other, x, /: same_shape(x))(
        lambda other, x, /: with_number(x, other)
    )


for _relu in (False, True):
    _declare("add", _add, _add_number, _relu)
    _declare("mul", _mul, _mul_number, _relu)


@kernel("quantized::matmul", shape=lambda a, /: TensorType(a.dtype))
def matmul(a: Tensor, b: Tensor, scale: float, zero_point: int, /) -> Tensor:
    output, sums = PerTensor(scale, zero_point), multiply(centred(a).astype(np.float64), centred(b).astype(np.float64))
    steps = sums.astype(np.float32) * _product_step(a, b, output)
    return quantized(saturated(steps, a.dtype, zero_point), a.dtype, output)


def _cat_shape(tensors: Any, /) -> TensorType:
    first = tensors[0]
    return TensorType(first.dtype, blurred(first.sizes))


def _converted(x: Tensor, output: PerTensor, by_vectors: bool) -> Array:
    if per_tensor(x) == output:
        return x.array
    if by_vectors:
        return requantize(fused_dequantize(x.array, per_tensor(x)), output, x.dtype)
    return quantize(x.to_numpy(), output, x.dtype)


def _cat(tensors: Sequence[Tensor], dim: int, scale: float | None, zero_point: int | None, relu: bool) -> Tensor:
    if not tensors or any(x.dtype is not tensors[0].dtype or x.rank != tensors[0].rank for x in tensors):
        raise ValueError("the tensors to join must have one dtype and one rank")
    first, params, dim = tensors[0], per_tensor(tensors[0]), axis(dim, tensors[0].rank)
    output = PerTensor(
        params.scale if scale is None else scale, params.zero_point if zero_point is None else zero_point
    )
    last = first.rank == 4 and all(has_format(x, CHANNELS_LAST) for x in tensors)
    integers = np.concatenate([_converted(x, output, by_vectors=last and dim == 1) for x in tensors], dim)
    integers = np.maximum(integers, output.zero_point) if relu else integers
    return quantized(integers, first.dtype, output, CHANNELS_LAST if last else CONTIGUOUS)


@kernel("quantized::cat", shape=_cat_shape)
@on_quantized("aten::cat", "aten::concat", "aten::concatenate")
def cat(tensors: Sequence[Tensor], dim: int, /, scale: float | None = None, zero_point: int | None = None) -> Tensor:
    return _cat(tensors, dim, scale, zero_point, relu=False)


@on_quantized("aten::stack")
def stack(tensors: Sequence[Tensor], dim: int, /) -> Tensor:
    return cat([unsqueeze(x, dim) for x in tensors], dim)


@kernel("quantized::cat_relu", shape=_cat_shape)
def cat_relu(tensors: Sequence[Tensor], dim: int, /, scale: float | None, zero_point: int | None) -> Tensor:
    return _cat(tensors, dim, scale, zero_point, relu=True)
