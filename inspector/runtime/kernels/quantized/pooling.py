"""Pooling of quantized tensors. The result keeps the scale and zero point of the input."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from inspector.ir.tensor import Array, Tensor
from inspector.runtime.context import Context
from inspector.runtime.declare import kernel, on_quantized
from inspector.runtime.kernels.nn.adaptive_pooling import adaptive_bins, bin_sums
from inspector.runtime.kernels.nn.pooling import (
    lowest,
    pool_layout,
    pool_shape,
    pool_windows,
    reduce_windows,
    window_divisors,
)
from inspector.runtime.kernels.nn.windows import Ints
from inspector.runtime.kernels.quantized.rounding import (
    by_qnnpack,
    centred,
    fma,
    inverse,
    per_tensor,
    quantize,
    quantized,
    saturated,
)
from inspector.runtime.layouts import CONTIGUOUS
from inspector.runtime.shapes import axes

_VECTOR_CHANNELS = 16
"""In channels-last layout, fbgemm averages this many channels at a time, and rounds before adding the zero point."""


def _average_fbgemm(sums: Array, divisors: Array, x: Tensor) -> Array:
    return saturated(fma(sums, inverse(divisors), per_tensor(x).zero_point), x.dtype)


def _average_qnnpack(sums: Array, divisor: int, x: Tensor) -> Array:
    params = per_tensor(x)
    scale = np.float32(params.scale)
    return saturated(sums * (scale / (scale * np.float32(divisor))), x.dtype, params.zero_point)


def _declare(dims: int) -> None:
    def qnnpack_takes(x: Tensor, context: Context) -> bool:
        return by_qnnpack(x, context) and dims < 3 and x.rank == dims + 2

    def result(integers: Array, x: Tensor) -> Tensor:
        return quantized(integers, x.dtype, per_tensor(x), pool_layout(x, dims))

    @kernel(f"quantized::max_pool{dims}d", f"aten::quantized_max_pool{dims}d", shape=pool_shape(dims))
    @on_quantized(f"aten::max_pool{dims}d")
    def max_pool(x: Tensor, /, *settings: Any) -> Tensor:
        return result(reduce_windows(x.array, pool_windows(x, dims, *settings), np.maximum, lowest(x.array)), x)

    @on_quantized(f"aten::avg_pool{dims}d")
    def avg_pool(
        x: Tensor,
        /,
        kernel_size: Ints,
        stride: Ints,
        padding: Ints,
        ceil_mode: bool,
        count_include_pad: bool,
        context: Context,
        divisor_override: int | None = None,
    ) -> Tensor:
        windows = pool_windows(x, dims, kernel_size, stride, padding, 1, ceil_mode)
        sums = reduce_windows(centred(x), windows, np.add, 0)
        if qnnpack_takes(x, context) and not ceil_mode:
            # qnnpack ignores `count_include_pad` and `divisor_override`.
            return result(_average_qnnpack(sums, math.prod(window.size for window in windows), x), x)
        divisors = np.asarray(divisor_override or window_divisors(x.sizes[-dims:], windows, count_include_pad))
        integers = _average_fbgemm(sums, divisors, x)
        if pool_layout(x, dims) != CONTIGUOUS:
            whole = np.s_[:, : x.sizes[1] - x.sizes[1] % _VECTOR_CHANNELS]
            integers[whole] = saturated(sums[whole] * inverse(divisors), x.dtype, per_tensor(x).zero_point)
        return result(integers, x)

    @on_quantized(f"aten::adaptive_avg_pool{dims}d", f"aten::_adaptive_avg_pool{dims}d")
    def adaptive_avg_pool(x: Tensor, /, output_size: Ints, context: Context) -> Tensor:
        sums, divisors = bin_sums(centred(x), adaptive_bins(x, dims, output_size))
        area = math.prod(x.sizes[-dims:])
        if qnnpack_takes(x, context) and area == divisors.sum() > divisors.size:
            return result(_average_qnnpack(sums, area // divisors.size, x), x)
        return result(_average_fbgemm(sums, divisors, x), x)


for _dims in (1, 2, 3):
    _declare(_dims)


@on_quantized("aten::mean")
def mean(
    x: Tensor, /, dtype: int | None, context: Context, dim: Sequence[int] | None = None, keepdim: bool = False
) -> Tensor:
    params, over = per_tensor(x), axes(dim, x.rank)
    count = math.prod(x.sizes[axis] for axis in over)
    if by_qnnpack(x, context) and x.rank == 4 and over == (2, 3):
        integers = _average_qnnpack(centred(x).sum(over, np.float64, keepdims=keepdim).astype(np.float32), count, x)
    elif x.is_contiguous() and min(over, default=0) == x.rank - len(over):
        integers = saturated(x.array.sum(over, np.float64, keepdims=keepdim) / count, x.dtype)
    else:
        integers = quantize(x.to_numpy().sum(over, keepdims=keepdim) / np.float32(count), params, x.dtype)
    return quantized(integers, x.dtype, params)
